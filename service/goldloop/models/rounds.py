"""When rounds start, and the record that each leaves."""

import secrets
import time
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field, field_validator
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from goldloop import jobs, plugins, projects
from goldloop.dashboard import targets
from goldloop.errors import Conflict
from goldloop.labelling import budget
from goldloop.pool import items
from goldloop.scheme import classes
from goldloop.store.states import UNFINISHED, AssignmentState, ItemState, JobState, Split
from goldloop.store.tables import Answer, Assignment, Job, Project, Round
from goldloop.tasks import TASKS
from goldloop.values import Input, Name, View, from_micros

# An automatic round starts when the queue is down to this share of a batch.
LOW_WATER = 0.25
# How long annotators wait for a round before they are given random items instead.
PATIENCE_SECONDS = 3
RETRY_SECONDS = 30
# A team that takes more than a batch while one round runs gets a deeper queue, which rounds add to.
# It lasts so many times as long as a round takes, and the next starts when half of it is gone.
DEPTH = 3.5
DEEPEST = 5_000
PACED_ANSWERS = 200
SHORTEST_SECONDS = 0.5


class NewRound(Input):
    size: Annotated[int, Field(ge=0, le=projects.MAX_BATCH)] | None = None
    """Items to queue; the project's batch if left out. 0 only retrains."""
    strategy: Name | None = None
    seed: Annotated[int, Field(ge=0, lt=2**31)] | None = None


class RoundView(View):
    number: int
    automatic: bool
    strategy: str
    head: str
    seed: int
    queued: int
    labels: int
    gold: int
    spent: Annotated[int | float, Field(validation_alias="spending")]
    model: dict[str, Any]
    device: str
    seconds: dict[str, float]
    pruned: bool
    """Whether its model is gone, and its point on the curve."""
    created_at: datetime

    @field_validator("spent", mode="before")
    @classmethod
    def _in_all(cls, spending: dict[str, int]) -> int | float:
        return from_micros(sum(spending[purpose] for purpose in budget.Purpose))


def start(session: Session, project: Project, new: NewRound) -> Job:
    """A round that someone asked for. Its batch replaces whatever is still queued."""
    if not project.last_item_id:
        raise Conflict("This project has no items yet. Upload a file, and wait for its import.")
    plugins.require(TASKS[project.task].STRATEGIES, new.strategy or project.strategy)
    encoding = jobs.latest(session, project, jobs.Kind.ENCODE)
    if encoding and encoding.state == JobState.FAILED:
        encode(session, project)
    return _submit(session, project, new, automatic=False)


def encode(session: Session, project: Project) -> None:
    jobs.ensure(session, project, jobs.Kind.ENCODE, "Encode the items")


def _submit(
    session: Session, project: Project, new: NewRound, *, automatic: bool, depth: int = 0
) -> Job:
    arguments = {
        "automatic": automatic,
        "depth": depth,
        "size": projects.batch_size(session, project) if new.size is None else new.size,
        "strategy": new.strategy or project.strategy,
        "seed": secrets.randbelow(2**31) if new.seed is None else new.seed,
    }
    last = jobs.latest(session, project, jobs.Kind.ROUND)
    if last and last.state == JobState.QUEUED and last.arguments["automatic"] and not last.attempt:
        # A worker needs the project's lock to claim it, so it cannot have started.
        last.arguments = arguments
        return last
    return jobs.submit(session, project, jobs.Kind.ROUND, "Round", jobs.Queue.ROUNDS, **arguments)


def refresh(session: Session, project: Project) -> None:
    """Start an automatic round because there is something new to learn from."""
    last = jobs.latest(session, project, jobs.Kind.ROUND)
    if not (last and last.state == JobState.QUEUED):
        _start_by_itself(session, project, None)


def go_on(project: Project) -> bool:
    """Whether rounds start by themselves."""
    return project.auto_rounds and not targets.reached(project)


def _start_by_itself(
    session: Session, project: Project, size: int | None, *, depth: int = 0
) -> None:
    if (
        go_on(project)
        and classes.scheme(session, project).classes
        and items.split_sizes(session, project)[Split.TRAIN]
    ):
        _submit(session, project, NewRound(size=size), automatic=True, depth=depth)


def keep_up(session: Session, project: Project) -> None:
    """Start an automatic round if the queue is low, or the model is a batch behind the labels."""
    if not go_on(project):
        return
    batch = projects.batch_size(session, project)
    low_water = int(batch * LOW_WATER)
    queued = items.count_in_pool(session, project, ItemState.QUEUED, low_water + 1)
    behind = project.changes >= batch
    stocked = queued > low_water and budget.answers_left(project)
    if stocked and not behind:
        return
    last = jobs.latest(session, project, jobs.Kind.ROUND)
    if last and (
        last.state in UNFINISHED or _failed_lately(last) or (stocked and _rests(project, last))
    ):
        return
    refill = (
        budget.answers_left(project, queued + 1) > queued
        and items.count_in_pool(session, project, ItemState.FREE, 1)
        and not (last and _ran_short(last) and not project.changes)
    )
    leased = open_assignments(session, project)
    # The last labels that the budget or the pool allowed still deserve a model.
    closing = project.changes and not leased
    if not (refill or behind or closing):
        return
    taken = _pace(session, project) * _seconds(last) if last and refill else 0
    if taken > batch:
        depth = min(int(DEPTH * taken), max(DEEPEST, batch))
        size = depth - items.count_in_pool(session, project, ItemState.QUEUED, depth)
        _start_by_itself(session, project, size, depth=depth)
    else:
        _start_by_itself(session, project, min(max(batch, leased), projects.MAX_BATCH))


def _seconds(job: Job) -> float:
    return (job.finished_at or 0) - job.created_at


def _rests(project: Project, job: Job) -> bool:
    """A large team is a batch behind again at once, and its requests need the processor too."""
    half_left = project.changes < job.arguments.get("depth", 0) / 2
    return bool(half_left and time.time() < job.created_at + DEPTH * _seconds(job))


def _pace(session: Session, project: Project) -> float:
    """How many items a second people have lately taken from the queue."""
    mine = select(Answer.created_at, Answer.assignment_id, Answer.grid)
    mine = mine.where(Answer.project_id == project.id).order_by(Answer.id.desc())
    latest = session.execute(mine.limit(PACED_ANSWERS))
    times = [each.created_at for each in latest if each.assignment_id and not each.grid]
    return len(times) / max(times[0] - times[-1], SHORTEST_SECONDS) if times else 0


def open_assignments(session: Session, project: Project) -> int:
    leased = (Assignment.project_id == project.id, Assignment.state == AssignmentState.OPEN)
    return session.scalars(select(func.count()).where(*leased)).one()


def _failed_lately(job: Job) -> bool:
    return job.state == JobState.FAILED and time.time() - (job.finished_at or 0) < RETRY_SECONDS


def _ran_short(job: Job) -> bool:
    """Free items may be left that a round cannot use, such as those that are not yet encoded."""
    return bool(job.result and job.result["queued"] < job.result["size"])


def stalled(session: Session, project: Project) -> bool:
    """Whether a batch is wanted but not coming soon, so that work should go on without one."""
    last = jobs.latest(session, project, jobs.Kind.ROUND)
    if last is None or targets.reached(project):
        return False
    if last.state == JobState.FAILED:
        return last.error != jobs.CANCELLED or project.auto_rounds
    if last.state == JobState.DONE:
        return project.auto_rounds and _ran_short(last)
    # A large team's wait would cost more than a few labels at random.
    patience = 0 if last.arguments.get("depth") else PATIENCE_SECONDS
    late = project.auto_rounds and time.time() - last.created_at > patience
    return late or jobs.Queue.ROUNDS in jobs.unserved_queues(session)


def recorded(session: Session, project: Project, limit: int | None = None) -> list[RoundView]:
    """Newest first."""
    mine = select(Round).where(Round.project_id == project.id).order_by(Round.number.desc())
    return [RoundView.model_validate(each) for each in session.scalars(mine.limit(limit))]
