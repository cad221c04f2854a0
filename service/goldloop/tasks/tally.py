"""Predictions against the truth, counted mark by mark, for any task.

With one class for each item, the F1 of these counts is the accuracy.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from goldloop.tasks.marks import Packed, Task, Value, pack

Counts = NDArray[np.int64]

# Large and odd, so that two marks come to the same number about once in 2**64.
_MIXERS = np.array(
    [0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0xD6E8FEB86659FD93], np.uint64
)


@dataclass(frozen=True, eq=False)
class Tally:
    """Marks of the truth and of a prediction for `n` items, and which true ones were found."""

    n: int
    true: Packed
    found: NDArray[np.bool_]
    predicted: Packed

    def _by(self, column: int, length: int) -> Counts:
        marks = (self.true[self.found], self.predicted, self.true)
        return np.stack([np.bincount(each[:, column], minlength=length) for each in marks], 1)

    @cached_property
    def by_item(self) -> Counts:
        """[n, 3]: marks that are right, predicted and true."""
        return self._by(0, self.n)

    def by_class(self) -> dict[int, Counts]:
        """The same three counts for each class that is true or predicted anywhere."""
        highest = max(each[:, 1].max(initial=0) for each in (self.true, self.predicted))
        counts = self._by(1, int(highest) + 1)
        return {int(each): counts[each] for each in np.flatnonzero(counts.any(1))}

    def micro_f1(self) -> float:
        return float(f1(self.by_item.sum(0)))

    def macro_f1(self) -> float:
        return float(np.mean([f1(counts) for counts in self.by_class().values()] or [1.0]))


def f1(counts: NDArray[np.number]) -> NDArray[np.float64]:
    """From counts [..., 3]. Where there was nothing to find and nothing was claimed, it is 1."""
    total = counts[..., 1] + counts[..., 2]
    return np.where(total > 0, 2 * counts[..., 0] / np.maximum(total, 1e-12), 1.0)


class Truth:
    """Every right answer of each item. A prediction is held to the one that it comes nearest."""

    def __init__(self, task: Task, accepted: Sequence[Sequence[Value]]) -> None:
        self.n = len(accepted)
        self._owners = np.repeat(np.arange(self.n), [len(each) for each in accepted])
        self._marks = pack(task, (value for each in accepted for value in each))
        self._answers = self._marks[:, 0].copy()
        self._marks[:, 0] = self._owners[self._answers]
        self._keys = _keys(self._marks)

    def tally(self, predicted: Packed) -> Tally:
        found = np.isin(self._keys, _keys(predicted))
        if len(self._owners) == self.n:
            return Tally(self.n, self._marks, found, predicted)
        misses = np.bincount(self._answers, 1 - 2.0 * found, minlength=len(self._owners))
        order = np.lexsort((misses, self._owners))
        nearest = np.isin(self._answers, order[np.searchsorted(self._owners, np.arange(self.n))])
        return Tally(self.n, self._marks[nearest], found[nearest], predicted)


def _keys(marks: Packed) -> NDArray[np.uint64]:
    return (marks.astype(np.uint64) * _MIXERS).sum(1, dtype=np.uint64)
