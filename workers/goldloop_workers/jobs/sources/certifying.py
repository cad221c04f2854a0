"""The certifying job. It forecasts, or fixes a model and draws its audit, or decides after that."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sqlalchemy import func, insert, select, update

from goldloop.crowd import certifications, sources
from goldloop.crowd.certifications import Forecast, LargerAudit, Outcome, Prospect, Stage
from goldloop.errors import Refusal
from goldloop.labelling import budget
from goldloop.models import rounds
from goldloop.pool import items
from goldloop.scheme import classes
from goldloop.store.states import ItemState, Origin, Split
from goldloop.store.tables import Answer, AuditItem, Certification, Item, Label, Project
from goldloop.tasks import TASKS, Value
from goldloop.tasks.marks import pack, unpack
from goldloop.values import from_micros
from goldloop.workshop import hard_cases
from goldloop_workers.jobs.rounds.corpus import Ids, Part
from goldloop_workers.jobs.rounds.material import Material
from goldloop_workers.jobs.running import Run, finish
from goldloop_workers.jobs.sources import sourcing
from goldloop_workers.learning import certification
from goldloop_workers.learning.crowd.votes import Floats
from goldloop_workers.learning.model import Guesses, Model

PREDICTED_AT_ONCE = 4_096
UNLABELLED = (ItemState.FREE, ItemState.QUEUED)


@dataclass(frozen=True, eq=False)
class _Answers:
    """What a model that is fitted now says of the unlabelled pool."""

    project: Project
    attempt: int
    labels: int
    item_ids: Ids
    values: list[Value]
    sureness: Floats
    right: Floats  # The chance that each whole answer is.


def certify(run: Run) -> None:
    if "certification" in run.arguments:
        _decide(run)
    elif "error_rate" in run.arguments:
        _plan(run, _answer_pool(run))
    else:
        _forecast(run, _answer_pool(run))


def _answer_pool(run: Run) -> _Answers:
    with run.read() as (session, project):
        material = Material.read(run.store, session, project)
        pool = (items.published(project), Item.split == Split.TRAIN, Item.state.in_(UNLABELLED))
        free = session.scalars(select(Item.id).where(*pool, ~hard_cases.generated())).all()
        earlier = select(func.count()).where(Certification.project_id == project.id)
        attempt = session.scalars(earlier).one() + 1
    train, lesson = material.train, material.lesson
    if not (labels := len(np.unique(lesson.within(train).rows))):
        raise Refusal("The model has no labels to learn from yet. Label some items first.")
    if not len(rows := np.sort(train.rows(free))):
        raise Refusal("The pool has no unlabelled items left.")
    model = material.fit(lesson)
    values, sureness, right = [], [], []
    for guesses in _guesses(run, model, train, rows):
        values += lesson.stored(guesses.values)
        sureness.append(certification.sureness(project.task, guesses))
        right.append(guesses.confidence)
    chances = (np.concatenate(sureness), np.concatenate(right))
    return _Answers(project, attempt, labels, train.ids[rows], values, *chances)


def _forecast(run: Run, pool: _Answers) -> None:
    with run.read() as (session, project):
        price = certifications.usual_price(session, project)
        largest = budget.affordable(project, price, certifications.MAX_AUDIT)
    rng = np.random.default_rng(0)
    found = certification.prospects(pool.sureness, pool.right, largest, pool.attempt, rng)
    forecast = Forecast(
        pool=len(pool.item_ids),
        labels=pool.labels,
        prospects=[Prospect(**vars(it), cost=from_micros(price * it.audit_size)) for it in found],
    )
    run.finish(forecast.summary(), **forecast.model_dump())


def _plan(run: Run, pool: _Answers) -> None:
    wanted = (run.arguments["error_rate"], run.arguments["audit_size"])
    plan = certification.plan(pool.sureness, *wanted, pool.attempt, np.random.default_rng())
    path = f"projects/{pool.project.id}/certifications/{run.file_stem()}"
    marks = pack(TASKS[pool.project.task], pool.values)
    answers = {"item_ids": pool.item_ids, "marks": marks, "confidence": pool.sureness}
    run.store.files.put_arrays(f"{path}-answers.safetensors", answers)
    run.store.files.put_arrays(f"{path}-plan.safetensors", plan.to_arrays())
    audited = pool.item_ids[plan.audit].tolist()
    with run.write() as (session, project, job):
        row = Certification(project_id=project.id, state=Stage.AUDITING, path=path)
        row.attempt, row.error_rate = pool.attempt, plan.error_rate
        row.pool, row.labels = len(pool.item_ids), pool.labels
        session.add(row)
        session.flush()
        session.execute(
            insert(AuditItem).values(certification_id=row.id),
            [{"place": place, "item_id": item_id} for place, item_id in enumerate(audited)],
        )
        waiting = update(Item).where(Item.id.in_(audited), Item.state.in_(UNLABELLED))
        session.execute(waiting.values(state=ItemState.AUDITED, rank=Item.position))
        finish(session, job, f"The model is fixed. {len(audited):,} items wait for a blind review.")
        certifications.keep_up(session, project)


def _guesses(run: Run, model: Model, train: Part, rows: Ids) -> Iterator[Guesses]:
    for start in range(0, len(rows), PREDICTED_AT_ONCE):
        guesses = model.predict(train.items.take(rows[start : start + PREDICTED_AT_ONCE]))
        assert guesses  # Any label makes a model.
        yield guesses
        run.report(start / len(rows))


def _decide(run: Run) -> None:
    with run.read() as (session, project):
        row = session.get_one(Certification, run.arguments["certification"])
        scheme = classes.scheme(session, project)
        reviewed = session.scalars(
            select(Label.accepted)
            .select_from(AuditItem)
            .outerjoin(Label, Label.item_id == AuditItem.item_id)
            .where(AuditItem.certification_id == row.id)
            .order_by(AuditItem.place)
        ).all()
    plan = certification.Plan.of_arrays(run.store.files.arrays(f"{row.path}-plan.safetensors"))
    answers = run.store.files.arrays(f"{row.path}-answers.safetensors")
    values = unpack(TASKS[project.task], answers["marks"], len(answers["item_ids"]))
    # An item that was excluded has no right answer, so the model's is wrong.
    wrong = [
        scheme.complete(values[place]) not in map(scheme.complete, accepted or ())
        for place, accepted in zip(plan.audit.tolist(), reviewed, strict=True)
    ]
    found = certification.certify(plan, wrong)

    if (source_id := row.source_id) is None and len(found.rows):
        with run.write() as (session, project, _):
            name = f"The model, certification {row.attempt}"
            source = sources.add(session, project, Origin.MODEL, name, accuracy=1 - found.bound)
            source_id = session.get_one(Certification, row.id).source_id = source.id
    for start in range(0, len(found.rows), sourcing.CHUNK):
        places = found.rows[start : start + sourcing.CHUNK].tolist()
        chunk = {int(answers["item_ids"][place]): values[place] for place in places}
        with run.write() as (session, project, job):
            assert source_id
            # People have gone on labelling since the model was fixed.
            free = select(Item.id).where(Item.id.in_(chunk), Item.state.in_(UNLABELLED))
            left = {item_id: chunk[item_id] for item_id in session.scalars(free)}
            sourcing.add_answers(session, project, source_id, left)
            job.progress = start / len(found.rows)

    with run.write() as (session, project, job):
        labelled = session.scalars(select(func.count()).where(Answer.source_id == source_id)).one()
        outcome = Outcome(
            labelled=labelled,
            **{name: getattr(found, name) for name in ("audited", "wrong", "bound", "threshold")},
            larger_audits=[LargerAudit(audit_size=n, more_items=m) for n, m in found.larger_audits],
        )
        row = session.get_one(Certification, row.id)
        row.state, row.outcome = Stage.DONE, outcome.model_dump()
        finish(session, job, certifications.summary(row, 0), **outcome.model_dump())
        rounds.refresh(session, project)
