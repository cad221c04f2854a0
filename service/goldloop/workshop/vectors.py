"""Compact vectors of a project's items, and the search for the nearest of them.

Each vector belongs to a cell, and a search reads only the cells nearest to its query.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from goldloop.store import Store

Ids = NDArray[np.int64]
Points = NDArray[np.float32]
Segment = Mapping[str, NDArray[Any]]

# A search compares about this many vectors, so it is exact in any smaller pool.
COMPARED = 100_000
ROWS_AT_ONCE = 2048  # Stay in cache.
WARM_PROJECTS = 4


class Index(BaseModel):
    """Where a project's vectors are kept."""

    folder: str
    # The encoders that they came from, with their revisions.
    sources: list[tuple[str, str]]
    # How many items there were when the projection was fitted.
    fitted: int
    segments: list[str] = []
    count: int = 0
    last_item_id: int = 0

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}.safetensors"


def pack(ids: Ids, points: Points, test: NDArray[np.bool_], centres: Points) -> Segment:
    """Unit rows [N, d] at one byte a number. `ids` rise."""
    largest = np.abs(points).max(1, keepdims=True).clip(min=1e-9)
    codes = (points / largest * 127).round().astype(np.int8)
    scales = 1 / np.linalg.norm(codes.astype(np.float32), axis=1).clip(min=1)
    cells = (points @ centres.T).argmax(1).astype(np.int16)
    return {"ids": ids, "codes": codes, "scales": scales, "cells": cells, "test": test}


@dataclass(frozen=True, eq=False)
class Vectors:
    segments: Sequence[Segment]
    centres: Points  # [cells, d]
    sizes: Ids  # [cells]

    def ids(self, *, test: bool) -> Ids:
        return np.concatenate([each["ids"][~each["test"] | test] for each in self.segments])

    def of(self, ids: Ids) -> Points:
        """Unit rows [N, d], and zeros for an item that has none."""
        points = np.zeros((len(ids), self.centres.shape[1]), np.float32)
        for each in self.segments:
            rows = each["ids"].searchsorted(ids).clip(max=len(each["ids"]) - 1)
            rows = rows[here := each["ids"][rows] == ids]
            points[here] = each["codes"][rows] * each["scales"][rows, None]
        return points

    def nearest(
        self, point: Points, count: int, *, test: bool, compared: int = COMPARED
    ) -> tuple[Ids, Points]:
        """Ids and cosines, the nearest first."""
        order = np.argsort(-self.centres @ point)
        probed = np.zeros(len(order), dtype=bool)
        probed[order[: 1 + self.sizes[order].cumsum().searchsorted(compared)]] = True
        ids, cosines = [], []
        for each in self.segments:
            rows = np.flatnonzero(probed.take(each["cells"]) & (~each["test"] | test))
            ids.append(each["ids"][rows])
            for part in np.array_split(rows, 1 + len(rows) // ROWS_AT_ONCE):
                codes = each["codes"].take(part, 0).astype(np.float32)
                cosines.append(np.einsum("nd,d->n", codes, point) * each["scales"][part])
        found, near = np.concatenate(ids), np.concatenate(cosines)
        best = np.argpartition(-near, count)[:count] if count < len(near) else np.arange(len(near))
        best = best[np.lexsort((found[best], -near[best]))]
        return found[best], near[best].clip(-1, 1)


def load(store: Store, project_id: int, index: Index) -> Vectors:
    """Kept in memory. After an import, only the files that are new are read."""
    shelf = _shelf(store, project_id)
    paths = [index.path(name) for name in ("cells", *index.segments)]
    if shelf.get("paths") != paths:
        old = shelf.get("files", {})
        files = {path: old.get(path) or store.files.arrays(path) for path in paths}
        cells, *segments = files.values()
        centres = cells["centres"]
        sizes = [np.bincount(each["cells"], minlength=len(centres)) for each in segments]
        # In one step, since other threads read the shelf.
        shelf.update(paths=paths, files=files, vectors=Vectors(segments, centres, np.sum(sizes, 0)))
    vectors: Vectors = shelf["vectors"]
    return vectors


@lru_cache(maxsize=WARM_PROJECTS)
def _shelf(store: Store, project_id: int) -> dict[str, Any]:
    return {}
