"""Hashed character n-grams, which need no download, no vocabulary and no word breaks."""

import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

HASH_BITS = 20
MAX_CHARACTERS = 1000
LONGEST_GRAM = 4
SKETCH_WIDTH = 256
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def count_grams(texts: Sequence[str]) -> sparse.csr_array:
    """Damped counts [N, 2**HASH_BITS] of each text's n-grams."""
    padded = [f" {unicodedata.normalize('NFKC', t[:MAX_CHARACTERS]).lower()} " for t in texts]
    joined = "".join(padded).encode("utf-32-le", errors="replace")
    points = np.frombuffer(joined, dtype=np.uint32).astype(np.uint64)
    owner = np.repeat(np.arange(len(texts)), [len(text) for text in padded])
    hashes = points * _MULTIPLIER
    keys = []
    for n in range(2, LONGEST_GRAM + 1):
        hashes = (hashes[:-1] + points[n - 1 :]) * _MULTIPLIER
        rows = owner[: len(hashes)]
        columns = (hashes >> np.uint64(64 - HASH_BITS)).astype(np.int64)
        keys.append(((rows << HASH_BITS) | columns)[rows == owner[n - 1 :]])
    distinct, counts = np.unique(np.concatenate(keys), return_counts=True)
    starts = np.searchsorted(distinct, np.arange(len(texts) + 1) << HASH_BITS)
    return sparse.csr_array(
        (1 + np.log(counts, dtype=np.float32), distinct & ((1 << HASH_BITS) - 1), starts),
        shape=(len(texts), 1 << HASH_BITS),
    )


def inverse_frequencies(counts: sparse.csr_array) -> NDArray[np.float32]:
    """The IDF of each column."""
    texts = np.bincount(counts.indices, minlength=counts.shape[1])
    return np.asarray(1 + np.log((1 + counts.shape[0]) / (1 + texts)), dtype=np.float32)


def sketch(counts: sparse.csr_array, weights: NDArray[np.float32]) -> NDArray[np.float32]:
    """A dense projection [N, SKETCH_WIDTH] that roughly keeps the weighted rows' cosines."""
    signs = 1 - 2 * (counts.indices // SKETCH_WIDTH % 2).astype(np.float32)
    folded = sparse.csr_array(
        (
            counts.data * signs * weights[counts.indices],
            counts.indices % SKETCH_WIDTH,
            counts.indptr,
        ),
        shape=(counts.shape[0], SKETCH_WIDTH),
    )
    return np.asarray(folded.toarray(), dtype=np.float32)
