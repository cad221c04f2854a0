"""The round job: fit, score, queue a batch, and judge the sources by the new model."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from goldloop.crowd import sources
from goldloop.dashboard import retracing, targets, testing
from goldloop.errors import Refusal
from goldloop.labelling import budget, labels
from goldloop.models import finetuning, rounds
from goldloop.pool import attributes, items, splits
from goldloop.scheme import classes
from goldloop.store.states import ItemState, Split
from goldloop.store.tables import Item, Label, Project, Round
from goldloop.tasks import TASKS
from goldloop_workers.jobs.rounds import (
    batches,
    leaks,
    lessons,
    recording,
)
from goldloop_workers.jobs.rounds.corpus import Part
from goldloop_workers.jobs.rounds.material import Material
from goldloop_workers.jobs.running import Run, finish
from goldloop_workers.jobs.sources import judging, routing, unseen
from goldloop_workers.learning.items import Rows
from goldloop_workers.learning.model import Request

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


@dataclass(frozen=True)
class _Pool:
    """Item ids, as they stood when the labels were read."""

    pending: list[int]  # Out with people, or queued and staying so.
    barred: list[int]
    # Generated, or kept by a stream, and so no random part of the pool.
    chosen: list[int]


def _play(run: Run) -> Round:
    started = time.perf_counter()
    with run.read() as (session, project):
        material = Material.read(run.store, session, project)
        pool, start = _pool(run, session, material), _start(session, project, material.scheme)
    train, scheme = material.train, material.scheme
    if not len(train.ids):
        raise Refusal("The project has no items to train on. Upload some outside the test set.")
    request, lesson = _request(run, material, pool, start), material.lesson
    loaded = time.perf_counter()
    _ = train.pool
    prepared = time.perf_counter()
    run.report(0.3)

    outcome, predictions = lessons.learn(
        material.corpus, lesson, scheme.classes, request, material.held_out, material.tuned
    )
    played = recording.of(run, material, request, outcome, start)
    played.predictions = predictions.to_bytes() if predictions else None
    played.seconds = {"load": loaded - started, "prepare": prepared - loaded, **outcome.seconds}
    texts = [train.items.texts[row] for row in outcome.picks.tolist()]
    askers = routing.first_askers(run, scheme, texts, outcome.picked, request.seed)
    batch = batches.of(train, lesson, outcome, askers, request.seed)
    played = _publish(run, played, batch, project.changes, started)

    taught = train.ids[lesson.within(train).rows]
    unseen.keep(run.store, project.id, lesson, taught, outcome.out_of_fold)
    _judge(run, len(material.known))
    return played


def _pool(run: Run, session: Session, material: Material) -> _Pool:
    project = material.corpus.project

    def ids(states: Sequence[ItemState], *also: ColumnElement[bool]) -> list[int]:
        wanted = (items.published(project), Item.state.in_(states), Item.split == Split.TRAIN)
        return list(session.scalars(select(Item.id).where(*wanted, *also)))

    # A label that is not learned from still takes its item out of the pool.
    untaught = select(Label.item_id).where(
        Label.project_id == project.id, ~labels.teaching(project)
    )
    done = [*session.scalars(untaught), *(it.item_id for it in material.known if not it.weight)]
    kept = ids([ItemState.QUEUED], ~batches.replaced(project, run.arguments))
    generated = attributes.holders(project, attributes.Name.GENERATED)
    streams = [each.id for each in material.corpus.imports if each.generated == each.counts]
    streamed = select(Item.id).where(Item.import_id.in_(streams))
    return _Pool(
        pending=kept + ids([ItemState.LEASED, ItemState.RETURNED]),
        barred=ids([ItemState.FLAGGED, ItemState.AUDITED, ItemState.EXCLUDED]) + done,
        chosen=[*session.scalars(generated), *session.scalars(streamed)],
    )


def _request(run: Run, material: Material, pool: _Pool, start: str | None) -> Request:
    project, scheme, train = material.corpus.project, material.scheme, material.train
    size = budget.answers_left(project, run.arguments["size"])
    taken = train.rows(np.r_[material.with_leaks.item_ids, pool.pending + pool.barred])
    unwanted = leaks.not_worth_asking(train, material.held_out, taken, size)
    return Request(
        size=size,
        strategy=run.arguments["strategy"],
        seed=run.arguments["seed"],
        pending=train.rows(pool.pending),
        barred=np.r_[train.rows(pool.barred + material.leaked), unwanted],
        boundary=[
            [place for each, place in scheme.places.items() if side in scheme.line(each)]
            for side in run.arguments.get("boundary", ())
        ],
        probe=_probe(project, train, pool.chosen),
        head=project.head,
        cascade=project.cascade,
        start=run.store.files.arrays(start) if start else None,
    )


def _probe(project: Project, train: Part, chosen: Sequence[int]) -> Rows:
    """A random part of the pool. The model's confidence on it narrows a drawn sample's interval."""
    wanted = PROBED if TASKS[project.task].EXACT and not project.test_supplied else 0
    rows = np.random.default_rng(0).choice(len(train.ids), min(wanted, len(train.ids)), False)
    return rows[~np.isin(rows, train.rows(chosen))]


def _start(session: Session, project: Project, scheme: classes.Scheme) -> str | None:
    """The file that the last round's model left for this one to train on from, if it still fits."""
    last = recording.last(session, project)
    if last is None or last.head != project.head:
        return None
    earlier = [each["id"] for each in last.inputs["classes"]]
    state: str | None = last.inputs["state"]
    return state if earlier == list(scheme.names)[: len(earlier)] else None


def _publish(run: Run, played: Round, batch: batches.Batch, learned: int, started: float) -> Round:
    """Add the round, which has seen so many changes of labels, and queue its batch."""
    adds = bool(run.arguments.get("depth"))
    with run.write() as (session, project, _):
        recording.add(session, project, played)
        project.changes -= learned
        if run.arguments.get("challenge"):
            played.queued = splits.make_challenge(session, project, list(batch))
        elif played.size and not (adds or (played.automatic and targets.reached(project))):
            batches.clear(session, project, run.arguments)
            batches.queue(session, project, played, batch, list(batch))
        played.seconds = played.seconds | {"total": time.perf_counter() - started}
    for ids in run.chunks(list(batch) if adds else []):
        with run.write() as (session, project, _):
            if not targets.reached(project):
                played = session.get_one(Round, played.id)
                batches.queue(session, project, played, batch, ids)
    return played


def _judge(run: Run, label_count: int) -> None:
    adds = run.arguments.get("depth")
    if label_count <= JUDGED_AT_ONCE and not adds:
        judging.judge(run)
    else:
        with run.write() as (session, project, _):
            delay = min(label_count / JUDGED_A_SECOND, LONGEST_DELAY_SECONDS) if adds else 0
            sources.judge(session, project, delay)
