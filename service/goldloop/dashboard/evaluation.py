"""The labelled items that a model is scored on, and a round's answers for them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import safetensors.numpy
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop import stats
from goldloop.estimates import sampling
from goldloop.pool import groups, items
from goldloop.scheme import classes
from goldloop.store.states import GOLD, SILVER, ItemState, Origin, Split
from goldloop.store.tables import Import, Item, Label, Project
from goldloop.tasks import TASKS, Value
from goldloop.tasks.marks import Packed, renumber
from goldloop.tasks.tally import Counts, Tally, Truth

Ids = npt.NDArray[np.int64]

SKIPPED = (ItemState.FLAGGED, ItemState.EXCLUDED)


@dataclass(frozen=True)
class Predictions:
    """One model's answers for the items outside Train, sorted by item id."""

    item_ids: Ids
    marks: Packed  # With classes by id.
    confidence: npt.NDArray[np.float32]

    def places(self, item_ids: Ids) -> Ids | None:
        """None unless all of them are here, so that every model is scored on the same items."""
        places = np.searchsorted(self.item_ids, item_ids).clip(max=len(self.item_ids) - 1)
        return None if (self.item_ids[places] != item_ids).any() else places

    def at(self, places: Ids) -> Packed:
        """The marks of those items, numbered in their order."""
        numbers = np.full(len(self.item_ids), -1)
        numbers[places] = np.arange(len(places))
        owners = numbers[self.marks[:, 0]]
        marks = np.column_stack([owners, self.marks[:, 1:]])
        return marks[marks[:, 0] >= 0]

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save(vars(self))

    @classmethod
    def from_bytes(cls, data: bytes | None) -> Predictions:
        return cls(**safetensors.numpy.load(data or b""))


class Member(NamedTuple):
    id: int
    import_id: int
    position: float
    state: str
    tier: str | None
    origin: str | None
    accepted: list[Value] | None
    slots: list[str] | None = None
    # For an item in a group, the id of one item of it.
    group: int | None = None


class Scored(NamedTuple):
    tally: Tally
    confidence: npt.NDArray[np.float32]


def reported(scheme: classes.Scheme, value: Value) -> Value:
    """An answer as it is scored: a subclass counts as its class."""
    task, value = TASKS[scheme.task], scheme.complete(value)
    if not scheme.tops:
        return value
    return renumber(task, value, {each: scheme.line(each)[-1] for each, *_ in task.marks(value)})


@dataclass(frozen=True, eq=False)
class Sample:
    """Items with their right answers."""

    scheme: classes.Scheme
    used: Sequence[Member]
    # How many of the pool's items each stands for, and the share of the pool that they all do.
    weights: npt.NDArray[np.float64]
    covers: float

    @cached_property
    def item_ids(self) -> Ids:
        return np.array([each.id for each in self.used], dtype=np.int64)

    @cached_property
    def _truth(self) -> Truth:
        accepted = [[reported(self.scheme, it) for it in each.accepted or ()] for each in self.used]
        return Truth(TASKS[self.scheme.task], accepted)

    @cached_property
    def groups(self) -> Ids:
        """Each item's group, numbered from 0. An item with none is one by itself."""
        return np.unique([each.group or each.id for each in self.used], return_inverse=True)[1]

    @cached_property
    def group_count(self) -> int:
        return len(set(self.groups.tolist()))

    def estimate(
        self, counts: Counts, confidence: sampling.Confidence | None = None
    ) -> stats.Estimate:
        """The score, with an interval that allows for the likeness of a group's items."""
        exact = TASKS[self.scheme.task].EXACT
        found = sampling.estimate(*self.independent(counts), exact=exact, confidence=confidence)
        return replace(found, n=len(counts))

    def independent(self, counts: Counts) -> tuple[npt.NDArray[Any], sampling.Floats]:
        """Counts [n, 3] and weights, in which each group is one case."""
        if self.group_count == len(self.used):
            return counts, self.weights
        weights = np.bincount(self.groups, self.weights) / np.bincount(self.groups)
        sums = [np.bincount(self.groups, each * self.weights) / weights for each in counts.T]
        return np.stack(sums, 1).round(9), weights

    def score(self, predictions: Predictions) -> Scored | None:
        if not self.used or (places := predictions.places(self.item_ids)) is None:
            return None
        marks = predictions.at(places)
        if tops := self.scheme.reported_as:
            marks[:, 1] = [tops.get(each, each) for each in marks[:, 1].tolist()]
            # Two classes of one item may have been merged.
            marks = np.unique(marks, axis=0)
        return Scored(self._truth.tally(marks), predictions.confidence[places])


@dataclass(frozen=True, eq=False)
class Evaluation:
    """One split's items, in the order of their imports and then at random."""

    scheme: classes.Scheme
    split: Split
    members: Sequence[Member]
    # For a drawn test sample, by import: the chance of being drawn, and the items drawn from.
    draws: dict[int, tuple[float, int]]

    @cached_property
    def gold(self) -> Sample:
        # People skip the hard items, so accuracy waits until a reviewer has settled each of them.
        return self._sample(GOLD, [ItemState.EXCLUDED])

    @cached_property
    def labelled(self) -> Sample:
        return self._sample(GOLD + SILVER, SKIPPED)

    def _sample(self, tiers: Collection[str], passed_over: Collection[str]) -> Sample:
        """Of Test, each import's labelled items up to the first that still waits.

        Labels past that one are left out: easy items are answered and confirmed sooner than hard
        ones. Positions are uniform, so how far the rest reach is the chance of being among them.
        """
        used: list[Member] = []
        weights: list[float] = []
        unseen = 0
        for import_id, group in groupby(self.members, key=lambda each: each.import_id):
            reach, size = self.draws.get(import_id, (1.0, 0))
            before = len(used)
            for each in group:
                # It came later to a group that was drawn at a higher rate than its own import's.
                if self.draws and each.position >= reach:
                    break
                if each.tier in tiers and each.origin != Origin.MODEL:
                    used.append(each)
                elif self.split == Split.TEST and each.state not in passed_over:
                    reach = each.position if self.draws else reach
                    unseen += size * (len(used) == before)
                    break
            weights += [1 / reach] * (len(used) - before)
        pool = sum(size for _, size in self.draws.values())
        return Sample(self.scheme, used, np.array(weights), 1 - unseen / max(pool, 1))


def of(session: Session, project: Project, split: Split = Split.TEST) -> Evaluation:
    within = items.scored(project) if split == Split.TEST else items.published(project)
    rows = (
        session.connection()
        .execute(
            select(Item.id, Item.import_id, Item.position, Item.state)
            .add_columns(Label.tier, Label.origin, Label.accepted, Label.slots)
            .outerjoin(Label)
            .where(within, Item.split == split)
            .order_by(Item.import_id, Item.position)
        )
        .all()
    )
    draws = {}
    if split == Split.TEST and not project.test_supplied:
        mine = (items.imported(project), Import.test_rate > 0)
        for upload in session.execute(
            select(Import.id, Import.test_rate, Import.counts, Import.generated).where(*mine)
        ):
            size = sum(upload.counts.get(each, 0) for each in (Split.TRAIN, Split.TEST))
            draws[upload.id] = (upload.test_rate, size - upload.generated.get(Split.TRAIN, 0))
    found = groups.among(session, project, [row.id for row in rows if row.tier])
    firsts = {item_id: group[0] for group in found for item_id in group}
    members = [Member._make((*row, firsts.get(row.id))) for row in rows]
    return Evaluation(classes.scheme(session, project), split, members, draws)
