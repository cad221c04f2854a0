"""Leasing items to people, and taking them back."""

import time
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, NamedTuple

from pydantic import Field
from sqlalchemy import ColumnElement, bindparam, exists, select
from sqlalchemy.orm import Session

from goldloop import jobs
from goldloop.crowd import practice, sources
from goldloop.crowd.sources import People
from goldloop.dashboard import targets
from goldloop.labelling import budget, choosing, orders
from goldloop.labelling.choosing import Pick
from goldloop.models import rounds
from goldloop.pool import items
from goldloop.pool.items import ItemView
from goldloop.scheme import classes
from goldloop.store.states import AssignmentState, Errand, ItemState, Role, Split
from goldloop.store.tables import Assignment, Item, Order, Project, Source
from goldloop.values import Input, View
from goldloop.words import phrase, plural_phrase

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
    PAUSED = "paused"
    PRACTICE = "practice"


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


class Ask(NamedTuple):
    user_id: int
    role: Role
    request: WorkRequest


class Handout(NamedTuple):
    person: Source
    held: list[tuple[Assignment, Item]]
    state: WorkState
    message: str


_WITH_ITEMS = select(Assignment, Item).join(Item).where(Assignment.id.in_(bindparam("ids")))


def get_all(session: Session, ids: Sequence[int]) -> dict[int, tuple[Assignment, Item]]:
    return {each.id: (each, item) for each, item in session.execute(_WITH_ITEMS, {"ids": ids})}


def get(session: Session, assignment_id: int) -> tuple[Assignment, Item]:
    return get_all(session, [assignment_id])[assignment_id]


def lease(session: Session, project: Project, people: People, asks: Sequence[Ask]) -> list[Handout]:
    """Hand out work. The project is locked, so no item can go to two people."""
    count = sum(each.request.count for each in asks)
    if (stock := choosing.Stock(session, project, count)).has_overdue:
        expire(session, project)
        stock = choosing.Stock(session, project, count)
    return [_hand_out(session, project, people[each.user_id], each, stock) for each in asks]


def _hand_out(
    session: Session, project: Project, person: Source, ask: Ask, stock: choosing.Stock
) -> Handout:
    user_id, role, request = ask
    if stop := held_up(session, project, person, role):
        return Handout(person, [], *stop)
    if request.resume:
        give_back_all(session, project, user_id, Assignment.errand == Errand.GRID)
    held = _resume(session, project, user_id, request.count) if request.resume else []
    count = allowance(session, project, person, request.count - len(held))
    count = count if classes.scheme(session, project).classes else 0
    chosen, message = choosing.choose(session, project, person, role, count, stock)
    held += open_all(session, project, person, role, chosen)
    if not held and (targets.reached(project) or not _can_pay(project, person)):
        rest = choosing.rest_of_test(session, project, person, request.count)
        held = open_all(session, project, person, role, rest)
    return Handout(person, held, WorkState.READY, message)


def works_of(session: Session, project: Project, handouts: Sequence[Handout]) -> list[Work]:
    """Call it once rounds have caught up, so that someone with no work learns what is coming."""
    scheme, works, reasons = classes.scheme(session, project), [], {}
    for person, held, state, message in handouts:
        if not held and state == WorkState.READY:
            terms = budget.answer_price(project, person), person.quota is None or person
            if terms not in reasons:
                reasons[terms] = why_no_work(session, project, person)
            state, message = reasons[terms]
        views = [view(project, scheme, assignment, item) for assignment, item in held]
        works.append(Work(assignments=views, state=state, message=message, version=project.version))
    return works


def view(
    project: Project, scheme: classes.Scheme, assignment: Assignment, item: Item
) -> AssignmentView:
    shown = scheme.distinct(
        value for value in assignment.shown or () if scheme.knows(value) and scheme.stands(value)
    )
    return AssignmentView(
        id=assignment.id,
        item=items.view(project, item),
        suggestions=list(map(scheme.render, shown)),
        expires_at=assignment.expires_at,
    )


def held_up(
    session: Session, project: Project, person: Source, role: Role
) -> tuple[WorkState, str] | None:
    """Why this person may have no work at all."""
    if person.paused or person.set_aside:
        return WorkState.PAUSED, phrase(
            "Your work on this project is paused. An engineer can resume it."
        )
    if practice.due(session, project, person, role):
        return WorkState.PRACTICE, phrase("Start with a few practice items.")
    return None


def allowance(session: Session, project: Project, person: Source, count: int) -> int:
    """Of `count` more items, how many the person's quota and the budget allow."""
    project.next_price = price = budget.answer_price(project, person)
    if (allowed := budget.affordable(project, price, count)) < count:
        # Rounds go on for as long as anyone can be paid.
        others = (budget.answer_price(project, each) for each in sources.askable(session, project))
        project.next_price = min([price, *others])
    return sources.quota_left(session, person, allowed)


def _can_pay(project: Project, person: Source) -> bool:
    price = max(budget.answer_price(project, person), project.next_price)
    return bool(budget.affordable(project, price, 1))


def _new_id() -> int:
    """The time in microseconds. A counter would give a lease that a power cut undid to another."""
    previous = time.time_ns() // 1000
    while (now := time.time_ns() // 1000) == previous:
        pass
    return now


def open_all(
    session: Session, project: Project, person: Source, role: Role, chosen: Sequence[Pick]
) -> list[tuple[Assignment, Item]]:
    """Lease the items in order, as far as the budget goes."""
    held = []
    for item, errand in chosen:
        price = budget.answer_price(project, person, item)
        if not budget.affordable(project, price, 1, testing=item.split == Split.TEST):
            project.next_price = price
            break
        assignment = Assignment(
            id=_new_id(),
            project_id=project.id,
            item_id=item.id,
            user_id=person.user_id,
            state=AssignmentState.OPEN,
            errand=errand,
            price=price,
            hourly_price=person.hourly_price,
            # An answer that is to be held against others must be the person's own.
            shown=item.suggestions if errand == Errand.FIRST else None,
            expires_at=time.time() + project.lease_seconds,
        )
        session.add(assignment)
        # Labelling must not spend what measuring its result needs. Someone alone reviews nothing.
        scored = (
            errand == Errand.FIRST and role == Role.ANNOTATOR and items.is_scored(project, item)
        )
        review = project.review_price * budget.units(project, item) if scored else 0
        budget.reserve(project, assignment, review)
        if errand in (Errand.FIRST, Errand.GRID):
            items.move(item, ItemState.LEASED)
        elif errand == Errand.OPINION:
            orders.take(session, item)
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
        .where(Assignment.user_id == user_id, Assignment.errand != Errand.GRID)
        .order_by(Assignment.id)
        .limit(count)
    )
    held = [(assignment, item) for assignment, item in rows]
    for assignment, _ in held:
        assignment.expires_at = time.time() + project.lease_seconds
    return held


def expire(session: Session, project: Project) -> None:
    given = {"project": project.id, "now": time.time()}
    for assignment in session.scalars(choosing.OVERDUE, given).all():
        give_back(session, project, assignment, AssignmentState.EXPIRED)


def overdue_projects(session: Session) -> Sequence[int]:
    overdue = (Assignment.state == AssignmentState.OPEN, Assignment.expires_at < time.time())
    # A project that is being unpacked has no items yet, and its books are not there either.
    whole = select(Assignment.project_id).join(Project).where(Project.last_item_id > 0)
    return session.scalars(whole.where(*overdue).distinct()).all()


def free_review_money(session: Session, project: Project, item: Item) -> None:
    holding = (Assignment.item_id == item.id, Assignment.reserved_for_review > 0)
    for assignment in session.scalars(select(Assignment).where(*holding)).all():
        budget.release_review(project, assignment)


def give_back(
    session: Session, project: Project, assignment: Assignment, state: AssignmentState
) -> None:
    """End an assignment with no answer. Its item goes out again, unless someone else has it."""
    was_open = assignment.state == AssignmentState.OPEN
    assignment.state, assignment.expires_at = state, time.time()
    budget.release(project, assignment)
    # The reviewer of a skipped test item needs what was held for them.
    if state == AssignmentState.EXPIRED:
        budget.release_review(project, assignment)
    item = session.get_one(Item, assignment.item_id)
    elsewhere = exists().where(
        Assignment.item_id == item.id, Assignment.state == AssignmentState.OPEN
    )
    if was_open and assignment.errand == Errand.OPINION:
        orders.put_back(session, project, item)
    # A pilot holds its items for as long as it is open.
    piloted = assignment.errand == Errand.PILOT and bool(session.get(Order, item.id))
    if not piloted and item.state == ItemState.LEASED and not session.scalar(select(elsewhere)):
        # A grid's items go back to where they were, since people leaf through its pages.
        before = ItemState.QUEUED if item.round_id else ItemState.FREE
        items.move(item, before if assignment.errand == Errand.GRID else ItemState.RETURNED)


def give_back_all(
    session: Session, project: Project, user_id: int, *only: ColumnElement[bool]
) -> None:
    theirs = (Assignment.project_id == project.id, Assignment.user_id == user_id, *only)
    held = select(Assignment).where(*theirs, Assignment.state == AssignmentState.OPEN)
    for assignment in session.scalars(held).all():
        give_back(session, project, assignment, AssignmentState.EXPIRED)


def why_no_work(session: Session, project: Project, person: Source) -> tuple[WorkState, str]:
    if not sources.quota_left(session, person, 1):
        return WorkState.FINISHED, plural_phrase(
            "You have reached your quota of %(num)s item.",
            "You have reached your quota of %(num)s items.",
            person.quota or 0,
        )
    if jobs.under_way(session, project, jobs.Kind.IMPORT):
        if jobs.unserved_queues(session):
            return WorkState.WAITING, phrase(
                "A file waits to be imported, but no worker is running."
            )
        return WorkState.WAITING, phrase("Items are being imported.")
    if not project.last_item_id:
        return WorkState.WAITING, phrase("This project has no items yet.")
    if not classes.scheme(session, project).classes:
        return WorkState.WAITING, phrase("This project has no classes yet.")
    more = any(items.any_in(session, project, it) for it in (ItemState.FREE, ItemState.QUEUED))
    affordable = _can_pay(project, person)
    if more and affordable:
        if targets.reached(project):
            return WorkState.FINISHED, phrase("The model has reached its target.")
        if jobs.under_way(session, project, jobs.Kind.ROUND):
            return WorkState.WAITING, phrase("The model is choosing the next items.")
        return WorkState.WAITING, phrase("The queue is empty until an engineer starts a round.")
    if rounds.open_assignments(session, project):
        return WorkState.WAITING, phrase("The last items are out with others, and may come back.")
    ordered = select(Order.item_id).where(Order.project_id == project.id).limit(1)
    if not affordable and (
        more or items.any_in(session, project, ItemState.RETURNED) or session.scalar(ordered)
    ):
        return WorkState.BUDGET, phrase("The budget is spent.")
    if items.any_in(session, project, ItemState.FLAGGED):
        return WorkState.FINISHED, phrase(
            "There is nothing left for you to label. A reviewer may send flagged items back."
        )
    return WorkState.FINISHED, phrase("There is nothing left for you to label.")
