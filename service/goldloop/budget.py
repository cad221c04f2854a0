"""The ledger. Every function here needs the project locked, which is what bounds the spend."""

from enum import StrEnum

from sqlalchemy.orm import Session

from goldloop.store.tables import Assignment, Charge, Item, Project, Split
from goldloop.tasks import TASKS


class Purpose(StrEnum):
    LABELLING = "labelling"
    REVIEW = "review"
    TESTING = "testing"


def available(project: Project) -> int | None:
    """What is neither spent nor held for work to come; None with no budget."""
    return None if project.budget is None else project.budget - project.spent - project.reserved


def affordable(project: Project, price: int, count: int) -> int:
    """How many of `count` things at this price the budget can take."""
    left = available(project)
    return count if left is None or price == 0 else min(count, left // price)


def units(project: Project, item: Item) -> int:
    """How many times its price an answer or a review of this item costs."""
    task = TASKS[project.task]
    return task.units(item.text) if project.price_per == task.UNIT else 1


def answers_left(project: Project, count: int = 1) -> int:
    """Of `count` answers, the most that the budget may take. 0 if not even the next in line."""
    next_in_line = affordable(project, project.answer_price * project.next_units, 1)
    return next_in_line and affordable(project, project.answer_price, count)


def reserve(project: Project, assignment: Assignment, review_price: int) -> None:
    assignment.reserved = assignment.price
    project.reserved += assignment.price
    left = available(project)
    assignment.reserved_for_review = review_price if left is None else min(review_price, left)
    project.reserved += assignment.reserved_for_review


def release(project: Project, assignment: Assignment) -> None:
    project.reserved -= assignment.reserved
    assignment.reserved = 0


def release_review(project: Project, assignment: Assignment) -> None:
    project.reserved -= assignment.reserved_for_review
    assignment.reserved_for_review = 0


def charge(
    session: Session,
    project: Project,
    item: Item,
    user_id: int,
    amount: int,
    *,
    assignment_id: int | None = None,
    review_id: int | None = None,
) -> bool:
    """Pay for an answer or a review if the budget allows it, and say whether it did."""
    if not affordable(project, amount, 1):
        return False
    work = Purpose.REVIEW if review_id else Purpose.LABELLING
    session.add(
        Charge(
            project_id=project.id,
            user_id=user_id,
            assignment_id=assignment_id,
            review_id=review_id,
            purpose=Purpose.TESTING if item.split == Split.TEST else work,
            amount=amount,
        )
    )
    project.spent += amount
    return True
