"""The round job: fit, score, queue a batch, and judge the sources by the new model."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session

from goldloop import (
    attributes,
    boundaries,
    budget,
    classes,
    finetuning,
    items,
    labels,
    retracing,
    round_notes,
    rounds,
    slots,
    sources,
    splits,
    targets,
    testing,
)
from goldloop.errors import Refusal
from goldloop.store.states import EVALUATION, GOLD, ItemState, Split
from goldloop.store.tables import Import, Item, Label, Project, Round
from goldloop.tasks import TASKS
from goldloop_workers.jobs.encoders import features
from goldloop_workers.jobs.rounds import batches, evidence, leaks, lessons, rescoring, slotting
from goldloop_workers.jobs.rounds.corpus import Corpus, Part
from goldloop_workers.jobs.rounds.lessons import Lesson
from goldloop_workers.jobs.running import Run, finish
from goldloop_workers.jobs.sources import judging, routing, unseen
from goldloop_workers.learning.items import Rows
from goldloop_workers.learning.model import Labels, Request
from goldloop_workers.learning.round import Outcome, probe_confidence

# With more labels, judging is a job of its own, so that the next round need not wait for it.
JUDGED_AT_ONCE = 10_000
# Judging rewrites every Silver label. While a large team works, one serves several rounds.
JUDGED_A_SECOND, LONGEST_DELAY_SECONDS = 100, 600
PROBED = 2_000


def play_round(run: Run) -> None:
    with run.read() as (session, _):
        played = session.scalar(select(Round).where(Round.job_id == run.job_id))
    # An attempt that crashed after it queued its batch must not queue another.
    played = played or _play(run)
    with run.write() as (session, project, job):
        summary = f"Round {played.number} learned from {played.labels:,} labels"
        summary += f" and queued {played.queued:,} items" if played.queued else ""
        summary += " for Challenge." if run.arguments.get("challenge") else "."
        if run.arguments["size"] and not budget.answers_left(project):
            summary += " The budget is spent."
        finish(session, job, summary, round=played.number, size=played.size, queued=played.queued)
        testing.reserve(session, project)
        targets.look(session, project)
        retracing.keep_up(session, project)
        rounds.keep_up(session, project)
        finetuning.keep_up(session, project)


def _play(run: Run) -> Round:
    started = time.perf_counter()
    automatic, adds = run.arguments["automatic"], bool(run.arguments.get("depth"))
    with run.read() as (session, project):
        scheme = classes.scheme(session, project)
        encoders, imports = features.usable(session, project)
        tuned = features.tuned_among(project, encoders)
        known = evidence.gather(session, project)
        size = budget.answers_left(project, run.arguments["size"])
        # A label that is not learned from still takes its item out of the pool.
        untaught = select(Label.item_id).where(
            Label.project_id == project.id, ~labels.teaching(project)
        )
        done = [*session.scalars(untaught), *(each.item_id for each in known if not each.weight)]
        stays = ~batches.replaced(project, run.arguments)
        kept = _ids(session, project, [ItemState.QUEUED], stays)
        out = _ids(session, project, [ItemState.LEASED, ItemState.RETURNED])
        barred = _ids(session, project, [ItemState.FLAGGED, ItemState.AUDITED, ItemState.EXCLUDED])
        generated = session.scalars(attributes.holders(project, attributes.Name.GENERATED)).all()
        # Like generated items, those that a stream kept are no random part of the pool.
        picked = [each.id for each in imports if each.generated == each.counts]
        streamed = session.scalars(select(Item.id).where(Item.import_id.in_(picked))).all()
        start = _start(session, project, scheme)
    corpus = Corpus(run.store, project, imports, encoders)
    train, test = corpus.part(Split.TRAIN), corpus.part(*EVALUATION)
    if not len(train.ids):
        raise Refusal("The project has no items to train on. Upload some outside the test set.")
    everything = Lesson.of(scheme, known)
    lesson = leaks.without(everything, train, test)
    leaked = np.setdiff1d(everything.item_ids, lesson.item_ids).tolist()
    taken = train.rows(np.r_[everything.item_ids, kept + out + barred + done])
    unwanted = leaks.not_worth_asking(train, test, taken, size)
    request = Request(
        size=size,
        strategy=run.arguments["strategy"],
        seed=run.arguments["seed"],
        pending=train.rows(kept + out),
        barred=np.r_[train.rows(barred + done + leaked), unwanted],
        boundary=[
            [place for each, place in scheme.places.items() if side in scheme.line(each)]
            for side in run.arguments.get("boundary", ())
        ],
        probe=_probe(project, train, [*generated, *streamed]),
        head=project.head,
        cascade=project.cascade,
        start=run.store.files.arrays(start) if start else None,
    )
    loaded = time.perf_counter()
    _ = train.pool
    prepared = time.perf_counter()
    run.report(0.3)

    outcome, predictions = lessons.learn(corpus, lesson, scheme.classes, request, test, tuned)
    slot_names, slot_lesson = slots.names(scheme), slotting.lesson_of(scheme, known, lesson)
    slotted = slotting.predict(slotting.fit(train, slot_names, slot_lesson, request.seed), test)
    path = f"projects/{project.id}/rounds/{run.job_id}-{run.attempt}"
    inputs = {
        "imports": [each.id for each in imports],
        "encoders": encoders,
        "tuned": tuned and tuned.model_dump(),
        "classes": [each.model_dump() for each in scheme.classes],
        "cascade": project.cascade,
        "labels": f"{path}.safetensors",
        "origins": _origins(known, lesson),
        "slots": slot_names,
        "slot_labels": f"{path}-slots.safetensors" if slot_names else None,
        "start": start,
        "state": outcome.state and f"{path}-state.safetensors",
    }
    run.store.files.put_arrays(f"{path}.safetensors", lesson.to_arrays() | {"outside": test.ids})
    if slot_names:
        run.store.files.put_arrays(f"{path}-slots.safetensors", slot_lesson.to_arrays())
    if outcome.state:
        run.store.files.put_arrays(f"{path}-state.safetensors", outcome.state)
    trained = [
        each
        for each, here in zip(known, train.has([k.item_id for k in known]), strict=True)
        if here
    ]
    played = Round(
        project_id=project.id,
        job_id=run.job_id,
        automatic=automatic,
        strategy=request.strategy,
        head=request.head,
        seed=request.seed,
        size=size,
        queued=0,
        labels=len(trained),
        gold=sum(each.tier in GOLD for each in trained),
        spending=budget.spending(project) | {"milliseconds": project.milliseconds},
        reference=_reference(imports, request, lesson.within(train), outcome),
        inputs=inputs,
        groups=batches.groups(train, lesson, outcome),
        findings=round_notes.of_round(
            scheme, (each.accepted[0] for each in trained), outcome.model.get("thresholds", ())
        )
        | {"twins": len(leaked), "boundaries": _mistakes(scheme, train, lesson, outcome)},
        tested=rescoring.test_imports(imports),
        model=outcome.model,
        device=outcome.device,
        seconds={"load": loaded - started, "prepare": prepared - loaded, **outcome.seconds},
        predictions=predictions and predictions.to_bytes(),
        slot_predictions=slotted and slotted.to_bytes(),
    )
    texts = [train.items.texts[row] for row in outcome.picks.tolist()]
    askers = routing.first_askers(run, scheme, texts, outcome.picked, request.seed)
    batch, learned = batches.of(train, lesson, outcome, askers, request.seed), project.changes
    with run.write() as (session, project, _):
        _record(session, project, played)
        project.changes -= learned
        if run.arguments.get("challenge"):
            played.queued = splits.make_challenge(session, project, list(batch))
        elif size and not (adds or (automatic and targets.reached(project))):
            batches.clear(session, project, run.arguments)
            batches.queue(session, project, played, batch, list(batch))
        played.seconds = played.seconds | {"total": time.perf_counter() - started}
    for ids in run.chunks(list(batch) if adds else []):
        with run.write() as (session, project, _):
            if not targets.reached(project):
                played = session.get_one(Round, played.id)
                batches.queue(session, project, played, batch, ids)

    unseen.keep(
        run.store, project.id, lesson, train.ids[lesson.within(train).rows], outcome.out_of_fold
    )
    if len(known) <= JUDGED_AT_ONCE and not adds:
        judging.judge(run)
    else:
        with run.write() as (session, project, _):
            delay = min(len(known) / JUDGED_A_SECOND, LONGEST_DELAY_SECONDS) if adds else 0
            sources.judge(session, project, delay)
    return played


def _origins(known: Sequence[evidence.Known], lesson: Lesson) -> list[dict[str, Any]]:
    """How many labels of each kind the model learned from."""
    taught = set(lesson.item_ids.tolist())
    counts = Counter((it.split, it.origin, it.tier) for it in known if it.item_id in taught)
    return [
        {"split": split, "origin": origin, "tier": tier, "count": count}
        for (split, origin, tier), count in sorted(counts.items())
    ]


def _mistakes(
    scheme: classes.Scheme, train: Part, lesson: Lesson, outcome: Outcome
) -> dict[str, Any]:
    if outcome.out_of_fold is None:
        return boundaries.of_round(scheme, [], [], [])
    taught = lesson.only(train.has(lesson.item_ids))
    true, guesses = lesson.stored(taught.values), lesson.stored(outcome.out_of_fold.values)
    return boundaries.of_round(scheme, taught.item_ids.tolist(), true, guesses)


def _probe(project: Project, train: Part, generated: Sequence[int]) -> Rows:
    """A random part of the pool. The model's confidence on it narrows a drawn sample's interval."""
    wanted = PROBED if TASKS[project.task].EXACT and not project.test_supplied else 0
    rows = np.random.default_rng(0).choice(len(train.ids), min(wanted, len(train.ids)), False)
    return rows[~np.isin(rows, train.rows(generated))]


def _reference(
    imports: Sequence[Import], request: Request, taught: Labels, outcome: Outcome
) -> dict[str, Any] | None:
    if (found := probe_confidence(request.probe, taught, outcome)) is None:
        return None
    labelled = float(np.isin(request.probe, taught.rows).mean())
    return {
        "confidence": found,
        "n": len(request.probe),
        "labelled": labelled,
        "imports": len(imports),
    }


def _last(session: Session, project: Project) -> Round | None:
    mine = select(Round).where(Round.project_id == project.id)
    return session.scalar(mine.order_by(Round.number.desc()).limit(1))


def _start(session: Session, project: Project, scheme: classes.Scheme) -> str | None:
    """The file that the last round's model left for this one to train on from, if it still fits."""
    last = _last(session, project)
    if last is None or last.head != project.head:
        return None
    earlier = [each["id"] for each in last.inputs["classes"]]
    state: str | None = last.inputs["state"]
    return state if earlier == list(scheme.names)[: len(earlier)] else None


def _ids(
    session: Session, project: Project, states: Sequence[ItemState], *also: ColumnElement[bool]
) -> list[int]:
    wanted = (items.published(project), Item.state.in_(states), Item.split == Split.TRAIN, *also)
    return list(session.scalars(select(Item.id).where(*wanted)))


def _record(session: Session, project: Project, played: Round) -> None:
    last = _last(session, project)
    if played.groups is not None:
        older = (Round.project_id == project.id, Round.groups.is_not(None))
        session.execute(update(Round).where(*older).values(groups=None))
    played.number = last.number + 1 if last else 1
    session.add(played)
    session.flush()
    if last and last.tested != played.tested:
        rescoring.ensure(session, project)
