"""Each round's model, scored on today's test labels."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import safetensors.numpy
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop import items, stats
from goldloop.store.tables import GOLD, SILVER, Item, ItemState, Label, Project, Round
from goldloop.values import View, from_micros

Ids = npt.NDArray[np.int64]

# A longer curve is thinned evenly, and keeps its first and last points.
MAX_POINTS = 200
SKIPPED = (ItemState.FLAGGED, ItemState.EXCLUDED)


@dataclass(frozen=True)
class Predictions:
    """One model's answers for the test items, sorted by item id."""

    item_ids: Ids
    class_ids: Ids
    confidence: npt.NDArray[np.float32]

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save(vars(self))

    @classmethod
    def from_bytes(cls, data: bytes) -> "Predictions":
        return cls(**safetensors.numpy.load(data))


class Point(View):
    round: int
    spent: int | float
    labels: int
    score: float
    low: float
    high: float
    n: int


class TestSample(View):
    supplied: bool
    """True for a test set that the user brought, false for one drawn at import."""
    size: int
    gold: int
    """Items in the Gold prefix, which the score rests on."""
    labelled: int
    """Items in the labelled prefix, which agreement rests on."""
    skipped: int


class Scores(View):
    curve: list[Point]
    """Accuracy on Gold test labels. A round appears once it can be scored."""
    agreement: list[Point]
    """The same figure on Silver and Gold together. It is not accuracy: Silver may be wrong."""
    test: TestSample


class _TestItem(NamedTuple):
    id: int
    import_id: int
    state: str
    tier: str | None
    accepted: list[int] | None


@dataclass(frozen=True)
class _Truth:
    """One entry for each right answer, so an item with several has several."""

    item_ids: Ids
    class_ids: Ids
    n: int

    def score(self, predictions: Predictions) -> stats.Estimate | None:
        """None unless the model has an answer for every item, so that all points compare."""
        if not self.n or not len(predictions.item_ids):
            return None
        places = np.searchsorted(predictions.item_ids, self.item_ids)
        places = places.clip(max=len(predictions.item_ids) - 1)
        if (predictions.item_ids[places] != self.item_ids).any():
            return None
        return stats.wilson(int((predictions.class_ids[places] == self.class_ids).sum()), self.n)


def _prefix(
    sample: Sequence[_TestItem], tiers: Collection[str], passed_over: Collection[str]
) -> _Truth:
    """Of each import, the labelled items up to the first that still waits.

    Labels past that one are left out: easy items are answered and confirmed sooner than hard ones.
    """
    used = []
    for _, group in groupby(sample, key=lambda item: item.import_id):
        for item in group:
            if item.tier in tiers:
                used.append(item)
            elif item.state not in passed_over:
                break
    pairs = [(item.id, value) for item in used for value in item.accepted or ()]
    item_ids, class_ids = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    return _Truth(item_ids, class_ids, len(used))


def _sample(session: Session, project: Project) -> list[_TestItem]:
    rows = session.connection().execute(
        select(Item.id, Item.import_id, Item.state, Label.tier, Label.accepted)
        .outerjoin(Label)
        .where(items.scored(project))
        .order_by(Item.import_id, Item.position)
    )
    return [_TestItem(*row) for row in rows]


def scores(session: Session, project: Project) -> Scores:
    sample = _sample(session, project)
    # People skip the hard items, so accuracy waits until a reviewer has settled each of them.
    gold = _prefix(sample, GOLD, [ItemState.EXCLUDED])
    labelled = _prefix(sample, GOLD + SILVER, SKIPPED)
    fitted = (Round.project_id == project.id, Round.predictions.is_not(None))
    ids = session.scalars(select(Round.id).where(*fitted).order_by(Round.number)).all()
    places = np.linspace(0, len(ids) - 1, min(len(ids), MAX_POINTS)).round().astype(int)
    rounds = session.execute(
        select(Round.number, Round.spent, Round.labels, Round.predictions)
        .where(Round.id.in_([ids[place] for place in places]))
        .order_by(Round.number)
    )
    curve: list[Point] = []
    agreement: list[Point] = []
    for number, spent, labels, data in rounds:
        predictions = Predictions.from_bytes(data or b"")
        for truth, points in ((gold, curve), (labelled, agreement)):
            if found := truth.score(predictions):
                point = Point(round=number, spent=from_micros(spent), labels=labels, **vars(found))
                points.append(point)
    return Scores(
        curve=curve,
        agreement=agreement,
        test=TestSample(
            supplied=project.test_supplied,
            size=len(sample),
            gold=gold.n,
            labelled=labelled.n,
            skipped=sum(item.state in SKIPPED for item in sample),
        ),
    )
