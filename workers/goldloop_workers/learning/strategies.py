"""Ways to choose the next batch. Each is registered by entry point in pyproject.toml."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from goldloop_workers.learning.candidates import Candidates

Picks = NDArray[np.int64]
Strategy = Callable[[Candidates], Picks]


def random(candidates: Candidates) -> Picks:
    return candidates.rng.permutation(len(candidates))[: candidates.size]
