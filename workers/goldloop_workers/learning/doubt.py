"""How likely a label is to be wrong."""

import numpy as np
from numpy.typing import NDArray

from goldloop_workers.learning.model import Guesses, Labels


def chance_wrong(unseen: Guesses, labels: Labels) -> NDArray[np.float64]:
    """Weigh each label against the answer of a model that was fitted without it."""
    agrees = np.array([a == b for a, b in zip(unseen.values, labels.values, strict=True)], bool)
    support = np.where(agrees, 1 + unseen.confidence, 1 - unseen.confidence) / 2
    right, wrong = labels.weights * support, (1 - labels.weights) * (1 - support)
    chance: NDArray[np.float64] = wrong / np.maximum(right + wrong, np.finfo(float).tiny)
    return chance
