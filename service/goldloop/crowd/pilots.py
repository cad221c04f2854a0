"""A pilot gives everyone the same items, so that the team finds out where it disagrees."""

from collections import Counter
from typing import Annotated

from pydantic import Field
from sqlalchemy import ColumnElement, and_, delete, exists, func, select, update
from sqlalchemy.orm import Session

from goldloop.errors import Conflict
from goldloop.pool import items
from goldloop.store.states import GOLD, AssignmentState, Errand, ItemState, Split, Tier
from goldloop.store.tables import Assignment, Item, Label, Order, PilotItem, Project, User
from goldloop.values import Input, View


class NewPilot(Input):
    size: Annotated[int, Field(ge=1, le=500)] = 30


class Pilot(View):
    open: bool
    size: int
    """Of all the project's pilots together."""
    answers: dict[str, int]
    """By person."""
    disagreements: int
    """Those that wait for review."""
    settled: int


def _orders(project: Project) -> ColumnElement[bool]:
    return and_(Order.project_id == project.id, Order.wanted.is_(None))


def _is_open(session: Session, project: Project) -> bool:
    return bool(session.scalar(select(exists().where(_orders(project)))))


def start(session: Session, project: Project, new: NewPilot) -> None:
    """The model's picks come first, since they spread over the pool; then items at random."""
    if _is_open(session, project):
        raise Conflict("A pilot is already open. Close it first.")
    fresh = ~exists().where(PilotItem.item_id == Item.id)
    pool = select(Item).where(items.published(project), Item.split == Split.TRAIN, fresh)
    chosen: list[Item] = []
    for state in (ItemState.QUEUED, ItemState.FREE):
        wanted = pool.where(Item.state == state).order_by(Item.rank)
        chosen += session.scalars(wanted.limit(new.size - len(chosen)))
    if not chosen:
        raise Conflict("A pilot needs unlabelled items, and this project has none.")
    for rank, item in enumerate(chosen):
        items.move(item, ItemState.LEASED)
        session.add(PilotItem(item_id=item.id, project_id=project.id))
        session.merge(
            Order(item_id=item.id, project_id=project.id, wanted=None, route=None, rank=rank)
        )


def close(session: Session, project: Project) -> None:
    """Nobody else gets its items. Those that nobody has answered go back to the pool."""
    out = exists().where(Assignment.item_id == Item.id, Assignment.state == AssignmentState.OPEN)
    ordered = Item.id.in_(select(Order.item_id).where(_orders(project)))
    unanswered = update(Item).where(ordered, Item.state == ItemState.LEASED, ~out)
    session.execute(unanswered.values(state=ItemState.FREE))
    session.execute(delete(Order).where(_orders(project)))


def view(session: Session, project: Project) -> Pilot:
    mine = PilotItem.project_id == project.id
    labelled = select(Label.tier).select_from(PilotItem).where(mine)
    tiers = Counter(session.scalars(labelled.outerjoin(Label, Label.item_id == PilotItem.item_id)))
    answers = session.execute(
        select(User.name, func.count())
        .select_from(PilotItem)
        .join(Assignment, Assignment.item_id == PilotItem.item_id)
        .join(User)
        .where(mine, Assignment.errand == Errand.PILOT)
        .where(Assignment.state == AssignmentState.ANSWERED)
        .group_by(User.name)
    )
    return Pilot(
        open=_is_open(session, project),
        size=tiers.total(),
        answers=dict(answers.all()),
        disagreements=tiers[Tier.SILVER_AMBIGUOUS],
        settled=sum(tiers[tier] for tier in GOLD),
    )
