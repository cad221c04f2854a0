"""C-score (Jiang et al. 2021): how typical an item is of its label, by kernel density."""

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


def c_scores(
    vectors: NDArray[Any], classes: NDArray[np.int64], *, signed: bool = True
) -> NDArray[np.float32]:
    """One score for each row of `vectors` [L, d]. Higher is more typical, and so easier.

    With an RBF kernel k, the signed form is the mean of k over the other items, counted as
    negative where their class differs. The other form is the mean of k over the item's own class.
    """
    if len(classes) < 2:
        return np.zeros(len(classes), dtype=np.float32)
    x, y = torch.tensor(vectors).float(), torch.tensor(classes)
    x = normalize(x - x.mean(0))
    shuffled = torch.from_numpy(np.random.default_rng(0).permutation(len(x)))
    references = shuffled[:REFERENCES]
    others, their_classes = x[references], y[references]

    def squared_distances(rows: torch.Tensor) -> torch.Tensor:
        squared = (2 - 2 * x[rows] @ others.T).clamp_(min=0)
        return squared.masked_fill_(rows[:, None] == references, torch.inf)

    # Embeddings are all about equally far apart, so a wide kernel would only count class sizes.
    nearest = squared_distances(shuffled[:WIDTH_SAMPLE])
    reach = nearest.kthvalue(min(WIDTH_NEIGHBOUR, len(references) - 1)).values.median()
    width = max(float(reach) / 8, 1e-3)

    scores = []
    for rows in torch.split(torch.arange(len(x)), ROWS_AT_ONCE):
        squared = squared_distances(rows)
        kernel, counted = torch.exp(-squared / width), squared.isfinite()
        same = y[rows, None] == their_classes
        if not signed:
            counted &= same
        total = (torch.where(same, kernel, -kernel) * counted).sum(1)
        scores.append(total / counted.sum(1).clamp(min=1))
    return torch.cat(scores).numpy()
