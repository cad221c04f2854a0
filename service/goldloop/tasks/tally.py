"""Predictions against the truth, counted mark by mark, for any task.

With one class for each item, the F1 of these counts is the accuracy.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from goldloop import stats
from goldloop.stats import f1
from goldloop.tasks.marks import Packed, Task, Value, pack

Counts = NDArray[np.int64]

# Draws × marks, which is what the time for a macro-F1 interval follows.
MACRO_WORK = 2_000_000
MIN_DRAWS = 100

# Large and odd, so that two marks come to the same number about once in 2**64.
_MIXERS = np.array(
    [0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0xD6E8FEB86659FD93], np.uint64
)


@dataclass(frozen=True, eq=False)
class Tally:
    """Marks of the truth and of a prediction for `n` items, and which true ones were found."""

    task: Task
    n: int
    true: Packed
    found: NDArray[np.bool_]
    predicted: Packed

    @property
    def _marks(self) -> tuple[Packed, Packed, Packed]:
        return self.true[self.found], self.predicted, self.true

    def _by(self, column: int, length: int) -> Counts:
        return np.stack([np.bincount(each[:, column], minlength=length) for each in self._marks], 1)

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
        return float(np.mean([float(f1(counts)) for counts in self.by_class().values()] or [1.0]))

    def macro_estimate(self) -> stats.Estimate:
        """With the spread of a Bayesian bootstrap over items, as in `stats.bootstrap_f1`."""
        score, classes = self.macro_f1(), np.array(list(self.by_class()), dtype=np.int64)
        if not len(classes):
            return stats.bootstrap_f1(self.by_item)
        draws = MACRO_WORK // (self.n + len(self.true) + len(self.predicted))
        draws = min(max(draws, MIN_DRAWS), stats.DRAWS)
        rng = np.random.default_rng(0)
        weights = rng.standard_exponential((self.n, draws))
        right, wrong = rng.standard_gamma(stats.PRIOR_CASES, (2, len(classes), draws))
        counts = np.stack([right, right + wrong, right + wrong])
        for total, marks in zip(counts, self._marks, strict=True):
            marks = marks[marks[:, 1].argsort()]
            present, starts = np.unique(marks[:, 1], return_index=True)
            total[np.searchsorted(classes, present)] += np.add.reduceat(
                weights[marks[:, 0]], starts
            )
        scores = f1(np.moveaxis(counts, 0, -1)).mean(0)
        low, high = (score + np.quantile(scores - np.median(scores), [0.025, 0.975])).clip(0, 1)
        return stats.Estimate(score, float(low), float(high), self.n)


class Truth:
    """Every right answer of each item. A prediction is held to the one that it comes nearest."""

    def __init__(self, task: Task, accepted: Sequence[Sequence[Value]]) -> None:
        self.task, self.n = task, len(accepted)
        self._owners = np.repeat(np.arange(self.n), [len(each) for each in accepted])
        self._marks = pack(task, (value for each in accepted for value in each))
        self._answers = self._marks[:, 0].copy()
        self._marks[:, 0] = self._owners[self._answers]

    def tally(self, predicted: Packed) -> Tally:
        found = shared(self._marks, predicted)
        if len(self._owners) == self.n:
            return Tally(self.task, self.n, self._marks, found, predicted)
        misses = np.bincount(self._answers, 1 - 2.0 * found, minlength=len(self._owners))
        order = np.lexsort((misses, self._owners))
        nearest = np.isin(self._answers, order[np.searchsorted(self._owners, np.arange(self.n))])
        return Tally(self.task, self.n, self._marks[nearest], found[nearest], predicted)


def shared(some: Packed, others: Packed) -> NDArray[np.bool_]:
    """Which of some marks the others have too."""
    return np.isin(_keys(some), _keys(others))


def _keys(marks: Packed) -> NDArray[np.uint64]:
    keys: NDArray[np.uint64] = marks.astype(np.uint64) @ _MIXERS
    return keys
