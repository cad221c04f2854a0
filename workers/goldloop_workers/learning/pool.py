"""The pool: everything that is learned from the items before any label."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import NDArray

from goldloop.errors import Refusal
from goldloop_workers.learning.device import best_device
from goldloop_workers.learning.graph import Graph, build_graph
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.lexical import Topics, find_topics
from goldloop_workers.learning.views import Axes, Views, find_axes

# Only so many items are described ahead of time, which bounds time and memory for any pool.
REFERENCE_ITEMS = 16_384
VIEW_WIDTH = 128
LONE_VIEW_WIDTH = 256  # For n-grams with no encoder beside them, and for users' own embeddings.
GRAPH_WIDTH = 192
ITEMS_AT_ONCE = 2048

OWN = "own"  # The name of embeddings that did not come from `Encoder.encode`.
LEXICAL = "n-grams"
GRAPH = "neighbours"
INNER = " (inner layer)"


@dataclass(frozen=True, eq=False)
class Describer:
    """Turns any items into views, one by one: an item's views depend only on it and the pool."""

    topics: Topics
    axes: dict[str, Axes]
    joint: Axes
    graph: Graph
    smoothed: Axes

    def describe(self, items: Items, *, graph: bool = True) -> Views:
        """The view of an encoder that `items` lack is all zeros."""
        found = {LEXICAL: self.topics.embed(items.texts)}
        for name, vectors in items.embeddings.items():
            found |= _layers(name, vectors)
        views = {}
        for name, axes in self.axes.items():
            raw = found.get(name, torch.zeros(len(items), len(axes.mean)))
            if raw.shape[1] != len(axes.mean):
                raise Refusal(f"The embeddings from {name} are not as wide as the pool's.")
            views[name] = axes.project(raw.to(axes.mean.device))
        if graph:
            points = self.joint.project(_outer(views))
            views[GRAPH] = self.smoothed.project(self.graph.smooth(points))
        return views


@dataclass(frozen=True, eq=False)
class Pool:
    """Items, and the views of a random reference sample: all of them, unless they are many."""

    items: Items
    device: torch.device
    describer: Describer
    reference: Views  # In random order.
    slots: NDArray[np.int32]  # [N] where each item is in `reference`, or -1
    variances: dict[str, torch.Tensor]  # Of each view's columns.
    _outsiders: WeakKeyDictionary[Items, Views] = field(default_factory=WeakKeyDictionary)

    def __len__(self) -> int:
        return len(self.items)

    def views(self, rows: NDArray[np.int64], *, graph: bool = True) -> Views:
        """Views of the pool's own items."""
        slots = torch.from_numpy(self.slots[rows].clip(min=0)).to(self.device)
        views = {
            name: view.index_select(0, slots)
            for name, view in self.reference.items()
            if graph or name != GRAPH
        }
        missing = np.flatnonzero(self.slots[rows] < 0)
        for start in range(0, len(missing), ITEMS_AT_ONCE):
            part = missing[start : start + ITEMS_AT_ONCE]
            described = self.describer.describe(self.items.take(rows[part]), graph=graph)
            for name, view in described.items():
                views[name][part] = view
        return views

    def outside_views(self, items: Items) -> Views:
        """Views of items from outside the pool, kept for as long as the caller keeps `items`."""
        if items not in self._outsiders:
            self._outsiders[items] = _in_parts(self.describer.describe, items)
        return self._outsiders[items]


def prepare_pool(items: Items) -> Pool:
    """Do the label-free work, once. Keep the result between rounds."""
    for name, vectors in items.embeddings.items():
        if vectors.ndim != 2 or len(vectors) != len(items) or not vectors.shape[1]:
            raise Refusal(f"{len(items):,} items have embeddings {vectors.shape} from {name}.")
    device = best_device()
    rows = np.random.default_rng(0).permutation(len(items))[:REFERENCE_ITEMS]
    slots = np.full(len(items), -1, dtype=np.int32)
    slots[rows] = np.arange(len(rows))
    # A blank stands in for an empty pool, so that nothing below needs to know of one.
    sample = Items([items.texts[row] for row in rows.tolist()] or [""])
    embeddings = items.embeddings if len(items) else {}
    axes: dict[str, Axes] = {}
    views: Views = {}

    def add_view(name: str, vectors: torch.Tensor, width: int) -> None:
        axes[name] = find_axes(vectors.to(device), width, lengths_matter=name == OWN)
        views[name] = axes[name].project(vectors.to(device))

    for name, vectors in embeddings.items():
        for layer, part in _layers(name, vectors[rows]).items():
            add_view(layer, part, LONE_VIEW_WIDTH if name == OWN else VIEW_WIDTH)
    width = VIEW_WIDTH if embeddings else LONE_VIEW_WIDTH
    topics = find_topics(sample.texts, width)
    lexical = _in_parts(lambda part: {LEXICAL: topics.embed(part.texts)}, sample)
    add_view(LEXICAL, lexical[LEXICAL], width)

    outer = _outer(views)
    joint = find_axes(outer, GRAPH_WIDTH)
    graph, smooth = build_graph(joint.project(outer))
    smoothed = find_axes(smooth, VIEW_WIDTH)
    views[GRAPH] = smoothed.project(smooth)
    variances = {name: view.square().mean(0).cpu() for name, view in views.items()}
    describer = Describer(topics, axes, joint, graph, smoothed)
    return Pool(items, device, describer, views, slots, variances)


def _layers(name: str, embeddings: NDArray[Any]) -> dict[str, torch.Tensor]:
    """Split what `Encoder.encode` joined: the last layer, then an inner one."""
    vectors = torch.tensor(np.ascontiguousarray(embeddings)).float().nan_to_num_(0, 0, 0)
    if name == OWN or vectors.shape[1] % 2:
        return {name: vectors}
    return dict(zip((name, name + INNER), vectors.chunk(2, dim=1), strict=True))


def _outer(views: Views) -> torch.Tensor:
    """What neighbours are judged by. Inner layers would link items of like form, not meaning."""
    return torch.cat([view for name, view in views.items() if not name.endswith(INNER)], 1)


def _in_parts(describe: Callable[[Items], Views], items: Items) -> Views:
    rows = np.array_split(np.arange(len(items)), 1 + len(items) // ITEMS_AT_ONCE)
    parts = [describe(items.take(part)) for part in rows]
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
