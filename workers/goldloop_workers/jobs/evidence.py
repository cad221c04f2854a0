"""What a round learns from: the labels as they stand, weighed by each annotator's record."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

from goldloop import classes, labels
from goldloop.store.tables import (
    GOLD,
    SILVER,
    Answer,
    Label,
    Project,
    Split,
)
from goldloop_workers.jobs.running import Run

CHUNK = 1_000
# A smaller change in confidence or doubt is not worth a write.
NOTICEABLE = 0.005


@dataclass(slots=True)
class Known:
    """A label, as read and then as a round refines it."""

    item_id: int
    split: str
    tier: str
    updated_at: float
    accepted: list[Any]
    confidence: float
    doubt: float | None
    guess: Any
    changed: bool = False

    def refine(self, **values: Any) -> None:
        for name, value in values.items():
            old = getattr(self, name)
            self.changed |= abs(old - value) > NOTICEABLE if type(value) is float else old != value
            setattr(self, name, value)


def gather(session: Session, project: Project) -> list[Known]:
    """The labels of Train and Val. Test labels are never read."""
    learned = (Label.project_id == project.id, Label.item_id <= project.last_item_id)
    rows = session.connection().execute(
        select(Label.item_id, Label.split, Label.tier, Label.updated_at, Label.accepted)
        .add_columns(Label.confidence, Label.doubt, Label.guess)
        .where(*learned, Label.split.in_([Split.TRAIN, Split.VAL]))
        .order_by(Label.item_id)
    )
    known = [Known(*row) for row in rows]
    said = labels.SAID.join(Label, Label.item_id == Answer.item_id).where(
        *learned, Label.split == Split.TRAIN, Label.tier.in_(SILVER)
    )
    answers = labels.standing(session.connection().execute(said.order_by(Answer.id)))
    scheme, accuracies = classes.scheme(session, project), labels.accuracies(session, project)
    for each in known:
        if each.tier not in GOLD and (votes := answers.get(each.item_id)):
            silver = labels.weigh(scheme, votes, accuracies)
            each.refine(accepted=[silver.value], confidence=silver.confidence)
    return known


_REFINE = update(Label).where(
    Label.item_id == bindparam("item"), Label.updated_at == bindparam("stamp")
)


def write_back(run: Run, known: Sequence[Known]) -> None:
    """Store refined labels, except where an answer or review has come in since they were read."""
    changed = [
        {"item": each.item_id, "stamp": each.updated_at, "accepted": each.accepted}
        | {"confidence": each.confidence, "doubt": each.doubt, "guess": each.guess}
        for each in known
        if each.changed
    ]
    for start in range(0, len(changed), CHUNK):
        with run.write() as (session, _, _):
            session.connection().execute(_REFINE, changed[start : start + CHUNK])
