"""Everything on the dashboard, in one reply."""

from collections import Counter
from typing import Literal

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from goldloop import budget, findings, items, jobs, projects, review_queue, rounds, scores, stats
from goldloop.jobs import JobView, WorkerView
from goldloop.store.states import (
    GOLD,
    SILVER,
    UNFINISHED,
    AssignmentState,
    ItemState,
    JobState,
    Origin,
    Tier,
)
from goldloop.store.tables import Assignment, Charge, Label, Project, Source, User
from goldloop.tasks import TASKS
from goldloop.values import View, from_micros

RECENT_ROUNDS = 20


class Counts(View):
    items: int
    splits: dict[str, int]
    silver: int
    gold: int
    model_made: int
    """The part of Silver that the model labelled."""
    tiers: dict[str, int]
    queued: int
    leased: int


class Person(View):
    name: str
    answers: int
    spent: int | float
    """What their answers and reviews have cost."""
    accuracy: stats.Estimate | None
    """As last judged, from reviews, other answers and the model."""


class Notice(View):
    level: Literal["info", "warning", "error"]
    message: str


class Progress(scores.Scores):
    metric: str
    thresholds: list[findings.Threshold]
    rare_combinations: findings.RareCombinations | None
    currency: str
    spent: int | float
    spent_on: dict[budget.Purpose, int | float]
    budget: int | float | None
    left: int | float | None
    reserved: int | float
    """The part of what is left that is held for open assignments and for test reviews."""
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
    notices: list[Notice]


def counts(session: Session, project: Project) -> Counts:
    splits = items.split_sizes(session, project)
    labelled = (Label.project_id == project.id, Label.item_id <= project.last_item_id)
    kinds = [Label.origin == Origin.MODEL, *(Label.tier == tier for tier in Tier)]
    model_made, *each_tier = session.execute(
        select(*(func.count().filter(kind) for kind in kinds)).where(*labelled)
    ).one()
    tiers = Counter(dict(zip(Tier, each_tier, strict=True)))
    return Counts(
        items=splits.total(),
        splits=splits,
        silver=sum(tiers[tier] for tier in SILVER),
        gold=sum(tiers[tier] for tier in GOLD),
        model_made=model_made,
        tiers=tiers,
        queued=items.count_in_pool(session, project, ItemState.QUEUED, 2 * projects.MAX_BATCH),
        leased=rounds.open_assignments(session, project),
    )


def _spend(session: Session, project: Project) -> tuple[Counter[int], Counter[str]]:
    by_user: Counter[int] = Counter()
    by_purpose: Counter[str] = Counter()
    for user_id, purpose, amount in session.execute(
        select(Charge.user_id, Charge.purpose, func.sum(Charge.amount))
        .where(Charge.project_id == project.id)
        .group_by(Charge.user_id, Charge.purpose)
    ):
        by_user[user_id] += int(amount)
        by_purpose[purpose] += int(amount)
    return by_user, by_purpose


def _people(session: Session, project: Project, spent: Counter[int]) -> list[Person]:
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


def _notices(session: Session, project: Project) -> list[Notice]:
    found = []
    if fault := next(filter(None, (each.fault for each in jobs.live_workers(session))), None):
        found.append(Notice(level="error", message=f"Workers cannot take jobs. {fault}"))
    elif unserved := jobs.unserved_queues(session):
        which = "" if len(unserved) == len(jobs.Queue) else f" for the {unserved[0]} queue"
        message = f"No worker is running{which}, so jobs wait. Start one with `goldloop worker`."
        found.append(Notice(level="warning", message=message))
    failures = {
        jobs.Kind.IMPORT: "The last import failed, and added nothing.",
        jobs.Kind.ENCODE: "Encoding failed, so rounds learn from lexical features and from "
        "whatever was encoded before. Start a round to try again.",
        jobs.Kind.ROUND: "The last round failed. Labelling goes on in random order.",
        jobs.Kind.RESCORE: "Earlier rounds could not be scored on the new test items.",
        jobs.Kind.JUDGE: "The sources could not be judged, so their figures are out of date.",
        jobs.Kind.RELABEL: "Setting a source aside or bringing it back stopped. Repeat it.",
        jobs.Kind.RULES: "A rule could not be applied.",
        jobs.Kind.FINETUNE: "Fine-tuning failed. The model is as it was.",
    }
    for kind, effect in failures.items():
        last = jobs.latest(session, project, kind)
        if last and last.state == JobState.FAILED and last.error != jobs.CANCELLED:
            found.append(Notice(level="error", message=f"{effect} Cause: {last.error}"))
    if not (budget.answers_left(project) or rounds.open_assignments(session, project)):
        message = "The budget is spent, so no more items go out. Raise it to go on."
        if project.reserved:
            message += " What is left is held for reviewing the test sample."
        found.append(Notice(level="info", message=message))
    return found


def report(session: Session, project: Project) -> Progress:
    by_user, by_purpose = _spend(session, project)
    limit = project.budget
    return Progress(
        **dict(scores.scores(session, project)),
        metric=TASKS[project.task].METRIC,
        thresholds=findings.thresholds(session, project),
        rare_combinations=findings.rare_combinations(session, project),
        currency=project.currency,
        spent=from_micros(project.spent),
        spent_on={purpose: from_micros(by_purpose[purpose]) for purpose in budget.Purpose},
        budget=None if limit is None else from_micros(limit),
        left=None if limit is None else from_micros(limit - project.spent),
        reserved=from_micros(project.reserved),
        counts=counts(session, project),
        review=review_queue.waiting(session, project),
        silver_error=review_queue.silver_error(session, project),
        annotators=_people(session, project, by_user),
        rounds=rounds.recorded(session, project, RECENT_ROUNDS),
        jobs=[job for job in jobs.recent(session, project) if job.state in UNFINISHED],
        workers=jobs.live_workers(session),
        notices=_notices(session, project),
    )
