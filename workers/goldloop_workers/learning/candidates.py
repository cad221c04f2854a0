"""What a selection strategy sees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray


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

    def __len__(self) -> int:
        return len(self.features)

    def take(self, rows: NDArray[np.int64]) -> "Candidates":
        """Only these candidates, in this order."""
        return replace(
            self,
            size=min(self.size, len(rows)),
            probabilities=None if self.probabilities is None else self.probabilities[rows],
            features=self.features[rows],
            texts=[self.texts[row] for row in rows.tolist()],
        )
