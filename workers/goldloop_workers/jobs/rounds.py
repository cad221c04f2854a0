"""The round job: judge annotators, fit, score, and queue a batch."""

import time
from collections.abc import Sequence

import numpy as np
from sqlalchemy import ColumnElement, bindparam, func, select, true, update
from sqlalchemy.orm import Session

from goldloop import budget, classes, finetuning, items, rounds
from goldloop.errors import Refusal
from goldloop.store.tables import GOLD, SILVER, Item, ItemState, Project, Round, Split
from goldloop_workers.jobs import corpus, evidence, features, lessons, reliability, rescoring
from goldloop_workers.jobs.corpus import Part
from goldloop_workers.jobs.evidence import Known
from goldloop_workers.jobs.lessons import Lesson
from goldloop_workers.jobs.running import Run, finish
from goldloop_workers.learning.doubt import chance_wrong
from goldloop_workers.learning.round import Outcome, Request

SUGGESTIONS = 5
# Test items never carry suggestions, so some of the others go without as well.
BLIND_SHARE = 0.15


def play_round(run: Run) -> None:
    with run.read() as (session, _):
        played = session.scalar(select(Round).where(Round.job_id == run.job_id))
    # An attempt that crashed after it queued its batch must not queue another.
    played = played or _play(run)
    with run.write() as (session, project, job):
        summary = f"Round {played.number} learned from {played.labels:,} labels"
        summary += f" and queued {played.queued:,} items." if played.queued else "."
        if run.arguments["size"] and not budget.affordable(project, project.answer_price, 1):
            summary += " The budget is spent."
        finish(session, job, summary, round=played.number, size=played.size, queued=played.queued)
        rounds.keep_up(session, project)
        finetuning.keep_up(session, project)


def _play(run: Run) -> Round:
    started = time.perf_counter()
    automatic = run.arguments["automatic"]
    reliability.judge_annotators(run)
    with run.read() as (session, project):
        scheme = classes.scheme(session, project)
        sources, imports = features.usable(session, project)
        tuned = features.tuned_among(project, sources)
        known = evidence.gather(session, project)
        size = budget.affordable(project, project.answer_price, run.arguments["size"])
        kept = _ids(session, project, [ItemState.QUEUED], ~_replaced(project, automatic))
        out = _ids(session, project, [ItemState.LEASED, ItemState.RETURNED])
        barred = _ids(session, project, [ItemState.FLAGGED, ItemState.EXCLUDED])
    train, test = (corpus.part(run.store, imports, s, sources) for s in (Split.TRAIN, Split.TEST))
    if not scheme.classes:
        raise Refusal("The project has no classes. Add them in its settings.")
    if not len(train.ids):
        raise Refusal("The project has no items to train on. Upload some outside the test set.")
    lesson = Lesson.of(scheme.classes, known)
    request = Request(
        size=size,
        strategy=run.arguments["strategy"],
        seed=run.arguments["seed"],
        pending=train.rows(kept + out),
        barred=train.rows(barred),
        head=project.head,
    )
    loaded = time.perf_counter()
    _ = train.pool
    prepared = time.perf_counter()
    run.report(0.3)

    outcome, predictions = lessons.learn(
        run.store, lesson, scheme.classes, imports, sources, request, test, tuned
    )
    path = f"projects/{project.id}/rounds/{run.job_id}-{run.attempt}.safetensors"
    run.store.files.put_arrays(path, vars(lesson))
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
        spent=project.spent,
        inputs={"imports": [each.id for each in imports], "encoders": sources, "labels": path}
        | ({"tuned": tuned.model_dump()} if tuned else {}),
        tested=rescoring.test_imports(imports),
        model=outcome.model,
        device=outcome.device,
        seconds={"load": loaded - started, "prepare": prepared - loaded, **outcome.seconds},
        predictions=predictions and predictions.to_bytes(),
    )
    learned = project.changes
    with run.write() as (session, project, _):
        _record(session, project, played)
        project.changes -= learned
        if size:
            played.queued = _queue(session, project, played, _batch(train, lesson, outcome, played))
        played.seconds = played.seconds | {"total": time.perf_counter() - started}

    _doubt(trained, lesson, train, outcome)
    evidence.write_back(run, trained)
    return played


def _replaced(project: Project, automatic: bool) -> ColumnElement[bool]:
    """The queued items that a new batch replaces. Only an engineer replaces an engineer's."""
    by_itself = select(Round.id).where(Round.project_id == project.id, Round.automatic)
    return Item.round_id.in_(by_itself) if automatic else true()


def _ids(
    session: Session, project: Project, states: Sequence[ItemState], *also: ColumnElement[bool]
) -> list[int]:
    wanted = (items.published(project), Item.state.in_(states), Item.split == Split.TRAIN, *also)
    return list(session.scalars(select(Item.id).where(*wanted)))


def _record(session: Session, project: Project, played: Round) -> None:
    mine = select(Round).where(Round.project_id == project.id)
    last = session.scalar(mine.order_by(Round.number.desc()).limit(1))
    played.number = last.number + 1 if last else 1
    session.add(played)
    session.flush()
    if last and last.tested != played.tested:
        rescoring.ensure(session, project)


def _batch(
    train: Part, lesson: Lesson, outcome: Outcome, played: Round
) -> dict[int, list[int] | None]:
    """The picked items' ids, best first, each with the classes to suggest."""
    batch: dict[int, list[int] | None] = dict.fromkeys(train.ids[outcome.picks].tolist())
    chances = outcome.pick_probabilities
    if chances is not None and len(lesson.class_ids) > classes.DIGIT_KEYS:
        likeliest = lesson.class_ids[np.argsort(-chances, axis=1)[:, :SUGGESTIONS]].tolist()
        shown = np.random.default_rng(played.seed).random(len(batch)) >= BLIND_SHARE
        for item_id, suggestions, show in zip(batch, likeliest, shown, strict=True):
            batch[item_id] = suggestions if show else None
    return batch


def _queue(
    session: Session, project: Project, played: Round, batch: dict[int, list[int] | None]
) -> int:
    queued = (Item.project_id == project.id, Item.state == ItemState.QUEUED)
    session.connection().execute(
        update(Item)
        .where(*queued, _replaced(project, played.automatic))
        .values(state=ItemState.FREE, rank=Item.position, round_id=None, suggestions=None)
    )
    kept, last_rank = session.execute(
        select(func.count(), func.max(Item.rank)).where(*queued)
    ).one()
    # People went on working while the round ran.
    free = set(
        session.scalars(select(Item.id).where(Item.id.in_(batch), Item.state == ItemState.FREE))
    )
    room = budget.affordable(project, project.answer_price, kept + len(batch)) - kept
    picks = [item_id for item_id in batch if item_id in free][: max(room, 0)]
    if picks:
        session.connection().execute(
            update(Item)
            .where(Item.id == bindparam("item"))
            .values(state=ItemState.QUEUED, round_id=played.id),
            [
                {"item": item_id, "rank": (last_rank or 0) + place, "suggestions": batch[item_id]}
                for place, item_id in enumerate(picks, 1)
            ],
        )
    return len(picks)


def _doubt(trained: Sequence[Known], lesson: Lesson, train: Part, outcome: Outcome) -> None:
    """Set each Silver label's chance of being wrong, from the model that did not see it."""
    if (chances := outcome.out_of_fold) is None or not len(chances):
        return
    labels = lesson.within(train)
    doubts = chance_wrong(chances, labels.classes, labels.weights).tolist()
    guesses = lesson.class_ids[chances.argmax(1)].tolist()
    silver = {each.item_id: each for each in trained if each.tier in SILVER}
    for item_id, doubt, guess in zip(train.ids[labels.rows].tolist(), doubts, guesses, strict=True):
        if item_id in silver:
            silver[item_id].refine(doubt=doubt, guess=guess)
