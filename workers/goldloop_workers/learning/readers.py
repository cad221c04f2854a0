"""What each modality's items show before the pool's axes are known: raw vectors, by view."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import normalize

from goldloop_workers.learning.candidates import Sketches
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.lexical import Topics, find_topics
from goldloop_workers.learning.tables.cells import read_record
from goldloop_workers.learning.tables.columns import Columns, find_columns

OWN = "own"  # The name of embeddings that did not come from `Encoder.encode`.
LEXICAL = "n-grams"
COLUMNS = "columns"
NOTHING = "nothing yet"  # Of images that no encoder has seen.
INNER = " (inner layer)"
# An encoder's vector is two views side by side. This ends the name of the second.
SECOND_HALF = {"text": INNER, "table": INNER, "image": " (detail)"}

# The farthest apart that near-copies are: records in units of the pool's radius, and images as
# unit embeddings.
RECORD_COPY_DISTANCE = 0.1
IMAGE_COPY_DISTANCE = 0.3


@dataclass(frozen=True, eq=False)
class Reader:
    modality: str
    topics: Topics | None  # For texts, and for a table's text columns.
    columns: Columns | None

    def read(self, items: Items) -> dict[str, torch.Tensor]:
        """Vectors [N, d] by view. Zeros stand for "unknown"."""
        found = {}
        for name, vectors in items.embeddings.items():
            found |= self._halves(name, vectors)
        return found | self.read_content(items.texts)

    def read_content(self, texts: Sequence[str]) -> dict[str, torch.Tensor]:
        """The views that need no encoder."""
        if self.columns is None:
            return {LEXICAL: self.topics.embed(texts)} if self.topics else {}
        records = [read_record(text) for text in texts]
        found = {COLUMNS: self.columns.values(records)}
        if self.topics:
            found[LEXICAL] = self.topics.embed(self.columns.words(records))
        return found

    def sketch(self, items: Items) -> Sketches:
        if self.columns is not None:
            records = [read_record(text) for text in items.texts]
            points = self.columns.values(records) / RECORD_COPY_DISTANCE
            return Sketches(self.columns.words(records), points)
        if self.modality == "text":
            return Sketches(items.texts, torch.zeros(len(items), 0))
        if not items.embeddings:  # Only equal files are known to be copies.
            digests = [list(sha256(text.encode()).digest()) for text in items.texts]
            return Sketches([""] * len(items), torch.tensor(digests).float())
        joined = torch.cat([normalize(part) for part in self.read(items).values()], 1)
        return Sketches([""] * len(items), normalize(joined) / IMAGE_COPY_DISTANCE)

    def _halves(self, name: str, embeddings: NDArray[Any]) -> dict[str, torch.Tensor]:
        vectors = torch.tensor(np.ascontiguousarray(embeddings)).float().nan_to_num_(0, 0, 0)
        if name == OWN or vectors.shape[1] % 2:
            return {name: vectors}
        names = name, name + SECOND_HALF[self.modality]
        return dict(zip(names, vectors.chunk(2, dim=1), strict=True))


def find_reader(sample: Items, topic_width: int) -> Reader:
    """From items in random order."""
    if sample.modality == "image":
        return Reader("image", None, None)
    if sample.modality == "text":
        return Reader("text", find_topics(sample.texts, topic_width), None)
    records = [read_record(text) for text in sample.texts]
    columns = find_columns(records)
    topics = find_topics(columns.words(records), topic_width) if columns.worded else None
    return Reader("table", topics, columns)
