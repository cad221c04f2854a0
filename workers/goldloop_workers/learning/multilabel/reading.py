"""Items as this learner reads them: the pool's views, and beside them the words of a text."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse

from goldloop_workers.learning.features.pool import Pool, prepare_pool
from goldloop_workers.learning.features.readers import GRAPH
from goldloop_workers.learning.features.views import Blend, Views
from goldloop_workers.learning.items import Items, Rows
from goldloop_workers.learning.multilabel.words import Vocabulary, find_vocabulary


@dataclass(frozen=True, eq=False)
class Reading:
    features: torch.Tensor  # [N, d]
    words: sparse.csr_array  # [N, W]
    views: Views  # A table's, which trees read. Otherwise none.

    @staticmethod
    def of(views: Views, words: sparse.csr_array, blend: Blend, modality: str) -> Reading:
        kept = blend.weights if modality == "table" else ()
        return Reading(blend.join(views), words, {name: views[name] for name in kept})

    def __len__(self) -> int:
        return len(self.features)

    def take(self, places: Rows | slice) -> Reading:
        views = {name: view[places] for name, view in self.views.items()}
        return Reading(self.features[places], self.words[places], views)


@dataclass(frozen=True, eq=False)
class WordPool:
    """A pool with its vocabulary, which is empty unless the items are texts."""

    pool: Pool
    vocabulary: Vocabulary
    reference_rows: Rows  # The pool's reference sample, in its order.
    reference_words: sparse.csr_array

    @property
    def items(self) -> Items:
        return self.pool.items

    @property
    def device(self) -> torch.device:
        return self.pool.device

    def words(self, rows: Rows) -> sparse.csr_array:
        slots = self.pool.slots[rows]
        known, missing = np.flatnonzero(slots >= 0), np.flatnonzero(slots < 0)
        fresh = self.vocabulary.find([self.items.texts[row] for row in rows[missing].tolist()])
        words = sparse.vstack([self.reference_words[slots[known]], fresh], format="csr")
        return words[np.argsort(np.concatenate([known, missing]))]

    def read(self, rows: Rows, blend: Blend) -> Reading:
        views = self.pool.views(rows, graph=GRAPH in blend.weights)
        return self.reading(views, self.words(rows), blend)

    def read_outside(self, items: Items, blend: Blend) -> Reading:
        return self.reading(
            self.pool.outside_views(items), self.vocabulary.find(items.texts), blend
        )

    def reading(self, views: Views, words: sparse.csr_array, blend: Blend) -> Reading:
        return Reading.of(views, words, blend, self.items.modality)


def prepare_words(items: Items) -> WordPool:
    pool = prepare_pool(items)
    rows = np.flatnonzero(pool.slots >= 0)
    rows = rows[np.argsort(pool.slots[rows])]
    texts = [items.texts[row] for row in rows.tolist()]
    vocabulary = find_vocabulary(texts if items.modality == "text" else [])
    return WordPool(pool, vocabulary, rows, vocabulary.find(texts))
