"""Ways to choose texts. A strategy gives each candidate a priority, and the highest go first."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from goldloop.tasks import spans
from goldloop_workers.learning.items import Rows
from goldloop_workers.learning.spans.features import Pool
from goldloop_workers.learning.spans.tagger import Reading
from goldloop_workers.learning.spans.units import Units

LEAST_SURE_UNITS = 3
BALD_DRAWS = 16

Priorities = NDArray[np.floating[Any]]


@dataclass(frozen=True, eq=False)
class Candidates:
    """The C texts that may be picked, in random order."""

    size: int  # At most so many are picked,
    budget: int | None  # and they stop at so many tokens.
    rng: np.random.Generator
    units: Units
    reading: Reading  # With no labels yet, it is equally unsure of every text.
    pool: Pool
    covered: Rows  # Rows of the pool that are spoken for, though the model has not learned them.

    def __len__(self) -> int:
        return len(self.units.lengths)

    @cached_property
    def costs(self) -> Rows:
        """[C], in tokens."""
        return np.array([spans.units(text) for text in self.units.items.texts], dtype=np.int64)

    @cached_property
    def doubts(self) -> NDArray[np.float32]:
        """[T], the chance that the best path is wrong at each unit."""
        return 1 - self.reading.marginals[np.arange(len(self.units)), self.reading.tags]


Strategy = Callable[[Candidates], Priorities | torch.Tensor]


def random(candidates: Candidates) -> Priorities:
    return candidates.rng.random(len(candidates))


def least_confidence(candidates: Candidates) -> Priorities:
    """The least likely best path. It favours long texts."""
    return -candidates.reading.log_probability


def mnlp(candidates: Candidates) -> Priorities:
    """Maximum normalised log-probability (Shen et al. 2017): the same, for each unit."""
    per_unit: Priorities = -candidates.reading.log_probability / candidates.units.lengths
    return per_unit


def lowest_token(candidates: Candidates) -> Priorities:
    """The least likely tag along the best path."""
    return np.maximum.reduceat(candidates.doubts, candidates.units.starts)


def modified_least_confidence(candidates: Candidates) -> Priorities:
    """The mean doubt about the few least sure units: our reading of Agrawal et al. 2021."""
    units, doubts = candidates.units, candidates.doubts
    worst_first = doubts[np.lexsort((-doubts, units.owners))]
    totals = np.add.reduceat(worst_first * (units.positions < LEAST_SURE_UNITS), units.starts)
    means: Priorities = totals / units.lengths.clip(max=LEAST_SURE_UNITS)
    return means


def bald(candidates: Candidates) -> Priorities:
    """The share of disturbed models that differ from the commonest tag, over a text's units.

    This is BALD as Shen et al. 2017 apply it to tagging.
    """
    paths = candidates.reading.sample(BALD_DRAWS, candidates.rng)
    agreeing = np.max([(paths == path).mean(0) for path in paths], 0)
    shares: Priorities = np.add.reduceat(1 - agreeing, candidates.units.starts)
    per_unit: Priorities = shares / candidates.units.lengths
    return per_unit
