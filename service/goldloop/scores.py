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

from goldloop import classes, items, stats
from goldloop.store.states import GOLD, SILVER, ItemState
from goldloop.store.tables import Item, Label, Project, Round
from goldloop.tasks import TASKS, Value
from goldloop.tasks.marks import Packed
from goldloop.tasks.tally import Tally, Truth
from goldloop.values import View, from_micros

Ids = npt.NDArray[np.int64]

# A longer curve is thinned evenly, and keeps its first and last points.
MAX_POINTS = 200
SKIPPED = (ItemState.FLAGGED, ItemState.EXCLUDED)


@dataclass(frozen=True)
class Predictions:
    """One model's answers for the test items, sorted by item id."""

    item_ids: Ids
    marks: Packed  # With classes by id.
    confidence: npt.NDArray[np.float32]

    def of(self, item_ids: Ids) -> Packed | None:
        """The marks of these items, numbered in their order. None unless all are here."""
        places = np.searchsorted(self.item_ids, item_ids).clip(max=len(self.item_ids) - 1)
        if (self.item_ids[places] != item_ids).any():
            return None
        numbers = np.full(len(self.item_ids), -1)
        numbers[places] = np.arange(len(places))
        marks = np.column_stack([numbers[self.marks[:, 0]], self.marks[:, 1:]])
        return marks[marks[:, 0] >= 0]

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
    """The task's metric on Gold test labels. A round appears once it can be scored."""
    agreement: list[Point]
    """The same figure on Silver and Gold together. It is not accuracy: Silver may be wrong."""
    macro_f1: stats.Estimate | None
    """The mean of each class's F1 on Gold, for the last point of the curve."""
    test: TestSample


class _TestItem(NamedTuple):
    id: int
    import_id: int
    state: str
    tier: str | None
    accepted: list[Value] | None


class _Answers:
    """The right answers of some test items."""

    def __init__(self, scheme: classes.Scheme, used: Sequence[_TestItem]) -> None:
        self.item_ids = np.array([item.id for item in used], dtype=np.int64)
        accepted = [list(map(scheme.complete, item.accepted or ())) for item in used]
        self.truth = Truth(TASKS[scheme.task], accepted)

    def tally(self, predictions: Predictions) -> Tally | None:
        """None unless the model has an answer for every item, so that all points compare."""
        marks = predictions.of(self.item_ids) if self.truth.n else None
        return None if marks is None else self.truth.tally(marks)


def _prefix(
    sample: Sequence[_TestItem], tiers: Collection[str], passed_over: Collection[str]
) -> list[_TestItem]:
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
    return used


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
    scheme = classes.scheme(session, project)
    gold = _Answers(scheme, _prefix(sample, GOLD, [ItemState.EXCLUDED]))
    labelled = _Answers(scheme, _prefix(sample, GOLD + SILVER, SKIPPED))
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
    latest = None
    for number, spent, labels, data in rounds:
        predictions = Predictions.from_bytes(data or b"")
        for answers, points in ((gold, curve), (labelled, agreement)):
            if tally := answers.tally(predictions):
                found = vars(tally.estimate())
                points.append(Point(round=number, spent=from_micros(spent), labels=labels, **found))
                latest = tally if answers is gold else latest
    return Scores(
        curve=curve,
        agreement=agreement,
        macro_f1=latest and latest.macro_estimate(),
        test=TestSample(
            supplied=project.test_supplied,
            size=len(sample),
            gold=gold.truth.n,
            labelled=labelled.truth.n,
            skipped=sum(item.state in SKIPPED for item in sample),
        ),
    )
