"""Ways to choose the next batch, by name."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from goldloop.errors import Refusal
from goldloop_workers.learning.candidates import Candidates
from goldloop_workers.learning.herding import uncertainty_herding

Strategy = Callable[[Candidates], NDArray[np.int64]]


def random(candidates: Candidates) -> NDArray[np.int64]:
    return candidates.rng.permutation(len(candidates))[: candidates.size]


STRATEGIES: dict[str, Strategy] = {"default": uncertainty_herding, "random": random}


def find_strategy(name: str) -> Strategy:
    if name not in STRATEGIES:
        raise Refusal(f"There is no strategy {name!r}. Choose from: {', '.join(STRATEGIES)}.")
    return STRATEGIES[name]
