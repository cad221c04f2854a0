"""Items as points, and each one's nearest others, in time that grows about as the items do."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from goldloop_workers.learning.features.graph import largest
from goldloop_workers.learning.features.readers import INNER, Reader, find_reader
from goldloop_workers.learning.features.views import principal_axes
from goldloop_workers.learning.items import Embeddings, Items, Ragged, Rows

SAMPLE = 4_096
AT_ONCE = 4_096
WIDTHS = {"text": 64, "table": 64, "image": 256}
NEIGHBOURS = 8
EXACT_ITEMS = 12_000
# Beyond that, the points are halved again and again, and each meets those in its own leaf.
LEAF = 1_024
# Texts' copies are found by their letters, so their neighbours can be rougher.
TREES = {"text": 3, "table": 5, "image": 6}


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Nearest first. Distances are in units of the points' radius, and infinite for none."""

    rows: torch.Tensor  # [N, NEIGHBOURS]
    distances: torch.Tensor


def neighbours_of(items: Items, rows: Rows) -> Neighbours | None:
    """Among these rows, and by place in them. None if there is nothing to place them by."""
    points = _points(items, rows) if len(rows) > 1 else None
    if points is None:
        return None
    found = torch.arange(len(rows))[:, None].repeat(1, NEIGHBOURS)
    squares = torch.full(found.shape, torch.inf)
    generator = torch.Generator().manual_seed(0)
    exact = len(rows) <= EXACT_ITEMS
    for _ in range(1 if exact else TREES[items.modality]):
        everything = torch.arange(len(rows))
        for leaf in [everything] if exact else _leaves(points, everything, generator):
            theirs = points[leaf]
            halves = theirs.square().sum(1) / -2
            for part, mine in zip(torch.split(leaf, LEAF), torch.split(theirs, LEAF), strict=True):
                best = largest(torch.addmm(halves, mine, theirs.T), min(NEIGHBOURS + 1, len(leaf)))
                new, apart = leaf[best], (theirs[best] - mine[:, None]).square_().sum(2)
                known = (new[:, :, None] == found[part][:, None]).any(2) | (new == part[:, None])
                apart = torch.cat([squares[part], apart.masked_fill_(known, torch.inf)], 1)
                squares[part], kept = apart.topk(NEIGHBOURS, largest=False)
                found[part] = torch.cat([found[part], new], 1).gather(1, kept)
    return Neighbours(found, squares.sqrt_())


def _leaves(
    points: torch.Tensor, rows: torch.Tensor, generator: torch.Generator
) -> Iterator[torch.Tensor]:
    if len(rows) <= LEAF:
        yield rows
        return
    sample = points[rows[torch.randint(len(rows), (256,), generator=generator)]]
    sample -= sample.mean(0)
    # A random direction, drawn towards those in which the points spread.
    direction = sample.T @ (sample @ sample[:16].sum(0))
    along = torch.cat([points[part] @ direction for part in torch.split(rows, AT_ONCE)])
    order = np.argpartition(along.numpy(), len(rows) // 2)
    for half in rows[order].chunk(2):
        yield from _leaves(points, half, generator)


def _points(items: Items, rows: Rows) -> torch.Tensor | None:
    """[N, width], centred, with a radius of about 1."""
    sample = _whole(items, np.random.default_rng(0).permutation(rows)[:SAMPLE])
    width = WIDTHS[items.modality]
    encoded = items.modality != "table" and bool(items.embeddings)
    reader = Reader(items.modality, None, None) if encoded else find_reader(sample, width)
    moments = {}
    for name, view in reader.read(sample).items():
        # Inner layers would link items of like form, not meaning.
        if not name.endswith(INNER) and (radius := view.var(0, correction=0).sum().sqrt()) > 1e-6:
            moments[name] = view.mean(0), radius
    if not moments:
        return None

    def joined(some: Items) -> torch.Tensor:
        views = reader.read(some)
        parts = [(views[name] - mean) / radius for name, (mean, radius) in moments.items()]
        return torch.cat(parts, 1).div_(len(parts) ** 0.5)

    seen = joined(sample)
    axes = principal_axes(seen.T @ seen, width)
    points = torch.empty(len(rows), axes.shape[1])
    for start in range(0, len(rows), AT_ONCE):
        points[start : start + AT_ONCE] = (
            joined(_whole(items, rows[start : start + AT_ONCE])) @ axes
        )
    # In a few dimensions, an item unlike the rest would be short, and so near to everything.
    return torch.nn.functional.normalize(points) if items.modality == "text" else points


def _whole(items: Items, rows: Rows) -> Items:
    """With one vector for each item."""
    some = replace(items, tuned=None).take(rows)
    return replace(some, embeddings={name: _pooled(e) for name, e in some.embeddings.items()})


def _pooled(embeddings: Embeddings) -> Embeddings:
    if not isinstance(embeddings, Ragged):
        return embeddings
    vectors, starts = (
        torch.from_numpy(embeddings.vectors).float(),
        torch.from_numpy(embeddings.starts),
    )
    return torch.nn.functional.embedding_bag(torch.arange(len(vectors)), vectors, starts).numpy()
