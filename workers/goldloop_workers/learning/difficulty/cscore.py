"""C-score (Jiang et al. 2021): how typical an item is of its label, by kernel density."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import normalize

# Items are compared with at most this many others, so the work is linear in the labels.
REFERENCES = 10_000
ROWS_AT_ONCE = 1_024
WIDTH_NEIGHBOUR = 5
WIDTH_SAMPLE = 1_000
# A score that people read rests on about so many items, for the median item.
NEIGHBOURS = 3

Scores = NDArray[np.float32]


def _by_reach(squared: torch.Tensor) -> float:
    """Embeddings are all about equally far apart, so a wide kernel would only count class sizes."""
    neighbour = min(WIDTH_NEIGHBOUR, squared.shape[1] - 1)
    return float(squared.kthvalue(neighbour).values.median()) / 8


def _by_count(squared: torch.Tensor) -> float:
    """So narrow that the many far items do not outweigh the near ones and set the sign."""
    width = 2 * _by_reach(squared)
    while (
        width > 1e-3 and (1 / (-squared / width).softmax(1).square().sum(1)).median() > NEIGHBOURS
    ):
        width *= 0.8
    return width


def c_scores(vectors: NDArray[Any], classes: NDArray[np.int64]) -> Scores:
    """The signed form, which orders a curriculum. Higher is more typical, and so easier."""
    return both_forms(vectors, classes, _by_reach)[0]


def both_forms(
    vectors: NDArray[Any],
    labels: NDArray[Any],
    find_width: Callable[[torch.Tensor], float] = _by_count,
) -> tuple[Scores, Scores]:
    """The signed and the same-class score of each row of `vectors` [L, d].

    With an RBF kernel k, the signed form is the mean of k over the other items, counted as
    negative where their class differs. The other form is the mean of k over the item's own class.
    `labels` are classes [L], or flags [L, K] for sets of classes, which are the same by degrees.
    """
    if len(labels) < 2:
        return np.zeros(len(labels), np.float32), np.zeros(len(labels), np.float32)
    x, y = torch.tensor(vectors).float(), torch.tensor(labels)
    x = normalize(x - x.mean(0))
    shuffled = torch.from_numpy(np.random.default_rng(0).permutation(len(x)))
    references = shuffled[:REFERENCES]
    others, their_labels = x[references], y[references]

    def squared_distances(rows: torch.Tensor) -> torch.Tensor:
        squared = (2 - 2 * x[rows] @ others.T).clamp_(min=0)
        return squared.masked_fill_(rows[:, None] == references, torch.inf)

    width = max(find_width(squared_distances(shuffled[:WIDTH_SAMPLE])), 1e-3)
    signed, own = [], []
    for rows in torch.split(torch.arange(len(x)), ROWS_AT_ONCE):
        kernel, counted = squared_distances(rows).div_(-width).exp_(), rows[:, None] != references
        same = _sameness(y[rows], their_labels).mul_(counted)
        near = (kernel * same).sum(1)
        signed.append((2 * near - kernel.sum(1)) / counted.sum(1))
        own.append(near / same.sum(1).clamp(min=1))
    return torch.cat(signed).numpy(), torch.cat(own).numpy()


def _sameness(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """From 0 to 1. Of two sets it is their Jaccard index, and two empty ones are the same."""
    if a.ndim == 1:
        return (a[:, None] == b).float()
    shared = a.float() @ b.float().T
    either = a.sum(1)[:, None] + b.sum(1) - shared
    return torch.where(either > 0, shared / either, 1)


def on_unit_scale(signed: Scores, own: Scores) -> tuple[Scores, Scores]:
    """From 0 to 1, in the same order. A signed 0.5 is where the classes around an item balance.

    A kernel's sums have no unit, so each is measured against that of the median item.
    """

    def squashed(scores: Scores, share: float) -> Scores:
        scores = np.sign(scores) * np.sqrt(np.abs(scores))
        unit = max(share * float(np.median(np.abs(scores))), 1e-30)
        return (scores / (np.abs(scores) + unit)).astype(np.float32)

    return (0.5 + squashed(signed, 0.5) / 2).astype(np.float32), squashed(own, 1)
