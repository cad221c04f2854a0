"""How far an item lies from the pool. It needs no label, and so is the same in every round.

The views that a head reads keep only the pool's main axes, and what is new in an item is what
they drop. So distances here are between whole vectors.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch.nn.functional import normalize

from goldloop.errors import Refusal
from goldloop_workers.learning.features.lexical import HASH_BITS, count_grams
from goldloop_workers.learning.features.readers import COLUMNS, LEXICAL, OWN, PIXELS
from goldloop_workers.learning.items import Embeddings, Items, Ragged
from goldloop_workers.learning.tables.cells import read_record
from goldloop_workers.learning.tables.columns import Columns, find_columns

LANDMARKS = 8192
NEIGHBOURS = 3
ITEMS_AT_ONCE = 512
SKETCH_WIDTH = 512
GRAMS = range(3, 5)
# Stored in float16, so that a copy of a landmark lies about this far from it.
ROUNDING = 1e-2


@dataclass(frozen=True, eq=False)
class Placer:
    """Turns items into points, in which each source of vectors varies equally over the pool."""

    columns: Columns | None
    # Where no encoder reads the words: the pool's n-grams, and then the IDF of each and of others.
    grams: NDArray[np.int32] | None
    rarities: NDArray[np.float32] | None
    means: dict[str, torch.Tensor]
    radii: dict[str, float]

    def place(self, items: Items) -> torch.Tensor:
        found = self.read(items)
        if any(found[name].shape[1] != len(mean) for name, mean in self.means.items()):
            raise Refusal("The embeddings are not as wide as the pool's.")
        return self.join(found, len(items))

    def join(self, found: dict[str, torch.Tensor], count: int) -> torch.Tensor:
        parts = [(found[name] - mean) / self.radii[name] for name, mean in self.means.items()]
        return torch.cat([torch.zeros(count, 0), *parts], 1) / math.sqrt(len(parts) or 1)

    def read(self, items: Items) -> dict[str, torch.Tensor]:
        found = {name: _whole(name, each) for name, each in items.embeddings.items()}
        texts = items.texts
        if self.columns is not None:
            records = [read_record(text) for text in texts]
            excess = self.columns.excess(records)[:, None]
            found[COLUMNS] = torch.cat([self.columns.values(records), excess], 1)
            texts = self.columns.words(records)
        if self.grams is not None and self.rarities is not None:
            counts = count_grams(texts, GRAMS)
            places = self.grams.searchsorted(counts.indices)
            places[np.append(self.grams, [-1])[places] != counts.indices] = -1
            weights = counts.data * self.rarities[places] * (counts.indices % 2 * 2 - 1)
            folded = weights, counts.indices // 2 % SKETCH_WIDTH, counts.indptr
            sketch = sparse.csr_array(folded, (len(texts), SKETCH_WIDTH)).toarray()
            found[LEXICAL] = normalize(torch.from_numpy(sketch).float())
        return found


def _whole(name: str, embeddings: Embeddings) -> torch.Tensor:
    """One vector for each item. Of an encoder's two halves, the first tells of the content."""
    if isinstance(embeddings, Ragged):
        tokens = normalize(torch.tensor(embeddings.vectors).float())
        return normalize(
            torch.segment_reduce(tokens, "sum", lengths=torch.tensor(embeddings.lengths))
        )
    vectors = torch.tensor(np.asarray(embeddings)).float().nan_to_num_(0, 0, 0)
    return vectors if name in (OWN, PIXELS) else vectors.chunk(2, dim=1)[0]


@dataclass(frozen=True, eq=False)
class Familiarity:
    placer: Placer
    landmarks: torch.Tensor  # [R, d], a sample of the pool
    usual: NDArray[np.float32]  # [R], each one's distance from the others, in order

    @cached_property
    def _points(self) -> tuple[torch.Tensor, torch.Tensor]:
        points = self.landmarks.float()
        return points, points.square().sum(1)

    def distances(self, points: torch.Tensor, skipped: int = 0) -> NDArray[np.float32]:
        """The mean distance to the nearest landmarks, after the very nearest `skipped`."""
        landmarks, squares = self._points
        count, found = min(NEIGHBOURS + skipped, len(landmarks)), []
        for part in torch.split(points, ITEMS_AT_ONCE):
            nearest = torch.addmm(squares, part, landmarks.T, alpha=-2).topk(count, largest=False)
            apart = nearest.values + part.square().sum(1, keepdim=True)
            found.append(apart[:, min(skipped, count - 1) :].clamp(min=ROUNDING**2).sqrt().mean(1))
        return torch.cat(found).numpy()

    def unfamiliarity(self, items: Items) -> NDArray[np.float64]:
        """The share of the pool that lies nearer to the rest. Past the farthest it nears 1."""
        distances = self.distances(self.placer.place(items)).astype(np.float64)
        nearer = self.usual.searchsorted(distances * (1 - 1e-4))
        beyond = (1 - self.usual[-1] / distances).clip(min=0)
        shares: NDArray[np.float64] = (nearer + beyond) / (len(self.usual) + 1)
        return shares


def find_familiarity(pool: Items) -> Familiarity:
    """Of a pool with at least one item."""
    rows = np.sort(np.random.default_rng(0).permutation(len(pool))[:LANDMARKS])
    pool = replace(pool, tuned=None)
    placer = _unscaled(pool, [pool.texts[row] for row in rows.tolist()])
    parts = [placer.read(pool.take(part)) for part in np.array_split(rows, 1 + len(rows) // 256)]
    found = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
    if found.keys() - {PIXELS}:  # A pretrained encoder outdoes them.
        found.pop(PIXELS, None)
    means = {name: each.mean(0) for name, each in found.items()}
    radii = {
        name: float(each.var(0, correction=0).sum().sqrt()) or 1.0 for name, each in found.items()
    }
    placer = replace(placer, means=means, radii=radii)
    landmarks = placer.join(found, len(rows)).half()
    unset = Familiarity(placer, landmarks, np.empty(0, np.float32))
    return replace(unset, usual=np.sort(unset.distances(landmarks.float(), skipped=1)))


def _unscaled(pool: Items, texts: list[str]) -> Placer:
    columns = None
    if pool.modality == "table":
        records = [read_record(text) for text in texts]
        columns = find_columns(records)
        texts = columns.words(records)
    if pool.modality == "image" or pool.embeddings or not any(texts):
        return Placer(columns, None, None, {}, {})
    spread = np.bincount(count_grams(texts, GRAMS).indices, minlength=1 << HASH_BITS)
    # One that a single landmark has counts as unseen, as it would if that item were new.
    grams = np.flatnonzero(spread > 1)
    rarities = 1 + np.log(len(texts) / np.append(spread[grams], 1))
    return Placer(columns, grams.astype(np.int32), rarities.astype(np.float32), {}, {})
