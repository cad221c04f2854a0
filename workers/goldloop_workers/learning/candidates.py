"""What a selection strategy sees."""

from dataclasses import dataclass

import numpy as np
import torch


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

    def __len__(self) -> int:
        return len(self.features)
