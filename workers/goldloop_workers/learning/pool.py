"""The pool: everything learned from the items before any label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import normalize

from goldloop_workers.learning import lexical
from goldloop_workers.learning.device import best_device

REFERENCE_ITEMS = 20_000


@dataclass(frozen=True, eq=False)
class Items:
    """Texts and their embeddings [N, d] by encoder name. There may be no embeddings."""

    texts: Sequence[str]
    embeddings: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: NDArray[np.int64]) -> "Items":
        return Items(
            [self.texts[row] for row in rows.tolist()],
            {name: vectors[rows] for name, vectors in self.embeddings.items()},
        )


@dataclass(frozen=True, eq=False)
class Pool:
    items: Items
    device: torch.device
    means: dict[str, torch.Tensor]
    idf: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.items)

    def describe(self, items: Items) -> torch.Tensor:
        """Unit features [N, d] of any items."""
        words = lexical.sketch(lexical.count_grams(items.texts), self.idf)
        parts = [0.5 * normalize(torch.from_numpy(words))]
        for name, mean in self.means.items():
            if name in items.embeddings:
                parts.append(normalize(torch.tensor(items.embeddings[name]).float() - mean))
            else:
                parts.append(torch.zeros(len(items), len(mean)))
        return normalize(torch.cat(parts, 1)).to(self.device)


def prepare_pool(items: Items) -> Pool:
    """Do the label-free work once. Keep the result between rounds."""
    sample = items.take(np.random.default_rng(0).permutation(len(items))[:REFERENCE_ITEMS])
    means = {name: torch.tensor(v).float().mean(0) for name, v in sample.embeddings.items()}
    idf = lexical.inverse_frequencies(lexical.count_grams(sample.texts))
    return Pool(items, best_device(), means, idf)
