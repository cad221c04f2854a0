"""What there is to learn from: the labels as they stand."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, bindparam, select, update
from sqlalchemy.orm import Session

from goldloop.labelling import labels
from goldloop.pool import attributes
from goldloop.store.states import Split
from goldloop.store.tables import Attribute, Label, Project
from goldloop_workers.jobs.running import Run

# A smaller change in confidence or priority is not worth a write.
NOTICEABLE = 0.005


@dataclass(slots=True)
class Known:
    """A label, as read and then as a judgement refines it."""

    item_id: int
    split: str
    tier: str
    origin: str
    updated_at: float
    accepted: list[Any]
    confidence: float
    priority: float | None
    guess: Any
    slots: list[str] | None = None
    # The sampling weight, which scales training and nothing else.
    weight: float = 1.0
    changed: bool = False

    def refine(self, **values: Any) -> None:
        for name, value in values.items():
            old = getattr(self, name)
            self.changed |= abs(old - value) > NOTICEABLE if type(value) is float else old != value
            setattr(self, name, value)


def read(session: Session, project: Project, *wanted: ColumnElement[bool]) -> list[Known]:
    rows = session.connection().execute(
        select(Label.item_id, Label.split, Label.tier, Label.origin, Label.updated_at)
        .add_columns(Label.accepted, Label.confidence, Label.priority, Label.guess, Label.slots)
        .where(Label.project_id == project.id, Label.item_id <= project.last_item_id, *wanted)
        .order_by(Label.item_id)
    )
    return [Known(*row) for row in rows]


def gather(session: Session, project: Project) -> list[Known]:
    """The labels of Train and Val that a model may learn from. Test labels are never read."""
    wanted = (Label.split.in_([Split.TRAIN, Split.VAL]), labels.teaching(project))
    known = read(session, project, *wanted)
    weighed = attributes.holders(project, attributes.Name.WEIGHT)
    if session.scalar(weighed.limit(1)):
        taught = weighed.join(Label, Label.item_id == Attribute.item_id).where(
            Label.split == Split.TRAIN
        )
        rows = session.execute(taught.with_only_columns(Attribute.item_id, Attribute.value))
        weights = {item_id: float(weight) for item_id, weight in rows}
        for each in known:
            each.weight = weights.get(each.item_id, 1.0)
    return known


_REFINE = update(Label).where(
    Label.item_id == bindparam("item"), Label.updated_at == bindparam("stamp")
)


def write_back(run: Run, known: Sequence[Known]) -> None:
    """Store refined labels, except where an answer or review has come in since they were read."""
    changed = [
        {"item": each.item_id, "stamp": each.updated_at, "accepted": each.accepted}
        | {"confidence": each.confidence, "priority": each.priority, "guess": each.guess}
        for each in known
        if each.changed
    ]
    for chunk in run.chunks(changed):
        with run.write() as (session, _, _):
            session.connection().execute(_REFINE, chunk)
