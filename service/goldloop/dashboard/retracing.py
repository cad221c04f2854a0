"""The curve that imported labels skipped: models fitted on random parts of one round's labels.

Without it, whoever arrives with many labels would have to buy half as many again for a forecast.
"""

from collections.abc import Sequence

import numpy as np
import safetensors.numpy
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from goldloop import jobs
from goldloop.dashboard.evaluation import Predictions
from goldloop.estimates import forecast
from goldloop.pool import items
from goldloop.store.states import GOLD
from goldloop.store.tables import Item, Label, Project, Round

SHARES = (1 / 8, 1 / 4, 1 / 2)
MIN_LABELS = 64
# The parts are fitted again once this share of the labels has been added or reviewed.
OUTDATED = 0.1

# How many labels a model learned from, and its answers.
Fit = tuple[int, Predictions]


def to_bytes(fits: Sequence[Fit]) -> bytes:
    marks = {str(labels): predictions.marks for labels, predictions in fits}
    return safetensors.numpy.save({"item_ids": fits[0][1].item_ids, **marks})


def from_bytes(data: bytes | None) -> list[Fit]:
    marks = safetensors.numpy.load(data or b"")
    ids = marks.pop("item_ids")
    unused = np.zeros(len(ids), np.float32)
    return [(int(size), Predictions(ids, marks[size], unused)) for size in sorted(marks, key=int)]


def retraced(session: Session, project: Project) -> Round | None:
    """A project keeps the parts of one round at most."""
    mine = select(Round).where(Round.project_id == project.id)
    return session.scalar(mine.where(Round.retraced.is_not(None)))


def due(session: Session, project: Project) -> Round | None:
    """The latest round, if its parts are all that a forecast lacks."""
    fitted = (Round.project_id == project.id, Round.predictions.is_not(None))
    sizes = session.scalars(select(Round.labels).where(*fitted).order_by(Round.number)).all()
    if not sizes or sizes[-1] < MIN_LABELS:
        return None
    if forecast.has_grown([sizes[place] for place in forecast.points_for(sizes)]):
        return None
    gold = select(func.count()).select_from(Item).join(Label).where(Label.tier.in_(GOLD))
    if session.scalars(gold.where(items.scored(project))).one() < forecast.MIN_ITEMS:
        return None
    latest = select(Round).where(*fitted).order_by(Round.number.desc()).limit(1)
    now, then = session.scalars(latest).one(), retraced(session, project)
    # A fine-tuned encoder has learned from every label, so it would flatter the parts.
    return None if now.inputs["tuned"] or (then and _alike(then, now)) else now


def _alike(then: Round, now: Round) -> bool:
    changed = abs(now.labels - then.labels) + abs(now.gold - then.gold)
    same = all(then.inputs[key] == now.inputs[key] for key in ("encoders", "imports", "cascade"))
    return same and then.head == now.head and changed < OUTDATED * then.labels


def keep_up(session: Session, project: Project) -> None:
    if due(session, project):
        jobs.ensure(session, project, jobs.Kind.RETRACE, "Fit parts of the labels, for a forecast")
