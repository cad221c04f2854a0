"""Orders for further opinions: a fixed number of each item, or where routing finds they pay."""

import time
from collections.abc import Collection, Sequence

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from goldloop.store.states import GOLD, SILVER, Errand, ItemState, Origin
from goldloop.store.tables import Answer, Assignment, Item, Label, Order, Project, Source


def routed(session: Session, project: Project) -> bool:
    if project.opinions > 1 or project.routing is not None:
        return project.opinions == 1 and bool(project.routing)
    own_price = (Source.answer_price != project.answer_price) | Source.hourly_price.is_not(None)
    people = (Source.project_id == project.id, Source.origin == Origin.PERSON)
    return session.scalar(select(Source.id).where(*people, own_price).limit(1)) is not None


def follow(
    session: Session,
    project: Project,
    assignment: Assignment,
    item: Item,
    earlier: Sequence[Answer],
) -> None:
    """A person has answered an item for the first time."""
    if assignment.errand not in (Errand.FIRST, Errand.GRID):
        project.unjudged += 1
    elif project.opinions > 1 and not _settled(session, item) and not session.get(Order, item.id):
        people = {each.source_id for each in earlier if each.assignment_id}
        if (wanted := project.opinions - 1 - len(people)) > 0:
            _add(session, project, assignment.item_id, wanted)


def _settled(session: Session, item: Item) -> bool:
    label = session.get(Label, item.id)
    return item.state == ItemState.EXCLUDED or (label is not None and label.tier in GOLD)


def _add(session: Session, project: Project, item_id: int, wanted: int) -> None:
    session.add(Order(item_id=item_id, project_id=project.id, wanted=wanted, rank=time.time()))


def take(session: Session, item: Item) -> None:
    if (order := session.get(Order, item.id)) and order.wanted:
        order.wanted -= 1
        if not order.wanted:
            session.delete(order)


def put_back(session: Session, project: Project, item: Item) -> None:
    """An opinion that was taken is not coming."""
    if order := session.get(Order, item.id):
        order.wanted = order.wanted and order.wanted + 1
    elif project.opinions > 1 and (label := session.get(Label, item.id)) and label.tier in SILVER:
        _add(session, project, item.id, 1)


def cancel(session: Session, item_ids: Collection[int]) -> None:
    session.execute(delete(Order).where(Order.item_id.in_(item_ids)))


def drop_unwanted(session: Session, project: Project) -> None:
    """Cancel what the project's settings no longer call for. A pilot's and an engineer's stay."""
    mine = delete(Order).where(Order.project_id == project.id, Order.wanted.is_not(None))
    mine = mine.where(Order.rank >= 0)
    if project.opinions == 1:
        session.execute(mine.where(Order.route.is_(None)))
    if not routed(session, project):
        session.execute(mine.where(Order.route.is_not(None)))
