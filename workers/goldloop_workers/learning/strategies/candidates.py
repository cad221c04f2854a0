"""What a selection strategy sees."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Sketches:
    """What near-copies are told by. Two items are such if both their words and points are close."""

    words: Sequence[str]  # [N]
    points: torch.Tensor  # [N, d], close when no more than 1 apart


@dataclass(frozen=True, eq=False)
class Candidates:
    """The C items that may be picked, in random order. All tensors are on one device.

    A strategy returns `size` distinct indices into them, best first; 1 <= size <= C.
    """

    size: int
    rng: np.random.Generator
    probabilities: torch.Tensor | None  # [C, K]; None when there is no model yet
    features: torch.Tensor  # [C, d], unit length, so a dot product is a similarity
    labelled: torch.Tensor  # [L, d]
    labelled_classes: torch.Tensor  # [L]
    pending: torch.Tensor  # [P, d], out with annotators
    class_count: int
    texts: Sequence[str]  # [C]
    names: torch.Tensor | None = None  # [K, d], the features of each class's name
    # The default strategy covers at least so many items for each error that the model expects.
    breadth: float = 0.0
    # Takes places among the candidates. Without it, near-copies are told by `texts`.
    sketch: Callable[[NDArray[np.int64]], Sketches] | None = None

    def __len__(self) -> int:
        return len(self.features)

    def take(self, rows: NDArray[np.int64]) -> Candidates:
        """Only these candidates, in this order."""
        sketch = self.sketch
        return replace(
            self,
            size=min(self.size, len(rows)),
            probabilities=None if self.probabilities is None else self.probabilities[rows],
            features=self.features[rows],
            texts=[self.texts[row] for row in rows.tolist()],
            sketch=None if sketch is None else lambda places: sketch(rows[places]),
        )
