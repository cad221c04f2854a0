"""Finding the items that are copies, or near-copies, of some others."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from goldloop_workers.learning.features.lexical import both_ends, count_grams
from goldloop_workers.learning.items import Items

Flags = NDArray[np.bool_]

# Texts are near-copies from this Jaccard similarity of their character n-grams.
NEAR_TEXTS = 0.8
GRAMS = range(3, 5)
# MinHash. A pair that is just near shares one of the bands 19 times in 20, and a closer pair more.
BANDS, BAND_HASHES = 6, 4
MOST_HASHES = 64
# Of the texts that share a band with one, so many are compared with it.
MOST_COMPARED = 4
# Images are, from this cosine in every encoder's embeddings, seen from their mean.
NEAR_IMAGES = 0.98
AT_ONCE = 4_096

_NOT_WORDS = re.compile(r"[\W_]+")
_MIXERS = np.random.default_rng(0).integers(0, 2**31, MOST_HASHES).astype(np.uint32) * 2 + 1


class Originals:
    """Items to look for."""

    def __init__(self, items: Items) -> None:
        self._items = items
        keys = _keys(items)
        self._exact = set(keys)
        self._grams = _grams(keys if items.modality == "text" else [])
        bands = _bands(self._grams)
        self._orders = bands.argsort(1)
        self._bands = np.take_along_axis(bands, self._orders, 1)

    def copied(self, items: Items) -> Flags:
        """The same but for case, width, spacing and punctuation."""
        return np.array([key in self._exact for key in _keys(items)], bool)

    def nearly_copied(self, items: Items) -> Flags:
        found = self.copied(items)
        if near := {"text": self._near_texts, "image": self._near_images}.get(items.modality):
            for start in range(0, len(items) if len(self._items) else 0, AT_ONCE):
                rows = np.arange(start, min(start + AT_ONCE, len(items)))
                found[rows] |= near(items.take(rows))
        return found

    def _near_texts(self, items: Items) -> Flags:
        grams, pairs = _grams(_keys(items)), []
        for theirs, mine, order in zip(_bands(grams), self._bands, self._orders, strict=True):
            places = np.searchsorted(mine, theirs)[:, None] + np.arange(MOST_COMPARED)
            places = places.clip(max=len(mine) - 1)
            rows, steps = np.nonzero(mine[places] == theirs[:, None])
            pairs.append(np.stack([rows, order[places[rows, steps]]]))
        rows, originals = np.unique(np.hstack(pairs), axis=1)
        both = grams[rows].multiply(self._grams[originals]).sum(1)
        either = np.diff(grams.indptr)[rows] + np.diff(self._grams.indptr)[originals] - both
        return np.isin(np.arange(len(items)), rows[both >= NEAR_TEXTS * either])

    def _near_images(self, items: Items) -> Flags:
        near = np.full((len(items), len(self._items)), bool(items.embeddings))
        for name, vectors in items.embeddings.items():
            originals = self._items.embeddings[name].astype(np.float32)
            centre = np.vstack([originals, vectors]).mean(0)
            near &= _unit(vectors - centre) @ _unit(originals - centre).T >= NEAR_IMAGES
        return np.asarray(near.any(1))


def _unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    unit: NDArray[np.float32] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    return unit


def plain_text(text: str) -> str:
    """Without case and width."""
    return unicodedata.normalize("NFKC", text).casefold()


def _keys(items: Items) -> list[str]:
    if items.modality != "text":
        return list(items.texts)
    return [_NOT_WORDS.sub("", text) or text for text in map(plain_text, items.texts)]


def _grams(keys: Sequence[str], lengths: range = GRAMS) -> sparse.csr_array:
    """Each text has at least one, since it is padded."""
    if not keys:
        return sparse.csr_array((0, 1))
    grams = count_grams(list(map(both_ends, keys)), lengths)
    grams.data[:] = 1
    return grams


def _min_hashes(grams: sparse.csr_array, count: int) -> NDArray[np.uint32]:
    """[count, N]. Two texts agree in each with the Jaccard similarity of their n-grams."""
    found = np.zeros((count, grams.shape[0]), np.uint32)
    columns = grams.indices.astype(np.uint32)
    for number, mixer in enumerate(_MIXERS[:count] if len(columns) else ()):
        found[number] = np.minimum.reduceat(columns * mixer, grams.indptr[:-1])
    return found


def signatures(keys: Sequence[str], lengths: range) -> NDArray[np.uint8]:
    """[N, MOST_HASHES], a byte of each MinHash. No key may be empty."""
    parts = (
        _grams(keys[start : start + AT_ONCE], lengths) for start in range(0, len(keys), AT_ONCE)
    )
    found = [_min_hashes(part, MOST_HASHES).astype(np.uint8).T for part in parts]
    return np.ascontiguousarray(np.vstack([np.empty((0, MOST_HASHES), np.uint8), *found]))


def _bands(grams: sparse.csr_array) -> NDArray[np.uint64]:
    """[BANDS, N]"""
    found = np.zeros((BANDS, grams.shape[0]), np.uint64)
    for number, least in enumerate(_min_hashes(grams, BANDS * BAND_HASHES)):
        found[number % BANDS] = found[number % BANDS] * np.uint64(0x9E3779B97F4A7C15) + least
    return found
