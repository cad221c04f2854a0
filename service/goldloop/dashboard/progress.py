"""Everything on the dashboard, in one reply."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from goldloop import jobs, projects, stats
from goldloop.dashboard import notices, outlook, scores, testing
from goldloop.jobs import JobView, WorkerView
from goldloop.labelling import budget, review_queue
from goldloop.models import drift, round_notes, rounds
from goldloop.models.drift import Drift
from goldloop.pool import items, seal, splits
from goldloop.pool.seal import Seal
from goldloop.pool.splits import SplitView
from goldloop.store.states import (
    EVALUATION,
    GOLD,
    SILVER,
    UNFINISHED,
    AssignmentState,
    ItemState,
    Origin,
    Split,
    Tier,
)
from goldloop.store.tables import Assignment, Charge, Item, Label, Project, Source, User
from goldloop.tasks import TASKS
from goldloop.values import HOUR, View, from_micros

RECENT_ROUNDS = 20


class Counts(View):
    items: int
    splits: dict[str, int]
    silver: int
    gold: int
    model_made: int
    """The part of Silver that the model labelled."""
    copies: int
    """Labels that the latest round left out, since their items copy evaluation items."""
    tiers: dict[str, int]
    excluded: int
    queued: int
    leased: int


class Person(View):
    name: str
    answers: int
    spent: int | float
    """What their answers and reviews have cost."""
    accuracy: stats.Estimate | None
    """As last judged, from reviews, other answers and the model."""


class Summary(View):
    """A project in one line."""

    name: str
    task: str
    metric: str
    score: scores.Point | None
    agreement: scores.Point | None
    target: outlook.Target | None
    advice: outlook.Advice
    priced: bool
    """False for someone alone with no budget, to whom money means nothing."""
    currency: str
    spent: int | float
    budget: int | float | None
    items: int
    labels: int


class Progress(scores.Scores):
    metric: str
    advice: outlook.Advice
    target: outlook.Target | None
    forecast: outlook.Prospect | None
    """Null until there is enough data."""
    forecast_needs: outlook.Needs = outlook.Needs()
    test_offers: list[testing.Offer]
    """What a test sample of each size buys and costs."""
    reviewer_disagreement: stats.Estimate | None
    """Between two blind reviews of a test item. A model cannot be measured past what they share."""
    splits: list[SplitView]
    seal: Seal
    thresholds: list[round_notes.Threshold]
    rare_combinations: round_notes.RareCombinations | None
    priced: bool
    currency: str
    spent: int | float
    spent_on: dict[budget.Purpose, int | float]
    budget: int | float | None
    left: int | float | None
    reserved: int | float
    """The part of what is left that is held for open assignments and for test reviews."""
    kept_for_test: int | float
    """What the test sample's goal still needs. No other work can spend it."""
    hours: float
    counts: Counts
    review: review_queue.Waiting
    silver_error: stats.Estimate | None
    """The share of Silver labels that blind reviews, drawn at random, found wrong."""
    annotators: list[Person]
    rounds: list[rounds.RoundView]
    """The latest rounds, newest first."""
    jobs: list[JobView]
    """Those that are queued or running."""
    workers: list[WorkerView]
    drift: Drift | None
    """Of the stream from the pool. Null until it has had items."""
    notices: list[notices.Notice]


def _in_state(session: Session, project: Project, state: ItemState, within: Sequence[Split]) -> int:
    wanted = (items.published(project), Item.state == state, Item.split.in_(within))
    return session.scalars(select(func.count()).select_from(Item).where(*wanted)).one()


def counts(session: Session, project: Project) -> Counts:
    sizes = items.split_sizes(session, project)
    kinds = [Label.origin == Origin.MODEL, *(Label.tier == tier for tier in Tier)]
    model_made, *each_tier = session.execute(
        select(*(func.count().filter(kind) for kind in kinds)).where(items.labelled(project))
    ).one()
    tiers = Counter(dict(zip(Tier, each_tier, strict=True)))
    return Counts(
        items=sizes.total(),
        splits=sizes,
        silver=sum(tiers[tier] for tier in SILVER),
        gold=sum(tiers[tier] for tier in GOLD),
        model_made=model_made,
        copies=round_notes.latest(session, project).get("twins", 0),
        tiers=tiers,
        excluded=_in_state(session, project, ItemState.EXCLUDED, list(Split)),
        queued=items.count_in_pool(session, project, ItemState.QUEUED, 2 * projects.MAX_BATCH),
        leased=rounds.open_assignments(session, project),
    )


def _people(session: Session, project: Project) -> list[Person]:
    paid = select(Charge.user_id, func.sum(Charge.amount)).where(Charge.project_id == project.id)
    totals = session.execute(paid.group_by(Charge.user_id))
    spent = Counter({user_id: int(amount) for user_id, amount in totals})
    rows = session.execute(
        select(Assignment.user_id, func.count())
        .where(Assignment.project_id == project.id, Assignment.state == AssignmentState.ANSWERED)
        .group_by(Assignment.user_id)
    )
    answers = Counter(dict(rows.all()))
    judged = select(Source.user_id, Source.record).where(Source.project_id == project.id)
    accuracy = {
        user_id: record["accuracy"] for user_id, record in session.execute(judged) if record
    }
    users = select(User).where(User.id.in_({*answers, *spent})).order_by(User.name)
    return [
        Person(
            name=user.name,
            answers=answers[user.id],
            spent=from_micros(spent[user.id]),
            accuracy=accuracy.get(user.id),
        )
        for user in session.scalars(users)
    ]


def _advice(
    session: Session, project: Project, measured: scores.Measured, counted: Counts
) -> tuple[outlook.Advice, outlook.Situation]:
    held_out = _in_state(session, project, ItemState.LABELLED, list(EVALUATION))
    done = counted.silver + counted.gold - held_out
    done += _in_state(session, project, ItemState.EXCLUDED, [Split.TRAIN])
    more = (
        counted.queued or counted.leased or items.count_in_pool(session, project, ItemState.FREE, 1)
    )
    now = outlook.Situation(
        unlabelled=max(counted.splits.get(Split.TRAIN, 0) - done, 0) if more else 0,
        can_label=bool(budget.answers_left(project) or counted.leased),
        silver_error=review_queue.silver_error(session, project),
    )
    return outlook.advise(project, measured.scores, measured.forecast, now), now


def summary(session: Session, project: Project) -> Summary:
    measured, counted = scores.measure(session, project), counts(session, project)
    return Summary(
        name=project.name,
        task=project.task,
        metric=TASKS[project.task].METRIC,
        score=next(reversed(measured.scores.curve), None),
        agreement=next(reversed(measured.scores.agreement), None),
        target=outlook.target(project),
        advice=_advice(session, project, measured, counted)[0],
        priced=budget.priced(project),
        currency=project.currency,
        spent=from_micros(project.spent),
        budget=None if project.budget is None else from_micros(project.budget),
        items=counted.items,
        labels=counted.silver + counted.gold,
    )


def report(session: Session, project: Project) -> Progress:
    measured, counted = scores.measure(session, project), counts(session, project)
    advice, now = _advice(session, project, measured, counted)
    curve, parts = measured.scores.curve, splits.overview(session, project)
    limit = project.budget
    return Progress(
        **dict(measured.scores),
        advice=advice,
        target=outlook.target(project),
        forecast=outlook.prospect(project, measured.scores, measured.forecast, now.unlabelled),
        test_offers=testing.offers(session, project, curve[-1] if curve else None),
        reviewer_disagreement=testing.reviewer_disagreement(session, project),
        splits=parts,
        seal=seal.view(session, project),
        hours=project.milliseconds / 1000 / HOUR,
        kept_for_test=from_micros(budget.kept_for_test(project)),
        metric=TASKS[project.task].METRIC,
        thresholds=round_notes.thresholds(session, project),
        rare_combinations=round_notes.rare_combinations(session, project),
        priced=budget.priced(project),
        currency=project.currency,
        spent=from_micros(project.spent),
        spent_on={purpose: from_micros(each) for purpose, each in budget.spending(project).items()},
        budget=None if limit is None else from_micros(limit),
        left=None if limit is None else from_micros(limit - project.spent),
        reserved=from_micros(project.reserved),
        counts=counted,
        review=review_queue.waiting(session, project),
        silver_error=now.silver_error,
        annotators=_people(session, project),
        rounds=rounds.recorded(session, project, RECENT_ROUNDS),
        jobs=[job for job in jobs.recent(session, project) if job.state in UNFINISHED],
        workers=jobs.live_workers(session),
        drift=drift.latest(session, project),
        notices=notices.of(session, project, parts),
    )
