"""Paying for the test sample: what each size buys, and keeping its cost back."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from goldloop import budget, items
from goldloop.estimates import sampling
from goldloop.stats import Estimate, wilson
from goldloop.store.states import GOLD, Chosen, ItemState
from goldloop.store.tables import Assignment, Item, Label, Project, Review
from goldloop.values import View, from_micros

SIZES = (50, 77, 100, 200, 400, 1_000, 2_500, 10_000)


class Offer(View):
    size: int
    precision: float
    """Half the width of the 95% interval."""
    cost: int | float
    """Of the answers and reviews that are still missing."""


def _cost(project: Project, size: int, labelled: int, gold: int, units: float) -> int:
    answers, reviews = max(size - labelled, 0), max(size - gold, 0)
    return round(units * (answers * project.answer_price + reviews * project.review_price))


def _standing(session: Session, project: Project) -> tuple[int, int, int, float]:
    """The test items that can be scored, those with a label, those with Gold, and their units."""
    usable = (items.scored(project), Item.state != ItemState.EXCLUDED)
    counts = (func.count(), func.count(Label.tier), func.count().filter(Label.tier.in_(GOLD)))
    size, labelled, gold = session.execute(
        select(*counts).select_from(Item).outerjoin(Label).where(*usable)
    ).one()
    return size, labelled, gold, budget.usual_units(session, project, *usable)


def offers(session: Session, project: Project, score: float | None) -> list[Offer]:
    most, labelled, gold, units = _standing(session, project)
    sizes = sorted({size for size in (*SIZES, most, project.test_goal or 0) if 0 < size <= most})
    return [
        Offer(
            size=size,
            precision=sampling.precision(size, score),
            cost=from_micros(_cost(project, size, labelled, gold, units)),
        )
        for size in sizes
    ]


def reserve(session: Session, project: Project) -> None:
    """Work out again what the test sample's goal will have cost in all."""
    project.test_money = 0
    if project.test_goal:
        most, labelled, gold, units = _standing(session, project)
        missing = _cost(project, min(project.test_goal, most), labelled, gold, units)
        project.test_money = project.spent_on_testing + missing


def release_drawn(session: Session, project: Project) -> None:
    """A test set has replaced the drawn sample, whose items will now never be reviewed."""
    held = (Assignment.project_id == project.id, Assignment.reserved_for_review > 0)
    for assignment in session.scalars(select(Assignment).join(Item).where(*held, Item.drawn)).all():
        budget.release_review(project, assignment)


def room(session: Session, project: Project, count: int) -> int:
    """Of `count` more test items, how many the goal leaves to hand out."""
    if project.test_goal is None or not count:
        return count
    begun = Item.state.not_in([ItemState.FREE, ItemState.EXCLUDED])
    taken = session.scalars(select(func.count()).where(items.scored(project), begun)).one()
    return min(count, max(project.test_goal - taken, 0))


def reviewer_disagreement(session: Session, project: Project) -> Estimate | None:
    """How often a second reviewer, blind, gave a Gold test item another answer."""
    second = (Review.project_id == project.id, Review.chosen == Chosen.SECOND)
    rows = session.execute(select(Review.found, Review.accepted).where(*second)).all()
    differed = [not any(each in accepted for each in found) for found, accepted in rows if found]
    return wilson(sum(differed), len(differed)) if differed else None
