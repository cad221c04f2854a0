"""Bringing labels in line with a change of classes: rewriting them, or sending them to review."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Row,
    Select,
    Text,
    bindparam,
    cast,
    delete,
    func,
    insert,
    or_,
    select,
    true,
    update,
)
from sqlalchemy.orm import Session

from goldloop.chunks import chunked
from goldloop.crowd import sources
from goldloop.labelling import labels, orders
from goldloop.pool import items
from goldloop.scheme import classes
from goldloop.scheme.classes import Scheme
from goldloop.scheme.lineage import UNMARKED, Recall
from goldloop.store.states import GOLD, ItemState, Split, Tier
from goldloop.store.tables import Answer, Flag, Item, Label, Project, Review, Revision
from goldloop.tasks import TASKS, Value
from goldloop.words import phrase

CHUNK = 1_000
# With more classes than this, reading every label is quicker than searching for each.
MOST_SEARCHED = 20
# A label that waits is still learned from, as one that is as likely wrong as right.
WAITING_CONFIDENCE = 0.5
# The flags of items that a change sent back, and that no reviewer has dealt with.
WAITING = Flag.open & Flag.version.is_not(None)

Found = Row[*tuple[Any, ...]]
# By item, what it was labelled, and its text.
Due = dict[int, tuple[list[Value], str]]


def mentioning(class_ids: Collection[int]) -> ColumnElement[bool]:
    """Every label that names one of these classes, and some that only have the same digits."""
    if len(class_ids) > MOST_SEARCHED:
        return true()
    text = cast(Label.accepted, Text)
    return or_(*(text.contains("[]" if each == UNMARKED else str(each)) for each in class_ids))


def recall_of(revision: Revision) -> Recall:
    return Recall(revision.version, frozenset(revision.recalled or ()), revision.reason)


def covered(scheme: Scheme, recall: Recall, accepted: Iterable[Value]) -> bool:
    return any(recall.covers(scheme.named(value)) for value in accepted)


def _found(project: Project) -> Select[*tuple[Any, ...]]:
    columns = (Label.item_id, Label.split, Label.tier, Label.accepted, Label.guess, Item.text)
    return select(*columns).join(Item).where(Label.project_id == project.id)


def follow_in_test(session: Session, project: Project, revision: Revision) -> None:
    """Test is not left to the job: no score may rest on Gold that a change has put in doubt."""
    if revision.recalled:
        sample = _found(project).where(items.published(project), Item.split == Split.TEST)
        sample = sample.where(mentioning(revision.recalled)).order_by(Item.position)
        for rows in chunked(session.execute(sample).all(), CHUNK):
            _recall(session, project, revision, rows)


def unfinished(session: Session, project: Project) -> Revision | None:
    mine = (Revision.project_id == project.id, Revision.reached.is_not(None))
    return session.scalar(select(Revision).where(*mine).order_by(Revision.version).limit(1))


def step(session: Session, project: Project, revision: Revision) -> None:
    """Deal with the next chunk. How far it has come is kept in the same transaction."""
    rest = _found(project).where(Label.item_id > revision.reached).order_by(Label.item_id)
    rows = session.execute(rest.limit(CHUNK)).all()
    if revision.recalled:
        _recall(session, project, revision, [row for row in rows if row.split != Split.TEST])
    else:
        _merge(session, project, rows)
    revision.reached = rows[-1].item_id if len(rows) == CHUNK else None


def _merge(session: Session, project: Project, rows: Sequence[Found]) -> None:
    scheme, changed = classes.scheme(session, project), []
    for row in rows:
        values = [*row.accepted, *([] if row.guess is None else [row.guess])]
        if any(scheme.lineage.heirs.keys() & scheme.named(value) for value in values):
            accepted = scheme.distinct(row.accepted)
            tier = Tier.GOLD_VERIFIED if row.tier in GOLD and len(accepted) == 1 else row.tier
            guess = None if row.guess is None else scheme.complete(row.guess)
            changed.append({"key": row.item_id, "accepted": accepted, "tier": tier, "guess": guess})
    if changed:
        session.connection().execute(
            update(Label).where(Label.item_id == bindparam("key")), changed
        )
    project.changes += len(changed)
    # Answers that disagreed may now agree.
    disputed = {row.item_id for row in rows if row.tier == Tier.SILVER_AMBIGUOUS}
    theirs = session.execute(labels.SAID.where(Answer.item_id.in_(disputed)))
    heirs = scheme.lineage.heirs.keys()
    merged = {
        each.item_id
        for each in theirs
        if each.value is not None and heirs & scheme.named(each.value)
    }
    if again := merged - _waiting(session, merged):
        labels.derive_all(session, project, again)


def _waiting(session: Session, item_ids: Collection[int]) -> set[int]:
    return set(session.scalars(select(Flag.item_id).where(Flag.item_id.in_(item_ids), WAITING)))


def _versions(session: Session, item_ids: Collection[int]) -> dict[int, int]:
    """A label is as new as its last review, or else its first answer."""
    versions: dict[int, int] = {}
    for table, version in ((Answer, func.min(Answer.version)), (Review, func.max(Review.version))):
        said = select(table.item_id, version).where(table.item_id.in_(item_ids))
        versions.update(session.execute(said.group_by(table.item_id)).all())
    return versions


def _recall(session: Session, project: Project, revision: Revision, rows: Sequence[Found]) -> None:
    scheme = classes.scheme(session, project)
    recall = recall_of(revision)
    due = {row.item_id: row for row in rows if covered(scheme, recall, row.accepted)}
    # People have gone on working.
    versions = _versions(session, due.keys())
    old = {
        item_id: (row.accepted, row.text)
        for item_id, row in due.items()
        if versions.get(item_id, 0) < recall.version
    }
    revision.sent_back += _send_back(session, project, recall, old)


def _send_back(session: Session, project: Project, recall: Recall, due: Due) -> int:
    """A label that cannot stand is removed."""
    if not due:
        return 0
    scheme, run = classes.scheme(session, project), session.connection().execute
    void = {key for key, (values, _) in due.items() if not all(map(scheme.stands, values))}
    run(delete(Label).where(Label.item_id.in_(void)))
    run(update(Item).where(Item.id.in_(void)).values(state=ItemState.FLAGGED, rank=Item.position))
    if kept := [{"key": key, "accepted": due[key][0][:1]} for key in due if key not in void]:
        doubted = update(Label).where(Label.item_id == bindparam("key"))
        doubted = doubted.values(tier=Tier.SILVER_AMBIGUOUS, confidence=WAITING_CONFIDENCE)
        run(doubted.values(priority=None, lot=None, guess=None, updated_at=time.time()), kept)
    orders.cancel(session, due.keys())
    project.changes += len(due)

    def note(values: list[Value], text: str) -> str:
        was = (TASKS[project.task].describe(scheme.as_given(each), text) for each in values)
        return phrase(
            "%(our_reason)s It was labelled: %(answer)s",
            our_reason=recall.reason,
            answer=" or ".join(was)[:500],
        )

    told = select(Flag.item_id).where(Flag.item_id.in_(due), Flag.version == recall.version)
    already = set(session.scalars(told.where(Flag.open)))
    flags = [{"item_id": key, "note": note(*due[key])} for key in due if key not in already]
    if flags:
        run(insert(Flag).values(project_id=project.id, version=recall.version), flags)
    return len(flags)


def catch_late(session: Session, project: Project, item: Item, answer: Answer) -> None:
    """An answer that was given under earlier classes goes where the others like it went."""
    scheme = classes.scheme(session, project)
    version = answer.version if scheme.stands(answer.value) else 0
    recall = scheme.lineage.recall_of(scheme.named(answer.value), version)
    if recall is None or item.state == ItemState.EXCLUDED:
        return
    label = session.get(Label, item.id)
    # Otherwise a review or a better informed answer has settled it.
    if label is None or (label.tier not in GOLD and covered(scheme, recall, label.accepted)):
        session.flush()
        was = label.accepted if label else [answer.value]
        sent = _send_back(session, project, recall, {item.id: (was, item.text)})
        session.get_one(Revision, (project.id, recall.version)).sent_back += sent


def catch_up(session: Session, project: Project, item_ids: Collection[int]) -> None:
    """Labels that come back into play meet the changes of classes that they have missed."""
    scheme = classes.scheme(session, project)
    if scheme.lineage.recalls:
        for recall, due in _missed(session, project, scheme, item_ids).items():
            sent = _send_back(session, project, recall, due)
            session.get_one(Revision, (project.id, recall.version)).sent_back += sent
    if scheme.lineage.heirs:
        theirs = _found(project).where(Label.item_id.in_(item_ids))
        _merge(session, project, session.execute(theirs).all())


def _missed(
    session: Session, project: Project, scheme: Scheme, item_ids: Collection[int]
) -> dict[Recall, Due]:
    answers = session.execute(labels.SAID.where(Answer.item_id.in_(item_ids)).order_by(Answer.id))
    said = labels.standing(answers, sources.voices(session, project))
    versions, missed = _versions(session, item_ids), defaultdict[Recall, Due](dict)
    both = select(Item.id, Item.text, Label.accepted, Label.tier).outerjoin(Label)
    at_rest = Item.state.in_([ItemState.FREE, ItemState.LABELLED])
    for key, text, accepted, tier in session.execute(both.where(Item.id.in_(item_ids), at_rest)):
        grounds = [(each.value, each.version) for each in said[key]]
        if tier in GOLD:
            grounds = [(value, versions.get(key, 0)) for value in accepted]
        for value, version in grounds:
            recall = scheme.lineage.recall_of(scheme.named(value), version * scheme.stands(value))
            # Otherwise other answers have outvoted it.
            if recall and (
                accepted is None
                or covered(scheme, recall, accepted)
                or (scheme.stands(value) and scheme.complete(value) in accepted)
            ):
                missed[recall][key] = (accepted or [value], text)
                break
    return missed


def draft(session: Session, scheme: Scheme, item_id: int) -> Value | None:
    """For an item that lost its label with a class, the marks that its reviewer starts from."""
    if TASKS[scheme.task].EXACT:
        return None
    reviewed = select(Review.accepted).where(Review.item_id == item_id).order_by(Review.id.desc())
    answered = select(Answer.value).where(Answer.item_id == item_id).order_by(Answer.id.desc())
    return (session.scalar(reviewed.limit(1)) or [session.scalar(answered.limit(1))])[0]
