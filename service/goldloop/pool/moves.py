"""An engineer moves items within the loop: to the queue, to review, out of play and back."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from sqlalchemy import delete, func, insert, select
from sqlalchemy.orm import Session

from goldloop.crowd import certifications
from goldloop.labelling import assignments, budget, flags, labels, orders
from goldloop.pool import items
from goldloop.projects import MAX_BATCH
from goldloop.scheme import recalls
from goldloop.store.states import GOLD, AssignmentState, ItemState, Split
from goldloop.store.tables import (
    Assignment,
    AuditItem,
    Exclusion,
    Flag,
    Item,
    Label,
    Order,
    Project,
)
from goldloop.words import phrase

# What is queued by hand has a negative rank, which puts it before what the model chose.
FIRST_RANK = -1e12
KEPT = ("accepted", "slots", "tier", "confidence", "origin")
IN_AUDIT = "in an audit that is under way"
WHY_NOT_QUEUED: dict[str, str] = {
    ItemState.LEASED: "out with an annotator",
    ItemState.RETURNED: "already queued",
    ItemState.FLAGGED: "waiting for review",
    ItemState.AUDITED: IN_AUDIT,
    ItemState.EXCLUDED: "excluded",
}

Rows = Sequence[tuple[Item, Label | None]]


@dataclass(frozen=True)
class Move:
    session: Session
    project: Project
    user_id: int
    note: str
    skipped: Counter[str] = field(default_factory=Counter)

    def without(self, rows: Rows, reason: str, unfit: Callable[[Item], object]) -> Rows:
        kept = [row for row in rows if not unfit(row[0])]
        self.skipped[reason] += len(rows) - len(kept)
        return kept

    def outside_audit(self, rows: Rows) -> Rows:
        """An audit's draw is random and blind, and must stay so."""
        if not (audit := certifications.current(self.session, self.project)):
            return rows
        drawn = select(AuditItem.item_id).where(AuditItem.certification_id == audit.id)
        audited = set(self.session.scalars(drawn.where(AuditItem.item_id.in_(_ids(rows)))))
        return self.without(rows, IN_AUDIT, lambda item: item.id in audited)


def _ids(rows: Rows) -> list[int]:
    return [item.id for item, _ in rows]


def _by_hand(item: Item) -> bool:
    return item.state in (ItemState.QUEUED, ItemState.RETURNED) and item.rank < 0


def _place(item: Item, state: ItemState) -> None:
    items.move(item, state)
    item.round_id = item.suggestions = item.route = None


def queue(move: Move, rows: Rows) -> Counter[str]:
    """An item that has a Silver label gets one more opinion."""
    session, project = move.session, move.project
    rows = move.without(rows, "in Test, which keeps its order", lambda it: it.split == Split.TEST)
    rows = move.outside_audit(rows)
    for state, reason in WHY_NOT_QUEUED.items():
        rows = move.without(rows, reason, {it for it, _ in rows if it.state == state}.__contains__)
    gold = {item for item, label in rows if label and label.tier in GOLD}
    rows = move.without(rows, "already Gold", gold.__contains__)
    ordered = set(session.scalars(select(Order.item_id).where(Order.item_id.in_(_ids(rows)))))
    rows = move.without(rows, "already queued", lambda it: it.id in ordered or _by_hand(it))

    pool = (Item.project_id == project.id, Item.state.in_([ItemState.QUEUED, ItemState.RETURNED]))
    waiting = [
        session.execute(select(func.count(), func.max(rank)).where(*where, rank < 0)).one()
        for rank, where in (
            (Item.rank, (*pool, Item.split.in_(list(Split)))),
            (Order.rank, (Order.project_id == project.id,)),
        )
    ]
    ahead, last = sum(n for n, _ in waiting), max(rank or FIRST_RANK for _, rank in waiting)
    for reason, most in (
        (f"beyond the {MAX_BATCH:,} that can be queued by hand", MAX_BATCH),
        ("beyond what the budget can pay for", budget.answers_left(project, MAX_BATCH)),
    ):
        beyond = {item for item, _ in rows[max(most - ahead, 0) :]}
        rows = move.without(rows, reason, beyond.__contains__)
    for place, (item, label) in enumerate(rows, 1):
        if label:
            session.add(Order(item_id=item.id, project_id=project.id, wanted=1, rank=last + place))
        else:
            # The queue holds only the pool, and what is returned goes out as soon.
            _place(item, ItemState.QUEUED if item.split == Split.TRAIN else ItemState.RETURNED)
            item.rank = last + place
    return move.skipped


def unqueue(move: Move, rows: Rows) -> Counter[str]:
    by_hand = delete(Order).where(Order.item_id.in_(_ids(rows)), Order.rank < 0)
    ordered = set(move.session.scalars(by_hand.returning(Order.item_id)))
    for item, _ in rows:
        if item.state == ItemState.QUEUED or _by_hand(item):
            _place(item, ItemState.FREE)
        elif item.id not in ordered:
            move.skipped["not queued"] += 1
    return move.skipped


def review(move: Move, rows: Rows) -> Counter[str]:
    """A label stays as it is until the reviewer decides."""
    rows = move.without(rows, "excluded", lambda item: item.state == ItemState.EXCLUDED)
    rows = move.outside_audit(rows)
    note = (
        phrase("Sent to review: %(note)s", note=move.note)
        if move.note
        else phrase("Sent to review.")
    )
    same = select(Flag.item_id).where(Flag.item_id.in_(_ids(rows)), Flag.open, Flag.note == note)
    sent = set(move.session.scalars(same))
    rows = move.without(rows, "already waiting for review", lambda item: item.id in sent)
    # Read from the start, or the sender would be shown a reply for each item.
    common = {"project_id": move.project.id, "user_id": move.user_id, "note": note, "read": True}
    if rows:
        move.session.execute(insert(Flag), [common | {"item_id": it} for it in _ids(rows)])
    for item, _ in rows:
        if item.state in (ItemState.FREE, ItemState.QUEUED, ItemState.RETURNED):
            _place(item, ItemState.FLAGGED)
    return move.skipped


def exclude(move: Move, rows: Rows) -> Counter[str]:
    """It is no review: it costs nothing, and says nothing of whoever answered."""
    session, project = move.session, move.project
    rows = move.without(rows, "already excluded", lambda item: item.state == ItemState.EXCLUDED)
    rows = move.outside_audit(rows)
    ids = _ids(rows)
    for each in session.scalars(select(Assignment).where(Assignment.item_id.in_(ids))).all():
        if each.state == AssignmentState.OPEN:
            assignments.give_back(session, project, each, AssignmentState.EXPIRED)
        budget.release_review(project, each)
    orders.cancel(session, ids)
    flagged = set(session.scalars(select(Flag.item_id).where(Flag.item_id.in_(ids), Flag.open)))
    _record(move, rows, restored=False)
    for item, label in rows:
        _place(item, ItemState.EXCLUDED)
        if label:
            labels.remove(session, project, label)
        if item.id in flagged:
            flags.close(session, item, move.user_id, f"{move.note}\nExcluded.".strip())
    return move.skipped


def restore(move: Move, rows: Rows) -> Counter[str]:
    session, project = move.session, move.project
    rows = move.without(rows, "not excluded", lambda item: item.state != ItemState.EXCLUDED)
    rows = move.without(rows, "erased", lambda item: item.erased_at)
    past = select(Exclusion.item_id, Exclusion.gold).where(Exclusion.item_id.in_(_ids(rows)))
    kept = dict(session.execute(past.order_by(Exclusion.id)).all())
    _record(move, rows, restored=True)
    for item, _ in rows:
        if gold := kept.get(item.id):
            session.add(Label(item_id=item.id, project_id=project.id, split=item.split, **gold))
            _place(item, ItemState.LABELLED)
            project.changes += 1
        else:
            _place(item, ItemState.FREE)
    session.flush()
    labels.derive_all(session, project, _ids(rows))
    recalls.catch_up(session, project, _ids(rows))
    return move.skipped


def _record(move: Move, rows: Rows, *, restored: bool) -> None:
    common = {"user_id": move.user_id, "note": move.note, "restored": restored}
    made = [
        common
        | {"item_id": item.id, "created_at": time.time()}
        | {"gold": {n: getattr(it, n) for n in KEPT} if it and it.tier in GOLD else None}
        for item, it in rows
    ]
    if made:
        move.session.connection().execute(insert(Exclusion), made)


# Each returns how many items it left alone, by the reason.
MOVES = {each.__name__: each for each in (queue, unqueue, review, exclude, restore)}
