"""A 2-D layout by t-SNE (van der Maaten and Hinton, 2008).

Neighbours attract exactly. The push between all pairs is estimated at each step from a random few,
so the time grows linearly with the points.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse

from goldloop_workers.learning.features.graph import ROWS_AT_ONCE
from goldloop_workers.learning.features.views import principal_axes

NEIGHBOURS = 15
PUSHERS = 256
STEPS = 400
MIN_STEPS = 60
# Neighbours first pull this much harder, so that clusters gather before they spread out.
EXAGGERATION = 8.0
EARLY_SHARE = 0.25
MOMENTUM = 0.8
MAX_STEP = 1.0


def lay_out(points: NDArray[np.float32]) -> NDArray[np.float32]:
    """Unit rows [N, d] as places [N, 2] from 0 to 1."""
    count, rows = len(points), torch.from_numpy(points)
    if count < 3:
        return np.linspace((0.4, 0.5), (0.6, 0.5), count, dtype=np.float32)
    generator = torch.Generator().manual_seed(0)
    links = _links(rows)
    first, second = (torch.from_numpy(each).long() for each in links.coords)
    pulls = torch.from_numpy(links.data)
    start = torch.nn.functional.pad(rows @ principal_axes(rows.T @ rows, 2), (0, 1))[:, :2]
    # [2, N]. The noise parts equal items.
    places = (start + 0.01 * torch.randn(count, 2, generator=generator)).T.contiguous()
    speed = torch.zeros_like(places)
    steps = min(STEPS, MIN_STEPS + count // 2)
    for step in range(steps):
        apart = places.index_select(1, second) - places.index_select(1, first)
        apart *= pulls / (1 + apart.square().sum(0))
        pull = torch.zeros_like(places).index_add_(1, first, apart).index_add_(1, second, -apart)
        done = step / steps
        force = pull + _push(places, generator) / (EXAGGERATION if done < EARLY_SHARE else 1)
        speed = (MOMENTUM * speed + min(1, 2 * (1 - done)) * force).clamp_(-MAX_STEP, MAX_STEP)
        places += speed
    low, high = places.amin(1), places.amax(1)
    return ((places.T - low) / (high - low).clamp(min=1e-9)).numpy()


def _links(rows: torch.Tensor) -> sparse.coo_array:
    """Each pair of neighbours once. A point's weights sum to 1 on average, and fall with rank."""
    count = max(1, min(NEIGHBOURS, len(rows) // 4))
    parts = torch.split(rows, ROWS_AT_ONCE)
    near = torch.cat([(part @ rows.T).topk(count + 1).indices for part in parts]).numpy()
    weights = np.tile(1 / np.arange(2, count + 3, dtype=np.float32), len(rows))
    owners = np.repeat(np.arange(len(rows)), count + 1)
    directed = sparse.coo_array((weights, (owners, near.ravel())), shape=(len(rows),) * 2)
    links = sparse.triu(directed + directed.T, 1, "coo")
    return links * np.float32(len(rows) / 2 / links.sum())


def _push(places: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    chosen = torch.randperm(places.shape[1], generator=generator)[:PUSHERS]
    squares, ones = places.square().sum(0, keepdim=True), torch.ones_like(places[:1])
    # 1 + the squared distances [PUSHERS, N], as one product.
    pushers = torch.cat([-2 * places, 1 + squares, ones])[:, chosen]
    kernel = (pushers.T @ torch.cat([places, ones, squares])).reciprocal_()
    total = kernel.sum() / places.shape[1]
    sums = torch.cat([places, ones])[:, chosen] @ kernel.square_()
    return (places * sums[2] - sums[:2]) / total
