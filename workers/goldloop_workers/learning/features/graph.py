"""Features smoothed over the pool's nearest-neighbour graph, so that a cluster acts as one."""

from dataclasses import dataclass

import torch
from torch.nn.functional import embedding_bag

NEIGHBOURS = 10
MAX_NEIGHBOUR_SHARE = 0.05  # Of a small pool, so that it is not smoothed to a single point.
STEPS = 8
RESTART = 0.1  # The share of an item's own features that each step puts back.
ROWS_AT_ONCE = 512
GROUP = 16


@dataclass(frozen=True, eq=False)
class Graph:
    points: torch.Tensor  # [R, d], unit length
    diffused: torch.Tensor  # [R, d], one step short of smooth

    def smooth(self, points: torch.Tensor) -> torch.Tensor:
        """Take the last step for any points. They read the graph and do not change it."""
        return _step(points, self.diffused, nearest(points, self.points))


def build_graph(points: torch.Tensor) -> tuple[Graph, torch.Tensor]:
    """The graph, and its own points smoothed."""
    neighbours = nearest(points, points)
    diffused = points
    for _ in range(STEPS - 1):
        diffused = _step(points, diffused, neighbours)
    return Graph(points, diffused), _step(points, diffused, neighbours)


def nearest(queries: torch.Tensor, points: torch.Tensor) -> torch.Tensor:
    """Indices [Q, k] of the points with the largest dot product."""
    count = max(1, min(NEIGHBOURS, int(MAX_NEIGHBOUR_SHARE * len(points))))
    parts = torch.split(queries, ROWS_AT_ONCE)
    return torch.cat([largest(part @ points.T, count) for part in parts])


def largest(values: torch.Tensor, count: int) -> torch.Tensor:
    """`topk` of each row, several times as fast: the best values lie in the best groups."""
    rows, columns = values.shape
    groups = columns // GROUP
    if groups <= count:
        return values.topk(count).indices
    grouped = values[:, : GROUP * groups].view(rows, GROUP, groups)
    best = grouped.amax(1).topk(count, sorted=False).indices
    members = best[:, :, None] + groups * torch.arange(GROUP, device=values.device)
    rest = torch.arange(GROUP * groups, columns, device=values.device).expand(rows, -1)
    shortlist = torch.cat([members.flatten(1), rest], 1)
    return shortlist.gather(1, values.gather(1, shortlist).topk(count).indices)


def _step(own: torch.Tensor, diffused: torch.Tensor, neighbours: torch.Tensor) -> torch.Tensor:
    return embedding_bag(neighbours, diffused, mode="mean").lerp_(own, RESTART)
