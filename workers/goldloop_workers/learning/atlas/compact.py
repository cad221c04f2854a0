"""One short vector for any item, by a projection that is fitted once and kept as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import normalize

from goldloop_workers.learning.features.lexical import Topics
from goldloop_workers.learning.features.readers import (
    COLUMNS,
    INNER,
    LEXICAL,
    OWN,
    Reader,
    find_reader,
    usual_weights,
)
from goldloop_workers.learning.features.views import AXIS_ITEMS, Axes, Views, find_axes, wrap
from goldloop_workers.learning.items import Arrays, Embeddings, Items, Ragged
from goldloop_workers.learning.tables.cells import read_record
from goldloop_workers.learning.tables.columns import find_columns

SAMPLE_ITEMS = AXIS_ITEMS
WIDTH = 128
# Beside an encoder, shared words only break ties.
LEXICAL_WEIGHT = 0.25
ITEMS_PER_CELL = 8  # Of the sample.
CELL_STEPS = 8
JOINT = "joint"
TOKENS = " (tokens)"


@dataclass(frozen=True, eq=False)
class Projection:
    reader: Reader
    axes: dict[str, Axes]  # Of each view but a table's columns, and of them all together.

    def project(self, items: Items) -> NDArray[np.float32]:
        """Unit rows [N, WIDTH or less]."""
        return self.axes[JOINT].project(_join(_read(self.reader, items), self.axes)).numpy()

    def arrays(self) -> Arrays:
        parts = {**self.axes, "topics": self.reader.topics}
        return {
            f"{field} {name}": np.ascontiguousarray(value)
            for name, part in parts.items()
            if part
            for field, value in vars(part).items()
        }


def fit(sample: Items) -> Projection:
    """From items in random order."""
    reader = find_reader(sample, WIDTH)
    found = _read(reader, sample)
    axes = {
        name: find_axes(vectors, WIDTH, lengths_matter=name == OWN)
        for name, vectors in found.items()
        if name != COLUMNS
    }
    return Projection(reader, axes | {JOINT: find_axes(_join(found, axes), WIDTH)})


def restore(arrays: Arrays, modality: str, records: Sequence[str]) -> Projection:
    """A table's columns are no arrays, so they are found again in the sample's `records`."""
    tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    names = [name.removeprefix("mean ") for name in arrays if name.startswith("mean ")]
    axes = {
        name: Axes(*(tensors[f"{field} {name}"] for field in ("origin", "mean", "directions")))
        for name in names
    }
    topics = Topics(arrays["grams topics"], tensors["loadings topics"]) if LEXICAL in axes else None
    columns = find_columns(list(map(read_record, records))) if modality == "table" else None
    return Projection(Reader(modality, topics, columns), axes)


def mean_of_tokens(name: str, embeddings: Embeddings) -> tuple[str, NDArray[np.float32]]:
    """One vector for each item, and the name that it goes by."""
    if not isinstance(embeddings, Ragged):
        return name, embeddings
    tokens = torch.tensor(embeddings.vectors).float()
    means = torch.segment_reduce(tokens, "sum", lengths=torch.tensor(embeddings.lengths))
    return name + TOKENS, normalize(means).numpy()


def find_cells(points: NDArray[np.float32]) -> NDArray[np.float32]:
    """Centres by spherical k-means, of points in random order."""
    sample = torch.from_numpy(points)
    centres = sample[: 1 + len(sample) // ITEMS_PER_CELL]
    for _ in range(CELL_STEPS):
        centres = normalize(centres.index_add(0, (sample @ centres.T).argmax(1), sample))
    return centres.numpy()


def _read(reader: Reader, items: Items) -> Views:
    tokens = {name: each for name, each in items.embeddings.items() if name.endswith(TOKENS)}
    whole = {name: each for name, each in items.embeddings.items() if name not in tokens}
    found = reader.read(replace(items, embeddings=whole))
    found |= {name: torch.tensor(each) for name, each in tokens.items()}
    # Inner layers would link items of like form, not meaning.
    return {name: found[name] for name in sorted(found) if not name.endswith(INNER)}


def _join(found: Views, axes: dict[str, Axes]) -> torch.Tensor:
    weights = usual_weights(found)
    if set(found) - {LEXICAL, COLUMNS}:
        weights[LEXICAL] = LEXICAL_WEIGHT
    views = {n: wrap(each) if n == COLUMNS else axes[n].project(each) for n, each in found.items()}
    return torch.cat([view * weights[name] ** 0.5 for name, view in views.items()], 1)
