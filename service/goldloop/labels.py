"""An item's current label, derived from its answers."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import Row, bindparam, select
from sqlalchemy.orm import Session

from goldloop import classes, items
from goldloop.store.tables import (
    GOLD,
    Answer,
    Item,
    ItemState,
    Label,
    Project,
    Reliability,
    Split,
    Tier,
)
from goldloop.tasks import TASKS, Value

# What a source is believed to be before any review, and how many reviews that belief is worth.
PRIOR_ACCURACY = 0.85
PRIOR_REVIEWS = 20
# Reviews seek out errors, so a low score must not turn someone's answers into counter-evidence.
ACCURACY_RANGE = (0.55, 0.99)


# An answer, or the few of its columns that a job reads in bulk.
Said = TypeVar("Said", Answer, Row[*tuple[Any, ...]])
SAID = select(Answer.item_id, Answer.user_id, Answer.import_id, Answer.value)


@dataclass(frozen=True)
class Silver:
    value: Value
    confidence: float
    tier: Tier


def accuracy(right: int, checked: int) -> float:
    estimate = (right + PRIOR_ACCURACY * PRIOR_REVIEWS) / (checked + PRIOR_REVIEWS)
    return min(max(estimate, ACCURACY_RANGE[0]), ACCURACY_RANGE[1])


def standing(answers: Iterable[Said]) -> dict[int, list[Said]]:
    """By item, each source's latest answer unless it was withdrawn. Give them oldest first."""
    latest = {(each.item_id, each.user_id, each.import_id): each for each in answers}
    by_item = defaultdict(list)
    for each in latest.values():
        if each.value is not None:
            by_item[each.item_id].append(each)
    return by_item


def weigh(
    scheme: classes.Scheme, answers: Sequence[Said], accuracies: Mapping[int | None, float]
) -> Silver:
    values = [each.value for each in answers]
    trust = [accuracies.get(each.user_id, PRIOR_ACCURACY) for each in answers]
    value, confidence = TASKS[scheme.task].vote(values, trust, len(scheme.classes))
    agreed = all(each == value for each in values)
    return Silver(value, confidence, Tier.SILVER if agreed else Tier.SILVER_AMBIGUOUS)


_ANSWERS = select(Answer).where(Answer.item_id == bindparam("item")).order_by(Answer.id)
_RELIABILITY = select(Reliability.user_id, Reliability.right, Reliability.checked).where(
    Reliability.project_id == bindparam("project")
)


def answers_of(session: Session, item: Item) -> list[Answer]:
    return list(session.scalars(_ANSWERS, {"item": item.id}))


def accuracies(session: Session, project: Project) -> dict[int | None, float]:
    rows = session.connection().execute(_RELIABILITY, {"project": project.id})
    return {user_id: accuracy(right, checked) for user_id, right, checked in rows}


def derive(session: Session, project: Project, item: Item, answers: Sequence[Answer]) -> None:
    """Write the provisional label for all of an item's answers. Reviewers' decisions stay."""
    label = session.get(Label, item.id) if item.state == ItemState.LABELLED else None
    if item.state == ItemState.EXCLUDED or (label and label.tier in GOLD):
        return
    if votes := standing(answers).get(item.id):
        silver = weigh(classes.scheme(session, project), votes, accuracies(session, project))
        _write(session, project, item, label, [silver.value], silver.tier, silver.confidence)
    elif label:
        remove(session, project, label)
        items.move(item, ItemState.LEASED)


def first_doubt(split: str, tier: Tier, confidence: float) -> float | None:
    return None if split == Split.TEST or tier in GOLD else 1 - confidence


def gold_tier(accepted: Sequence[Value]) -> Tier:
    return Tier.GOLD_VERIFIED if len(accepted) == 1 else Tier.GOLD_FREE_VARIATION


def make_gold(session: Session, project: Project, item: Item, accepted: Sequence[Value]) -> None:
    _write(session, project, item, session.get(Label, item.id), accepted, gold_tier(accepted), 1.0)


def remove(session: Session, project: Project, label: Label) -> None:
    session.delete(label)
    project.changes += 1


def _write(
    session: Session,
    project: Project,
    item: Item,
    label: Label | None,
    accepted: Sequence[Value],
    tier: Tier,
    confidence: float,
) -> None:
    if label is None:
        session.add(label := Label(item_id=item.id, project_id=project.id, split=item.split))
    label.accepted, label.tier, label.confidence = list(accepted), tier, confidence
    label.doubt, label.updated_at = first_doubt(item.split, tier, confidence), time.time()
    items.move(item, ItemState.LABELLED)
    project.changes += 1
