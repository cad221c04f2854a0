"""Items as a learner sees them: their content and embeddings, with no id and no label."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int64]
Arrays = dict[str, NDArray[Any]]

# Marks a field that predicting does not read. An exported model leaves it out.
TRAINING_ONLY = {"training_only": True}


@dataclass(frozen=True, eq=False)
class Ragged:
    """Several vectors for each item, such as one for each token, laid end to end."""

    vectors: NDArray[Any]  # [total, d]
    lengths: Rows  # [N]

    @cached_property
    def starts(self) -> Rows:
        return np.cumsum(self.lengths) - self.lengths

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, rows: Rows | NDArray[np.bool_]) -> Ragged:
        lengths = self.lengths[rows]
        shifts = self.starts[rows] - (np.cumsum(lengths) - lengths)
        return Ragged(self.vectors[np.repeat(shifts, lengths) + np.arange(lengths.sum())], lengths)


# [N, d], or ragged from a token encoder. Only a few rows are ever read at a time, so they may be
# memory-mapped.
Embeddings = Any


def to_arrays(embeddings: Embeddings) -> Arrays:
    """The form in which embeddings are stored."""
    if isinstance(embeddings, Ragged):
        return {"vectors": embeddings.vectors, "lengths": embeddings.lengths}
    return {"vectors": embeddings}


def of_arrays(arrays: Arrays) -> Embeddings:
    vectors = arrays["vectors"]
    return Ragged(vectors, arrays["lengths"]) if "lengths" in arrays else vectors


def stored_text(content: str | bytes) -> str:
    """What `Items.texts` holds of what an encoder reads."""
    return content if isinstance(content, str) else hashlib.sha256(content).hexdigest()


def predicate_rows(predicates: Sequence[Sequence[int] | None]) -> Rows | None:
    return np.array([each or (0, 0) for each in predicates], np.int64) if any(predicates) else None


@dataclass(frozen=True, eq=False)
class Items:
    # A text, a table's record as a JSON object, or an image's SHA-256.
    texts: Sequence[str]
    # By encoder name. There may be none.
    embeddings: Mapping[str, Embeddings] = field(default_factory=dict)
    modality: str = "text"
    # From a fine-tuned encoder, which has seen labels and so has no say in out-of-fold scores.
    tuned: Embeddings | None = None
    # [N, 2], where each item's predicate starts and ends; both 0 if it has none.
    predicates: Rows | None = None

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: Rows) -> Items:
        return Items(
            [self.texts[row] for row in rows.tolist()],
            {name: vectors[rows] for name, vectors in self.embeddings.items()},
            self.modality,
            None if self.tuned is None else self.tuned[rows],
            None if self.predicates is None else self.predicates[rows],
        )
