"""Practice for newcomers, on the items that a pilot's reviews settled. It is not paid."""

from typing import Any

from sqlalchemy import ScalarSelect, bindparam, select
from sqlalchemy.orm import Session

from goldloop.crowd import sources
from goldloop.errors import Conflict
from goldloop.pool import items
from goldloop.pool.items import ItemView
from goldloop.scheme import classes
from goldloop.store.states import GOLD, Role
from goldloop.store.tables import Item, Label, PilotItem, Project, Review, Source
from goldloop.values import View
from goldloop.words import phrase

MOST_ITEMS = 10

# What the latest review of the enclosing query's label said of it, and at which version.
_LAST = select(Review.note).where(Review.item_id == Label.item_id).order_by(Review.id.desc())
EXPLANATION: ScalarSelect[str] = _LAST.limit(1).scalar_subquery()
_SETTLED = (
    select(Label.item_id)
    .join(PilotItem, PilotItem.item_id == Label.item_id)
    .where(PilotItem.project_id == bindparam("project"), Label.tier.in_(GOLD))
    .order_by(EXPLANATION == "", Label.item_id)
    .limit(MOST_ITEMS)
)
REVIEWED_AT = _LAST.with_only_columns(Review.version).limit(1).scalar_subquery()


class Standing(View):
    item: ItemView | None
    """The next one, until all are done."""
    done: int
    total: int
    right: int
    pass_mark: float | None
    passed: bool | None


class Feedback(View):
    right: bool
    accepted: list[Any]
    explanation: str
    standing: Standing


def due(session: Session, project: Project, person: Source, role: Role) -> bool:
    """Whether any is left. Someone who started before there was any is never asked for it."""
    if person.practice is None:
        found = session.scalars(_SETTLED, {"project": project.id}) if role == Role.ANNOTATOR else ()
        person.practice = list(found)
    return len(person.practised) < len(person.practice)


def standing(session: Session, project: Project, user_id: int, role: Role) -> Standing:
    person = sources.person(session, project, user_id)
    left = due(session, project, person, role)
    wanted, done = person.practice or [], len(person.practised)
    return Standing(
        item=items.view(project, session.get_one(Item, wanted[done])) if left else None,
        done=done,
        total=len(wanted),
        right=sum(person.practised),
        pass_mark=project.pass_mark,
        passed=None if left else passed(project, person),
    )


def passed(project: Project, person: Source) -> bool:
    return sum(person.practised) >= (project.pass_mark or 0) * len(person.practised) - 1e-9


def attempt(
    session: Session, project: Project, user_id: int, role: Role, key: str, given: Any
) -> Feedback:
    """Only the first answer to each item counts. Whoever misses the pass mark is paused."""
    person, item = sources.person(session, project, user_id), items.get(session, project, key)
    due(session, project, person, role)
    reached = (person.practice or [])[: len(person.practised) + 1]
    if item.id not in reached:
        raise Conflict(phrase("This is not your next practice item. Reload the page."))
    scheme, label = classes.scheme(session, project), session.get(Label, item.id)
    value = scheme.parse(given, item.text)
    # An item that has been excluded or sent back to review since counts against nobody.
    accepted = [value]
    if label and label.tier in GOLD:
        accepted = list(map(scheme.complete, label.accepted))
        settled = (
            session.scalar(select(REVIEWED_AT).select_from(Label).where(Label.item_id == item.id))
            or 0
        )
        if value not in accepted and any(
            scheme.agrees(each, settled, value, project.version) for each in label.accepted
        ):
            accepted.append(value)
    if (place := reached.index(item.id)) == len(person.practised):
        person.practised = [*person.practised, value in accepted]
        if not due(session, project, person, role) and not passed(project, person):
            person.paused = True
    explanation = select(EXPLANATION).select_from(Label).where(Label.item_id == item.id)
    return Feedback(
        right=person.practised[place],
        accepted=list(map(scheme.render, accepted)),
        explanation=session.scalar(explanation) or "",
        standing=standing(session, project, user_id, role),
    )
