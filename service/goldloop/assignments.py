"""Leasing items to people, and taking them back."""

import random
import time
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import Select, bindparam, exists, select
from sqlalchemy.orm import Session

from goldloop import budget, classes, items, jobs, rounds
from goldloop.items import ItemView
from goldloop.store.tables import (
    UNFINISHED,
    Assignment,
    AssignmentState,
    Item,
    ItemState,
    JobState,
    Project,
    Role,
    Split,
)
from goldloop.tasks import TASKS
from goldloop.values import Input, View

MAX_COUNT = 10_000


class WorkRequest(Input):
    count: Annotated[int, Field(ge=1, le=MAX_COUNT)] = 1
    resume: bool = False
    """Start with the assignments you already hold, as after reloading a page."""


class WorkState(StrEnum):
    READY = "ready"
    WAITING = "waiting"
    BUDGET = "budget"
    FINISHED = "finished"


class AssignmentView(View):
    id: int
    item: ItemView
    suggestions: list[Any]
    """The model's likeliest answers. Empty at random, and for one class out of a few."""
    expires_at: datetime


class Work(View):
    assignments: list[AssignmentView]
    state: WorkState
    message: str
    """Why there is no work, or why the model is not choosing it."""
    version: int
    """Changes when the classes or guidelines do."""


def _in_state(state: ItemState) -> Select[Item]:
    return (
        select(Item)
        .where(Item.project_id == bindparam("project"), Item.state == state)
        .where(Item.id <= bindparam("last"))
        .limit(bindparam("count"))
    )


_SKIPPED_BY_USER = exists().where(
    Assignment.item_id == Item.id,
    Assignment.user_id == bindparam("user"),
    Assignment.state == AssignmentState.SKIPPED,
)
# Test items come back first, because the score waits for the earliest one with no label.
_RETURNED = _in_state(ItemState.RETURNED).where(~_SKIPPED_BY_USER).order_by(Item.split, Item.rank)
_QUEUED = _in_state(ItemState.QUEUED).where(Item.split == Split.TRAIN).order_by(Item.rank)
_RANDOM = _in_state(ItemState.FREE).where(Item.split == Split.TRAIN).order_by(Item.rank)
_TEST = (
    _in_state(ItemState.FREE)
    .where(Item.split == Split.TEST, Item.drawn == bindparam("drawn"))
    .order_by(Item.rank)
)
_LEFTOVER = _in_state(ItemState.FREE).order_by(Item.split, Item.rank)
_OVERDUE = select(Assignment).where(
    Assignment.project_id == bindparam("project"),
    Assignment.state == AssignmentState.OPEN,
    Assignment.expires_at < bindparam("now"),
)


_WITH_ITEM = select(Assignment, Item).join(Item).where(Assignment.id == bindparam("id"))


def get(session: Session, assignment_id: int) -> tuple[Assignment, Item]:
    assignment, item = session.execute(_WITH_ITEM, {"id": assignment_id}).one()
    return assignment, item


def lease(
    session: Session, project: Project, user_id: int, role: Role, request: WorkRequest
) -> Work:
    """Hand out work. The project is locked, so no item can go to two people."""
    expire(session, project)
    held = _resume(session, project, user_id, request.count) if request.resume else []
    count = budget.answers_left(project, request.count - len(held))
    scheme = classes.scheme(session, project)
    chosen, message = _choose(session, project, user_id, count if scheme.classes else 0)
    held += open_all(session, project, user_id, role, chosen)
    session.flush()
    rounds.keep_up(session, project)
    state = WorkState.READY
    if not held:
        state, message = why_no_work(session, project)
    views = [view(project, scheme, assignment, item) for assignment, item in held]
    return Work(assignments=views, state=state, message=message, version=project.version)


def view(
    project: Project, scheme: classes.Scheme, assignment: Assignment, item: Item
) -> AssignmentView:
    task = TASKS[scheme.task]
    # A class can be removed until the first answer, and a round may have suggested it before.
    shown = [
        value
        for value in assignment.shown or ()
        if all(each in scheme.names for each, _, _ in task.marks(value))
    ]
    return AssignmentView(
        id=assignment.id,
        item=items.view(project, item),
        suggestions=list(map(scheme.render, shown)),
        expires_at=assignment.expires_at,
    )


def _choose(session: Session, project: Project, user_id: int, count: int) -> tuple[list[Item], str]:
    def take(query: Select[Item], count: int) -> list[Item]:
        given = {"project": project.id, "last": project.last_item_id, "count": count}
        given |= {"user": user_id, "drawn": not project.test_supplied}
        return list(session.scalars(query, given)) if count > 0 else []

    chosen, message = take(_RETURNED, count), ""
    count -= len(chosen)
    pool = take(_QUEUED, count)
    if len(pool) < count:
        if not items.count_in_pool(session, project, ItemState.FREE, 1):
            # The pool is used up, so what is left of the other splits needs no share.
            return chosen + pool + take(_LEFTOVER, count - len(pool)), message
        if not pool:
            rounds.keep_up(session, project)
            if rounds.stalled(session, project):
                pool, message = take(_RANDOM, count), _why_random(session, project)

    # Test items fall at random places, but their count keeps close to the share.
    places = []
    for place in range(len(pool)):
        project.test_credit += project.test_share
        if project.test_credit > random.random():
            project.test_credit -= 1
            places.append(place)
    for place, item in zip(places, take(_TEST, len(places)), strict=False):
        pool.insert(place, item)
    return chosen + pool[:count], message


def _new_id() -> int:
    """The time in microseconds. A counter would give a lease that a power cut undid to another."""
    previous = time.time_ns() // 1000
    while (now := time.time_ns() // 1000) == previous:
        pass
    return now


def open_all(
    session: Session, project: Project, user_id: int, role: Role, chosen: Sequence[Item]
) -> list[tuple[Assignment, Item]]:
    """Lease the items in order, as far as the budget goes."""
    held = []
    for item in chosen:
        project.next_units = units = budget.units(project, item)
        if not budget.answers_left(project):
            break
        project.next_units = 1
        assignment = Assignment(
            id=_new_id(),
            project_id=project.id,
            item_id=item.id,
            user_id=user_id,
            state=AssignmentState.OPEN,
            price=project.answer_price * units,
            shown=item.suggestions,
            expires_at=time.time() + project.lease_seconds,
        )
        session.add(assignment)
        # Labelling must not spend what measuring its result needs. Someone alone reviews nothing.
        with_review = role == Role.ANNOTATOR and items.is_scored(project, item)
        budget.reserve(project, assignment, project.review_price * units * with_review)
        items.move(item, ItemState.LEASED)
        held.append((assignment, item))
    return held


def reopen(project: Project, assignment: Assignment, item: Item) -> None:
    """Hold again an item that was given back unanswered, if the budget still has its price."""
    if budget.affordable(project, assignment.price, 1):
        assignment.state = AssignmentState.OPEN
        assignment.expires_at = time.time() + project.lease_seconds
        budget.reserve(project, assignment, 0)
        items.move(item, ItemState.LEASED)


def _resume(
    session: Session, project: Project, user_id: int, count: int
) -> list[tuple[Assignment, Item]]:
    rows = session.execute(
        select(Assignment, Item)
        .join(Item)
        .where(Assignment.project_id == project.id, Assignment.state == AssignmentState.OPEN)
        .where(Assignment.user_id == user_id, ~Assignment.grid)
        .order_by(Assignment.id)
        .limit(count)
    )
    held = [(assignment, item) for assignment, item in rows]
    for assignment, _ in held:
        assignment.expires_at = time.time() + project.lease_seconds
    return held


def expire(session: Session, project: Project) -> None:
    for assignment in session.scalars(_OVERDUE, {"project": project.id, "now": time.time()}).all():
        give_back(session, project, assignment, AssignmentState.EXPIRED)


def overdue_projects(session: Session) -> Sequence[int]:
    overdue = (Assignment.state == AssignmentState.OPEN, Assignment.expires_at < time.time())
    return session.scalars(select(Assignment.project_id).where(*overdue).distinct()).all()


def free_review_money(session: Session, project: Project, item: Item) -> None:
    holding = (Assignment.item_id == item.id, Assignment.reserved_for_review > 0)
    for assignment in session.scalars(select(Assignment).where(*holding)).all():
        budget.release_review(project, assignment)


def give_back(
    session: Session, project: Project, assignment: Assignment, state: AssignmentState
) -> None:
    """End an assignment with no answer. Its item goes out again, unless someone else has it."""
    assignment.state, assignment.expires_at = state, time.time()
    budget.release(project, assignment)
    # The reviewer of a skipped test item needs what was held for them.
    if state == AssignmentState.EXPIRED:
        budget.release_review(project, assignment)
    item = session.get_one(Item, assignment.item_id)
    elsewhere = exists().where(
        Assignment.item_id == item.id, Assignment.state == AssignmentState.OPEN
    )
    if item.state == ItemState.LEASED and not session.scalar(select(elsewhere)):
        # A grid's items were not chosen for their worth, so they take no place in line.
        items.move(item, ItemState.FREE if assignment.grid else ItemState.RETURNED)


def _why_random(session: Session, project: Project) -> str:
    last = jobs.latest(session, project, jobs.Kind.ROUND)
    if last and last.state == JobState.FAILED:
        return f"Items come in random order, because the last round failed: {last.error}"
    if jobs.Queue.ROUNDS in jobs.unserved_queues(session):
        return "Items come in random order, because no worker is running."
    return ""


def why_no_work(session: Session, project: Project) -> tuple[WorkState, str]:
    def unfinished(kind: jobs.Kind) -> bool:
        last = jobs.latest(session, project, kind)
        return last is not None and last.state in UNFINISHED

    if unfinished(jobs.Kind.IMPORT):
        if jobs.unserved_queues(session):
            return WorkState.WAITING, "A file waits to be imported, but no worker is running."
        return WorkState.WAITING, "Items are being imported."
    if not project.last_item_id:
        return WorkState.WAITING, "This project has no items yet."
    if not classes.scheme(session, project).classes:
        return WorkState.WAITING, "This project has no classes yet."
    unlabelled = select(Item.id).where(
        items.published(project), Item.state.in_([ItemState.FREE, ItemState.QUEUED])
    )
    more = session.scalar(unlabelled.limit(1)) is not None
    affordable = budget.answers_left(project)
    if more and affordable:
        if unfinished(jobs.Kind.ROUND):
            return WorkState.WAITING, "The model is choosing the next items."
        return WorkState.WAITING, "The queue is empty until an engineer starts a round."
    if rounds.open_assignments(session, project):
        return WorkState.WAITING, "The last items are out with others, and may come back."
    returned = select(Item.id).where(items.published(project), Item.state == ItemState.RETURNED)
    if not affordable and (more or session.scalar(returned.limit(1))):
        return WorkState.BUDGET, "The budget is spent."
    flagged = select(Item.id).where(items.published(project), Item.state == ItemState.FLAGGED)
    later = " A reviewer may send flagged items back." if session.scalar(flagged.limit(1)) else ""
    return WorkState.FINISHED, f"There is nothing left for you to label.{later}"
