"""The pool: everything that is learned from the items before any label."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import NDArray

from goldloop.errors import Refusal
from goldloop_workers.learning.device import best_device
from goldloop_workers.learning.features.graph import Graph, build_graph
from goldloop_workers.learning.features.readers import (
    COLUMNS,
    GRAPH,
    INNER,
    LEXICAL,
    NOTHING,
    OWN,
    Reader,
    find_reader,
    usual_weights,
)
from goldloop_workers.learning.features.views import Axes, Blend, Globe, Views, find_axes
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.model import Classes
from goldloop_workers.learning.strategies.candidates import Sketches

# Only so many items are described ahead of time, which bounds time and memory for any pool.
REFERENCE_ITEMS = 16_384
VIEW_WIDTH = 128
LONE_VIEW_WIDTH = 256  # For n-grams with no encoder beside them, and for users' own embeddings.
GRAPH_WIDTH = 192
ITEMS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class Describer:
    """Turns any items into views, one by one: an item's views depend only on it and the pool."""

    reader: Reader
    axes: dict[str, Axes | Globe]
    joint: Axes
    graph: Graph | None
    smoothed: Axes

    def describe(self, items: Items, *, graph: bool = True) -> Views:
        """The view of an encoder that `items` lack is all zeros."""
        found = self.reader.read(items)
        views = {}
        for name, axes in self.axes.items():
            raw = found.get(name, torch.zeros(len(items), len(axes.mean)))
            if raw.shape[1] != len(axes.mean):
                raise Refusal(f"The embeddings from {name} are not as wide as the pool's.")
            views[name] = axes.project(raw.to(axes.mean.device))
        if graph and self.graph:
            points = self.joint.project(_outer(views))
            views[GRAPH] = self.smoothed.project(self.graph.smooth(points))
        return views

    def serving(self, blend: Blend) -> Describer:
        """Without the graph, which is large and dear to look up, unless the blend reads it."""
        return self if GRAPH in blend.weights else replace(self, graph=None)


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
                views[name][part] = view  # type: ignore[index]
        return views

    def outside_views(self, items: Items) -> Views:
        """Views of items from outside the pool, kept for as long as the caller keeps `items`."""
        if items not in self._outsiders:
            self._outsiders[items] = _in_parts(self.describer.describe, items)
        return self._outsiders[items]

    def sketcher(self, rows: NDArray[np.int64]) -> Callable[[NDArray[np.int64]], Sketches]:
        """`Candidates.sketch`, for candidates that are these rows."""
        return lambda places: self.describer.reader.sketch(self.items.take(rows[places]))

    def name_views(self, classes: Classes, *, graph: bool = True) -> Views | None:
        """Views of the classes' names. Only among texts is a name like an item."""
        if self.items.modality != "text":
            return None
        return self.describer.describe(Items(classes.texts, classes.embeddings), graph=graph)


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
    blank = Items(["{}" if items.modality == "table" else ""], {}, items.modality)
    sample = replace(items, tuned=None).take(rows) if len(items) else blank
    topic_width = VIEW_WIDTH if sample.embeddings else LONE_VIEW_WIDTH
    reader = find_reader(sample, topic_width)
    found = _in_parts(reader.read, sample) or {NOTHING: torch.zeros(len(sample), 1)}
    axes: dict[str, Axes | Globe] = {}
    views: Views = {}
    for name in list(found):
        vectors = found.pop(name).to(device)
        if name == COLUMNS:
            axes[name] = Globe(vectors.mean(0))
        else:
            width = {OWN: LONE_VIEW_WIDTH, LEXICAL: topic_width}.get(name, VIEW_WIDTH)
            axes[name] = find_axes(vectors, width, lengths_matter=name == OWN)
        views[name] = axes[name].project(vectors)

    outer = _outer(views)
    joint = find_axes(outer, GRAPH_WIDTH)
    graph, smooth = build_graph(joint.project(outer))
    smoothed = find_axes(smooth, VIEW_WIDTH)
    views[GRAPH] = smoothed.project(smooth)
    variances = {name: view.square().mean(0).cpu() for name, view in views.items()}
    describer = Describer(reader, axes, joint, graph, smoothed)
    return Pool(items, device, describer, views, slots, variances)


def _outer(views: Views) -> torch.Tensor:
    """What neighbours are judged by. Inner layers would link items of like form, not meaning."""
    weights = usual_weights(views)
    outer = [name for name in views if not name.endswith(INNER)]
    return torch.cat([views[name] * weights[name] ** 0.5 for name in outer], 1)


def _in_parts(describe: Callable[[Items], Views], items: Items) -> Views:
    rows = np.array_split(np.arange(len(items)), 1 + len(items) // ITEMS_AT_ONCE)
    parts = [describe(items.take(part)) for part in rows]
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
