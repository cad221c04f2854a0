"""Items that an annotator could not label: skips, flags, and the reviewer's replies."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from goldloop.errors import Conflict
from goldloop.labelling import assignments
from goldloop.pool import items
from goldloop.pool.items import ItemView
from goldloop.scheme import classes
from goldloop.store.states import GOLD, AssignmentState, ItemState, Role, Split
from goldloop.store.tables import Assignment, Flag, Item, Label, Member, Project, User
from goldloop.values import Input, Note, View
from goldloop.words import phrase, plural_phrase

# An item that this many people skip goes to review. So does one that a lone annotator skips.
SKIP_LIMIT = 2
# How the note starts on what an engineer sends to review.
# How the note of an engineer's flag starts: see `moves.review`.
SENT = "Sent to review"


class NewFlag(Input):
    note: Note = ""


class Reply(View):
    id: int
    item: ItemView
    note: str
    reply: str
    reviewer: str


def skip(session: Session, project: Project, assignment_id: int) -> None:
    assignment, item = assignments.get(session, assignment_id)
    if assignment.state == AssignmentState.SKIPPED:
        return
    if assignment.state == AssignmentState.ANSWERED:
        raise Conflict(phrase("This assignment has an answer. Undo it before skipping."))
    assignments.give_back(session, project, assignment, AssignmentState.SKIPPED)
    skips = session.scalars(
        select(func.count(Assignment.user_id.distinct())).where(
            Assignment.item_id == item.id, Assignment.state == AssignmentState.SKIPPED
        )
    ).one()
    others = select(Member.user_id).where(
        Member.project_id == project.id,
        Member.role == Role.ANNOTATOR,
        Member.user_id != assignment.user_id,
    )
    alone = session.scalar(others.limit(1)) is None
    # The score waits for a test item, and someone who might take it may never come.
    urgent = alone or item.split == Split.TEST
    if item.state == ItemState.RETURNED and (skips >= SKIP_LIMIT or urgent):
        note = plural_phrase("Skipped by %(num)s person.", "Skipped by %(num)s people.", skips)
        raise_flag(session, project, item, None, note)


def flag(session: Session, project: Project, assignment_id: int, new: NewFlag) -> None:
    """Send an item to review with a note. An answer already given stays."""
    assignment, item = assignments.get(session, assignment_id)
    if assignment.state != AssignmentState.ANSWERED:
        assignments.give_back(session, project, assignment, AssignmentState.SKIPPED)
    repeat = select(Flag.id).where(
        Flag.item_id == item.id,
        Flag.open,
        Flag.user_id == assignment.user_id,
        Flag.note == new.note,
    )
    if session.scalar(repeat) is None:
        raise_flag(session, project, item, assignment.user_id, new.note)
    elif item.state == ItemState.RETURNED:
        items.move(item, ItemState.FLAGGED)


def raise_flag(
    session: Session, project: Project, item: Item, user_id: int | None, note: str
) -> None:
    session.add(Flag(project_id=project.id, item_id=item.id, user_id=user_id, note=note))
    if item.state == ItemState.RETURNED:
        items.move(item, ItemState.FLAGGED)


def told_the_answer(session: Session, assignment: Assignment, item: Item) -> bool:
    """Whether the reply to a flag of theirs has given the item's Gold label away."""
    if item.state != ItemState.LABELLED:
        return False
    theirs = (Flag.item_id == item.id, Flag.user_id == assignment.user_id, ~Flag.open)
    settled = select(Flag.id).join(Label, Label.item_id == Flag.item_id).where(Label.tier.in_(GOLD))
    return session.scalar(settled.where(*theirs).limit(1)) is not None


def withdraw_skips(session: Session, item: Item) -> None:
    """Someone who skipped the item has answered it after all."""
    skips = (Flag.user_id.is_(None), Flag.version.is_(None), Flag.open)
    session.execute(delete(Flag).where(Flag.item_id == item.id, *skips))


def close(session: Session, item: Item, reviewer_id: int, reply: str) -> None:
    session.execute(
        update(Flag)
        .where(Flag.item_id == item.id, Flag.open)
        .values(open=False, reply=reply, replier_id=reviewer_id, replied_at=time.time())
    )


def settle(
    session: Session,
    project: Project,
    item: Item,
    reviewer_id: int,
    accepted: Sequence[Any],
    reply: str,
) -> None:
    """Close an item's flags with a review's outcome, which is a reply in itself."""
    scheme = classes.scheme(session, project)
    names = " or ".join(scheme.describe(value, item.text) for value in accepted)
    outcome = phrase("Settled as %(answer)s.", answer=names)
    if not accepted:
        outcome = phrase("Set aside: it cannot be labelled.")
    close(session, item, reviewer_id, f"{reply}\n{outcome}".strip())


def send_back(session: Session, project: Project, item: Item, reviewer_id: int, reply: str) -> None:
    """Answer an item's flags with no label. Anyone may then be handed it, who skipped it or not."""
    close(session, item, reviewer_id, reply)
    if item.state == ItemState.FLAGGED:
        items.move(item, ItemState.RETURNED)
        assignments.free_review_money(session, project, item)
        session.execute(
            update(Assignment)
            .where(Assignment.item_id == item.id, Assignment.state == AssignmentState.SKIPPED)
            .values(state=AssignmentState.EXPIRED)
        )


def unread_replies(session: Session, project: Project, user_id: int) -> list[Reply]:
    rows = session.execute(
        select(Flag, Item, User.name)
        .join(Item)
        .join(User, User.id == Flag.replier_id)
        .where(Flag.project_id == project.id, Flag.user_id == user_id, ~Flag.read)
        .order_by(Flag.id)
    )
    return [
        Reply(
            id=each.id,
            item=items.view(project, item),
            note=each.note,
            reply=each.reply,
            reviewer=name,
        )
        for each, item, name in rows
    ]


def mark_read(session: Session, project: Project, user_id: int, flag_id: int) -> None:
    mine = (Flag.project_id == project.id, Flag.user_id == user_id, Flag.id == flag_id, ~Flag.open)
    session.execute(update(Flag).where(*mine).values(read=True))
