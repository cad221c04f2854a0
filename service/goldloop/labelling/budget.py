"""The ledger. Every function here needs the project locked, which is what bounds the spend."""

import time
from enum import StrEnum
from statistics import fmean

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from goldloop.store.states import Split
from goldloop.store.tables import Assignment, Charge, Item, Project, Source
from goldloop.tasks import TASKS
from goldloop.values import HOUR

MEASURED_ITEMS = 100
# Time on one item counts as active for so long, and for a second more for so many characters.
ACTIVE_SECONDS = 120
READ_PER_SECOND = 10


class Purpose(StrEnum):
    LABELLING = "labelling"
    REVIEW = "review"
    TESTING = "testing"


def priced(project: Project) -> bool:
    """Someone alone with no budget sees no prices, so must not run up a bill for a later one."""
    return not project.alone or project.budget is not None


def spending(project: Project) -> dict[Purpose, int]:
    others = {Purpose.REVIEW: project.spent_on_review, Purpose.TESTING: project.spent_on_testing}
    return {Purpose.LABELLING: project.spent - sum(others.values())} | others


def kept_for_test(project: Project) -> int:
    return max(project.test_money - project.spent_on_testing, 0)


def available(project: Project, *, testing: bool = False) -> int | None:
    """What is neither spent nor held for work to come; None with no budget."""
    if project.budget is None:
        return None
    left = project.budget - project.spent - project.reserved
    return left if testing else max(left - kept_for_test(project) - project.audit_money, 0)


def affordable(project: Project, price: int, count: int, *, testing: bool = False) -> int:
    """How many of `count` things at this price the budget can take."""
    left = available(project, testing=testing)
    return count if left is None or price == 0 else min(count, left // price)


def usual_units(
    session: Session, project: Project, *among: ColumnElement[bool], most: int = MEASURED_ITEMS
) -> float:
    """The mean of `units` over a few of some items."""
    if project.price_per == "item":
        return 1.0
    some = session.scalars(select(Item).where(*among).limit(most)).all()
    return fmean([units(project, each) for each in some] or [1])


def units(project: Project, item: Item) -> int:
    """How many times its price an answer or a review of this item costs."""
    task = TASKS[project.task]
    return task.units(item.text) if project.price_per == task.UNIT else 1


def answers_left(project: Project, count: int = 1) -> int:
    """Of `count` answers like the next in line, how many the budget can take."""
    return affordable(project, project.next_price, count)


def answer_price(project: Project, person: Source, item: Item | None = None) -> int:
    """What to hold for an answer. With no item, the least that it can be."""
    if not priced(project):
        return 0
    if person.hourly_price is not None:
        seconds = ACTIVE_SECONDS + (len(item.text) // READ_PER_SECOND if item else 0)
        return person.hourly_price * seconds // HOUR
    price = project.answer_price if person.answer_price is None else person.answer_price
    return price * (units(project, item) if item else 1)


def review_price(project: Project, person: Source, item: Item) -> int:
    price = project.review_price if person.review_price is None else person.review_price
    return price * units(project, item) if priced(project) else 0


def pay_answer(
    session: Session,
    project: Project,
    person: Source,
    assignment: Assignment,
    item: Item,
    milliseconds: int | None,
) -> None:
    """By the hour, the time that the browser reports counts as far as the server's clock allows."""
    row = Charge(user_id=assignment.user_id, assignment_id=assignment.id, amount=assignment.price)
    longest = ACTIVE_SECONDS + len(item.text) // READ_PER_SECOND
    project.milliseconds += min(milliseconds or 0, 1000 * longest)
    if assignment.hourly_price is not None:
        start = max(person.paid_until, assignment.created_at)
        seconds = max(min(time.time() - start, longest), 0)
        seconds = seconds if milliseconds is None else min(seconds, milliseconds / 1000)
        person.paid_until, row.milliseconds = start + seconds, round(1000 * seconds)
        row.amount = int(assignment.hourly_price * seconds / HOUR)
    charge(session, project, item, row)


def reserve(project: Project, assignment: Assignment, review_price: int) -> None:
    assignment.reserved = assignment.price
    project.reserved += assignment.price
    left = available(project, testing=True)
    assignment.reserved_for_review = review_price if left is None else min(review_price, left)
    _hold_for_review(project, assignment.reserved_for_review)


def _hold_for_review(project: Project, amount: int) -> None:
    project.reserved += amount
    # The test sample's goal need not keep it back as well.
    project.test_money -= amount * bool(project.test_goal)


def release(project: Project, assignment: Assignment) -> None:
    project.reserved -= assignment.reserved
    assignment.reserved = 0


def release_review(project: Project, assignment: Assignment) -> None:
    _hold_for_review(project, -assignment.reserved_for_review)
    assignment.reserved_for_review = 0


def charge(
    session: Session, project: Project, item: Item, row: Charge, *, audited: bool = False
) -> bool:
    """Pay for an answer or a review if the budget allows it, and say whether it did."""
    # An answer was promised its pay before anything was kept back.
    kept = item.split == Split.TEST or audited or not row.review_id
    if not affordable(project, row.amount, 1, testing=kept):
        return False
    work = Purpose.REVIEW if row.review_id else Purpose.LABELLING
    row.project_id, row.purpose = project.id, Purpose.TESTING if item.split == Split.TEST else work
    session.add(row)
    project.spent += row.amount
    project.spent_on_review += row.amount * (row.purpose == Purpose.REVIEW)
    project.spent_on_testing += row.amount * (row.purpose == Purpose.TESTING)
    return True
