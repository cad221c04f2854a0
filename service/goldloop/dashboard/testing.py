"""Paying for the test sample: what each size buys, and keeping its cost back."""

from itertools import accumulate
from math import sqrt

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from goldloop.dashboard.scores import Point
from goldloop.errors import Conflict
from goldloop.estimates import sampling
from goldloop.labelling import budget
from goldloop.pool import items
from goldloop.stats import Estimate, wilson
from goldloop.store.states import GOLD, Chosen, ItemState, Split
from goldloop.store.tables import Assignment, Item, Label, Project, Review
from goldloop.tasks import TASKS
from goldloop.values import View, from_micros

SIZES = (50, 77, 100, 200, 400, 1_000, 2_500, 10_000)
SCALED_FROM = 30
# Someone alone labels too little for the usual share to give a score in time.
EARLY_SHARE, EARLY_ITEMS = 1 / 3, 100


class Offer(View):
    size: int
    precision: float
    """Half the width of the 95% interval."""
    cost: int | float
    """Of the answers and reviews that are still missing."""


def _in_order(project: Project) -> Select[str, str]:
    """The state and tier of each test item that can be scored. A sample is the first so many."""
    usable = (items.scored(project), Item.state != ItemState.EXCLUDED)
    return select(Item.state, Label.tier).outerjoin(Label).where(*usable).order_by(Item.position)


def _costs(session: Session, project: Project, most: int) -> list[int]:
    """What is still to pay for a sample of each size, from 0."""
    units = budget.usual_units(session, project, items.scored(project))
    prices = (
        project.answer_price * (tier is None) + project.review_price * (tier not in GOLD)
        for _, tier in session.connection().execute(_in_order(project).limit(most))
    )
    return [round(units * each) for each in accumulate(prices, initial=0)]


def _precision(project: Project, size: int, today: Point | None) -> float:
    """An item has several marks, so for F1 today's interval says more than the binomial one."""
    if today and today.n >= SCALED_FROM and not TASKS[project.task].EXACT:
        return (today.high - today.low) / 2 * sqrt(today.n / size)
    return sampling.precision(size, today.score if today else None)


def offers(session: Session, project: Project, today: Point | None) -> list[Offer]:
    costs = _costs(session, project, max(*SIZES, project.test_goal or 0))
    most = len(costs) - 1
    sizes = sorted({size for size in (*SIZES, most, project.test_goal or 0) if 0 < size <= most})
    return [
        Offer(size=size, precision=_precision(project, size, today), cost=from_micros(costs[size]))
        for size in sizes
    ]


def reserve(session: Session, project: Project) -> None:
    """Work out again what the test sample's goal will have cost in all."""
    project.test_money = 0
    if project.test_goal:
        held = select(func.sum(Assignment.reserved_for_review)).filter_by(project_id=project.id)
        missing = _costs(session, project, project.test_goal)[-1] - int(session.scalar(held) or 0)
        project.test_money = project.spent_on_testing + missing


def require_affordable(project: Project) -> None:
    if not budget.affordable(project, cost := budget.kept_for_test(project), 1, testing=True):
        raise Conflict(
            f"That test sample would cost {from_micros(cost):,}, more than the budget has left."
        )


def release_drawn(session: Session, project: Project) -> None:
    """A test set has replaced the drawn sample, whose items will now never be reviewed."""
    held = (Assignment.project_id == project.id, Assignment.reserved_for_review > 0)
    for assignment in session.scalars(select(Assignment).join(Item).where(*held, Item.drawn)).all():
        budget.release_review(project, assignment)


def share(session: Session, project: Project) -> float:
    """Of the work that goes out now, the part that is test items."""
    if not (project.alone and project.test_share) or project.test_supplied:
        return project.test_share
    done = select(Item.id).filter_by(
        project_id=project.id, state=ItemState.LABELLED, split=Split.TEST
    )
    enough = session.scalar(done.offset(EARLY_ITEMS - 1).limit(1)) is not None
    return project.test_share if enough else max(project.test_share, EARLY_SHARE)


def room(session: Session, project: Project, count: int) -> int:
    """Of `count` more test items, how many the goal leaves to hand out."""
    if project.test_goal is None or not count:
        return count
    sample = _in_order(project).limit(project.test_goal).subquery()
    return min(
        count, session.scalars(select(func.count()).where(sample.c.state == ItemState.FREE)).one()
    )


def reviewer_disagreement(session: Session, project: Project) -> Estimate | None:
    """How often a second reviewer, blind, gave a Gold test item another answer."""
    second = (Review.project_id == project.id, Review.chosen == Chosen.SECOND)
    rows = session.execute(select(Review.found, Review.accepted).where(*second)).all()
    differed = [not any(each in accepted for each in found) for found, accepted in rows if found]
    return wilson(sum(differed), len(differed)) if differed else None
