"""What each modality's items show before the pool's axes are known: raw vectors, by view."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import normalize

from goldloop_workers.learning.features.lexical import Topics, find_topics
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.strategies.candidates import Sketches
from goldloop_workers.learning.tables.cells import read_record
from goldloop_workers.learning.tables.columns import Columns, find_columns

OWN = "own"  # The name of embeddings that did not come from `Encoder.encode`.
LEXICAL = "n-grams"
GRAPH = "neighbours"
COLUMNS = "columns"
PIXELS = "pixels"  # The image encoder that needs no download.
NOTHING = "nothing yet"  # Of images that no encoder has seen.
INNER = " (inner layer)"
# An encoder's vector is two views side by side. This ends the name of the second.
SECOND_HALF = {"text": INNER, "table": INNER, "image": " (detail)"}
# Beside a pretrained encoder, pixels start with this weight, and the labels may raise it.
PIXEL_WEIGHT = 0.05

# The farthest apart that near-copies are, in units of the pool's radius.
COPY_DISTANCE = 0.3
# With fewer features, distinct records come close by chance, and the distance shrinks in step.
COPY_FEATURES = 20
RADIUS_IMAGES = 1024


@dataclass(frozen=True, eq=False)
class Reader:
    modality: str
    topics: Topics | None  # For texts, and for a table's text columns.
    columns: Columns | None
    copy_distance: float = 1.0  # Between the points of `sketch`, before they are scaled.

    def read(self, items: Items) -> dict[str, torch.Tensor]:
        """Vectors [N, d] by view. Zeros stand for "unknown"."""
        found: dict[str, torch.Tensor] = {}
        for name, vectors in items.embeddings.items():
            found |= self._halves(name, vectors)
        texts = items.texts
        if self.columns is not None:
            records = [read_record(text) for text in texts]
            found[COLUMNS], texts = self.columns.values(records), self.columns.words(records)
        if self.topics is not None:
            found[LEXICAL] = self.topics.embed(texts)
        return found

    def sketch(self, items: Items) -> Sketches:
        if self.columns is not None:
            records = [read_record(text) for text in items.texts]
            points = self.columns.values(records) / self.copy_distance
            return Sketches(self.columns.words(records), points)
        if self.modality == "text":
            return Sketches(items.texts, torch.zeros(len(items), 0))
        if not items.embeddings:  # Only equal files are known to be copies.
            digests = [list(sha256(text.encode()).digest()) for text in items.texts]
            return Sketches([""] * len(items), torch.tensor(digests).float())
        return Sketches([""] * len(items), self.looks(items) / self.copy_distance)

    def looks(self, images: Items) -> torch.Tensor:
        """All that the encoders saw, each view at length 1."""
        return torch.cat([normalize(part) for part in self.read(images).values()], 1)

    def _halves(self, name: str, embeddings: NDArray[Any]) -> dict[str, torch.Tensor]:
        vectors = torch.tensor(np.ascontiguousarray(embeddings)).float().nan_to_num_(0, 0, 0)
        if name == OWN or vectors.shape[1] % 2:
            return {name: vectors}
        names = name, name + SECOND_HALF[self.modality]
        return dict(zip(names, vectors.chunk(2, dim=1), strict=True))


def usual_weights(names: Collection[str]) -> dict[str, float]:
    """How much each view counts before any label."""
    pixels = {PIXELS, PIXELS + SECOND_HALF["image"]}
    outdone = bool(set(names) - pixels - {GRAPH})
    return {name: PIXEL_WEIGHT if outdone and name in pixels else 1.0 for name in names}


def find_reader(sample: Items, topic_width: int) -> Reader:
    """From items in random order."""
    if sample.modality == "image":
        reader = Reader("image", None, None)
        if not sample.embeddings:
            return reader
        looks = reader.looks(sample.take(np.arange(min(len(sample), RADIUS_IMAGES))))
        radius = float(looks.var(0, correction=0).sum().sqrt())
        return replace(reader, copy_distance=max(COPY_DISTANCE * radius, 1e-2))
    if sample.modality == "text":
        return Reader("text", find_topics(sample.texts, topic_width), None)
    records = [read_record(text) for text in sample.texts]
    columns = find_columns(records)
    topics = find_topics(columns.words(records), topic_width) if columns.worded else None
    distance = COPY_DISTANCE * min(max(len(columns.features), 1) / COPY_FEATURES, 1)
    return Reader("table", topics, columns, distance)
