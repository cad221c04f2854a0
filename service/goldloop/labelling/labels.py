"""An item's current label, derived from its answers."""

import random
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Row, and_, bindparam, delete, insert, select, update
from sqlalchemy.orm import Session

from goldloop.crowd import sources
from goldloop.crowd.sources import Voices
from goldloop.labelling import slots
from goldloop.labelling.slots import Slots
from goldloop.pool import items
from goldloop.scheme import classes
from goldloop.store.states import (
    GOLD,
    HUMAN,
    MACHINES,
    SILVER,
    AssignmentState,
    ItemState,
    Origin,
    Split,
    Tier,
)
from goldloop.store.tables import Answer, Assignment, Flag, Item, Label, Order, Project, Review
from goldloop.tasks import TASKS, Value

# What a source is believed to be before it has been judged.
PRIOR_ACCURACY = 0.85
MACHINE_ACCURACY = 0.7
# Added to the priority of a label that routing wants reviewed, to put it before all others.
ROUTED = 1e6
ORIGINS = list(Origin)

# The few of an answer's columns that a job reads in bulk.
SAID = select(Answer.item_id, Answer.source_id, Answer.value, Answer.slots, Answer.version)
# A label's columns, all but those that say whose it is.
Columns = dict[str, Any]

_ANSWERS = select(Answer).where(Answer.item_id.in_(bindparam("items"))).order_by(Answer.id)


def answers_by_item(session: Session, item_ids: Sequence[int]) -> dict[int, list[Answer]]:
    found: dict[int, list[Answer]] = {each: [] for each in item_ids}
    for answer in session.scalars(_ANSWERS, {"items": item_ids}):
        found[answer.item_id].append(answer)
    return found


def answers_of(session: Session, item: Item) -> list[Answer]:
    return answers_by_item(session, [item.id])[item.id]


def standing[Said: (Answer, Row[*tuple[Any, ...]])](
    answers: Iterable[Said], voices: Voices
) -> dict[int, list[Said]]:
    """By item, each source's latest answer, unless undone or set aside. Give the oldest first."""
    latest = {(each.item_id, each.source_id): each for each in answers}
    by_item = defaultdict(list)
    for each in latest.values():
        if each.value is not None and not voices[each.source_id].set_aside:
            by_item[each.item_id].append(each)
    return by_item


def _current[Said: (Answer, Row[*tuple[Any, ...]])](
    scheme: classes.Scheme, answers: Iterable[Said], voices: Voices
) -> dict[int, list[Said]]:
    """The standing answers, less those that a change of classes has overtaken."""
    by_item = standing(answers, voices)
    if not scheme.lineage.recalls:
        return by_item
    kept = {}
    for item_id, theirs in by_item.items():
        usable = [each for each in theirs if scheme.stands(each.value)]
        people = [each for each in usable if voices[each.source_id].origin in HUMAN]
        known = max((each.version for each in people), default=0)
        if votes := [
            each for each in usable if not scheme.outdated(each.value, each.version, known)
        ]:
            kept[item_id] = votes
    return kept


def is_heard(task: str, origin: str) -> bool:
    """Whether a source gives whole answers of its own: not the model, nor a rule that may not."""
    return origin != Origin.MODEL and not (origin == Origin.RULE and TASKS[task].PARTIAL)


def teaching(project: Project) -> ColumnElement[bool]:
    """The labels to learn from."""
    return Label.origin.in_([each for each in Origin if is_heard(project.task, each)])


def in_training(project: Project) -> ColumnElement[bool]:
    return and_(items.labelled(project), Label.split == Split.TRAIN, teaching(project))


def silver[Said: (Answer, Row[*tuple[Any, ...]])](
    scheme: classes.Scheme, split: str, answers: Sequence[Said], voices: Voices
) -> Columns:
    """The provisional label of an item with these standing answers, by weighted vote.

    Machines may share their mistakes, so they never outvote a person, or a certified answer.
    """
    task = TASKS[scheme.task]
    origin = min((voices[each.source_id].origin for each in answers), key=ORIGINS.index)
    certified = [each for each in answers if voices[each.source_id].origin == Origin.MODEL]
    if certified and origin in MACHINES:
        origin, answers = Origin.MODEL, certified[-1:]
    heard = [each for each in answers if is_heard(scheme.task, voices[each.source_id].origin)]
    voting = [
        each for each in heard if origin in MACHINES or voices[each.source_id].origin in HUMAN
    ]
    values = [scheme.complete(each.value) for each in voting or answers]
    trust = [_trust(voices[each.source_id], split) for each in voting or answers]
    if not voting:
        # Each rule speaks only of its own class, so they add up rather than disagree.
        said = [
            scheme.complete(each.value)
            for each in answers
            if voices[each.source_id].origin == origin
        ]
        values = [task.without_overlaps(mark for each in said for mark in task.marks(each))]
        trust = trust[:1]
    value, confidence = task.vote(values, trust, len(scheme.classes))
    set_by = [each.slots for each in voting if each.slots is not None]
    agreed = all(scheme.complete(each.value) == value for each in heard)
    agreed &= all(each == set_by[0] for each in set_by)
    tier = Tier.SILVER if agreed else Tier.SILVER_AMBIGUOUS
    return columns(split, [value], tier, confidence, origin) | {"slots": slots.vote(set_by)}


def _trust(voice: sources.Voice, split: str) -> float:
    # The model helps to judge sources, and must have no say in a test label.
    if voice.accuracy is not None and split != Split.TEST:
        return voice.accuracy
    return PRIOR_ACCURACY if voice.origin in HUMAN else MACHINE_ACCURACY


def gold(split: str, accepted: Sequence[Value], origin: Origin) -> Columns:
    tier = Tier.GOLD_VERIFIED if len(accepted) == 1 else Tier.GOLD_FREE_VARIATION
    return columns(split, accepted, tier, 1.0, origin)


def columns(
    split: str, accepted: Sequence[Value], tier: Tier, confidence: float, origin: Origin
) -> Columns:
    doubted = tier in SILVER and split != Split.TEST and origin != Origin.MODEL
    return {
        "split": split,
        "accepted": list(accepted),
        "slots": None,
        "tier": tier,
        "confidence": confidence,
        "origin": origin,
        "priority": 1 - confidence if doubted else None,
        "lot": random.random() if doubted else None,
        "updated_at": time.time(),
    }


def derive(session: Session, project: Project, item: Item, answers: Sequence[Answer]) -> None:
    """Write the provisional label for all of an item's answers. Reviewers' decisions stay."""
    label = session.get(Label, item.id) if item.state == ItemState.LABELLED else None
    # Test items are answered with no suggestion, and someone alone has nobody to check them.
    final = project.alone and item.split == Split.TEST
    settled = label and label.tier in GOLD and not (final and _is_own_word(session, label))
    if item.state == ItemState.EXCLUDED or settled:
        return
    voices = sources.voices_of(session, {each.source_id for each in answers})
    scheme = classes.scheme(session, project)
    if votes := _current(scheme, answers, voices).get(item.id):
        made = silver(scheme, item.split, votes, voices)
        if final and len(votes) == 1 and made["origin"] == Origin.PERSON:
            made |= {"tier": Tier.GOLD_VERIFIED, "confidence": 1.0}
        _write(session, project, item, label, made)
    elif label:
        remove(session, project, label)
        items.move(item, _without_label(session, [item.id])[item.id])


def _is_own_word(session: Session, label: Label) -> bool:
    """Whether a Gold label came of an answer, and not of a review or a file."""
    reviewed = select(Review.id).where(Review.item_id == label.item_id).limit(1)
    return label.origin == Origin.PERSON and session.scalar(reviewed) is None


def _without_label(session: Session, item_ids: Collection[int]) -> dict[int, ItemState]:
    """Where each of these items stands, once it has lost its label."""
    out = (Assignment.item_id.in_(item_ids), Assignment.state == AssignmentState.OPEN)
    piloted = select(Order.item_id).where(Order.item_id.in_(item_ids), Order.wanted.is_(None))
    flagged = select(Flag.item_id).where(Flag.item_id.in_(item_ids), Flag.open)
    states = dict.fromkeys(item_ids, ItemState.FREE)
    states |= dict.fromkeys(session.scalars(flagged), ItemState.FLAGGED)
    for held in (piloted, select(Assignment.item_id).where(*out)):
        states |= dict.fromkeys(session.scalars(held), ItemState.LEASED)
    session.execute(delete(Order).where(Order.item_id.in_(item_ids), Order.wanted.is_not(None)))
    return states


def derive_all(session: Session, project: Project, item_ids: Collection[int]) -> None:
    """The same for a job's chunk of items. One that is left with no answer is free again."""
    run, voices = session.connection().execute, sources.voices(session, project)
    rows = run(
        select(Item.id, Item.split, Item.state, Label.tier)
        .outerjoin(Label)
        .where(Item.id.in_(item_ids), Item.state.not_in([ItemState.EXCLUDED, ItemState.AUDITED]))
    )
    changing = [row for row in rows if row.tier not in GOLD]
    ids = [row.id for row in changing]
    scheme = classes.scheme(session, project)
    votes = _current(scheme, run(SAID.where(Answer.item_id.in_(ids)).order_by(Answer.id)), voices)
    made = [
        silver(scheme, row.split, votes[row.id], voices)
        | {"item_id": row.id, "project_id": project.id}
        for row in changing
        if row.id in votes
    ]
    run(delete(Label).where(Label.item_id.in_(ids)))
    if made:
        run(insert(Label), made)
    freed = [row.id for row in changing if row.tier and row.id not in votes]
    states = _without_label(session, freed) | dict.fromkeys(votes, ItemState.LABELLED)
    for state in set(states.values()):
        moved = Item.id.in_(item_id for item_id, each in states.items() if each == state)
        run(update(Item).where(moved).values(state=state, rank=Item.position, round_id=None))
    project.changes += len(freed) + sum(each["origin"] != Origin.MODEL for each in made)


def make_gold(
    session: Session, project: Project, item: Item, accepted: Sequence[Value], said: Slots = None
) -> None:
    made = gold(item.split, accepted, Origin.PERSON) | {"slots": said}
    _write(session, project, item, session.get(Label, item.id), made)


def remove(session: Session, project: Project, label: Label) -> None:
    session.delete(label)
    project.changes += 1


def _write(
    session: Session, project: Project, item: Item, label: Label | None, made: Columns
) -> None:
    if label is None:
        session.add(label := Label(item_id=item.id, project_id=project.id))
    for name, value in made.items():
        setattr(label, name, value)
    items.move(item, ItemState.LABELLED)
    project.changes += 1
