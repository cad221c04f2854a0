"""What each step of gradient descent trains on: new labels, and a replay of old ones."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goldloop_workers.learning.items import Rows

WARM_UP_SHARE = 0.1
# So many batches are sorted by length together, which saves most of the padding.
SORTED_BATCHES = 8
# A curriculum starts on this share of each class, and has let in all of it by halfway.
EASY_SHARE = 0.4


@dataclass(frozen=True)
class Recipe:
    # Few examples get more epochs, up to the most, to come to about `steps`.
    epochs: int = 2
    most_epochs: int = 8
    steps: int = 120
    batch: int = 32
    # When fine-tuning, for an encoder 384 wide. Wider ones take proportionally less.
    learning_rate: float = 2e-4
    # Old examples replayed in each epoch, for each new one.
    replay: float = 2.0
    seed: int = 0


def plan(
    lengths: Rows,
    recipe: Recipe,
    new: NDArray[np.bool_],
    hardness: NDArray[np.float64] | None = None,
) -> Iterator[Rows]:
    """The examples of each step, in order. At least one is new."""
    rng = np.random.default_rng(recipe.seed)
    old = np.flatnonzero(~new)
    replays = min(math.ceil(recipe.replay * new.sum()), len(old))
    wanted = round(recipe.steps * recipe.batch / (int(new.sum()) + replays))
    epochs = max(recipe.epochs, min(wanted, recipe.most_epochs))
    for epoch in range(epochs):
        replayed = rng.permutation(old)[:replays]
        rows = rng.permutation(np.concatenate([np.flatnonzero(new), replayed]))
        if hardness is not None and epoch < epochs // 2:
            rows = rows[hardness[rows] < EASY_SHARE + (1 - EASY_SHARE) * epoch / (epochs // 2)]
        window = SORTED_BATCHES * recipe.batch
        for first in range(0, len(rows), window):
            some = rows[first : first + window]
            by_length = np.argsort(lengths[some], kind="stable")
            some = some[by_length]
            batches = np.array_split(some, math.ceil(len(some) / recipe.batch))
            yield from (batches[i] for i in rng.permutation(len(batches)))


def paces(steps: int) -> list[float]:
    """Each step's share of the learning rate. It rises quickly, then falls to nothing."""
    done = ((step + 0.5) / steps for step in range(steps))
    return [min(each / WARM_UP_SHARE, (1 - each) / (1 - WARM_UP_SHARE)) for each in done]


def hardness(easiness: NDArray[np.floating[Any]], classes: Rows) -> NDArray[np.float64]:
    """The share of each example's class that is easier than it, so that no class starts late."""
    shares = np.zeros(len(classes))
    for each in np.unique(classes):
        rows = np.flatnonzero(classes == each)
        order = np.argsort(-easiness[rows], kind="stable")
        shares[rows[order]] = np.arange(len(rows)) / len(rows)
    return shares
