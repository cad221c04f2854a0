"""How likely a label is to be wrong."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def chance_wrong(
    out_of_fold: NDArray[np.float32], classes: NDArray[np.int64], confidence: NDArray[Any]
) -> NDArray[np.float64]:
    """Weigh each label against the model's best other class. `out_of_fold` is [L, K].

    People's mistakes go to a class that looks alike, not evenly to all, so one rival is the test.
    """
    rows = np.arange(len(classes))
    rivals = out_of_fold.astype(np.float64)
    right = confidence * rivals[rows, classes]
    rivals[rows, classes] = 0
    wrong = (1 - confidence) * rivals.max(1)
    chance: NDArray[np.float64] = wrong / np.maximum(right + wrong, np.finfo(float).tiny)
    return chance
