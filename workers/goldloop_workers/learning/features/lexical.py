"""Hashed character n-grams, which need no download, no vocabulary and no word breaks."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch.nn.functional import embedding_bag

HASH_BITS = 20
MAX_CHARACTERS = 600
MAX_GRAMS = 32_768  # The commonest are kept.
TOPIC_GRAMS = range(1, 4)
TOPIC_TEXTS = 8192
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def both_ends(text: str) -> str:
    """As much as `count_grams` reads. A shared header alone then makes no two texts alike."""
    half = MAX_CHARACTERS // 2
    return text if len(text) <= MAX_CHARACTERS else text[:half] + text[-half:]


def count_grams(texts: Sequence[str], lengths: range = range(2, 5)) -> sparse.csr_array:
    """Damped counts [N, 2**HASH_BITS] of each text's n-grams of these lengths."""
    padded = [f" {unicodedata.normalize('NFKC', t[:MAX_CHARACTERS]).lower()} " for t in texts]
    joined = "".join(padded).encode("utf-32-le", errors="replace")
    points = np.frombuffer(joined, dtype=np.uint32).astype(np.uint64)
    owner = np.repeat(np.arange(len(texts)), [len(text) for text in padded])
    hashes = np.ones(len(points) + 1, dtype=np.uint64)
    keys = []
    for n in range(1, lengths.stop):
        # Extend every (n-1)-gram by one character, across all the texts at once.
        hashes = (hashes[:-1] + points[n - 1 :]) * _MULTIPLIER
        if n in lengths:
            rows = owner[: len(hashes)]
            columns = (hashes >> np.uint64(64 - HASH_BITS)).astype(np.int64)
            keys.append(((rows << HASH_BITS) | columns)[rows == owner[n - 1 :]])
    distinct, counts = np.unique(np.concatenate(keys), return_counts=True)
    starts = np.searchsorted(distinct, np.arange(len(texts) + 1) << HASH_BITS)
    return sparse.csr_array(
        (1 + np.log(counts, dtype=np.float32), distinct & ((1 << HASH_BITS) - 1), starts),
        shape=(len(texts), 1 << HASH_BITS),
    )


@dataclass(frozen=True, eq=False)
class Topics:
    """Latent semantic analysis: the main directions of a pool's TF-IDF vectors."""

    grams: NDArray[np.int64]  # [G] columns of `count_grams`
    loadings: torch.Tensor  # [G, width], with the IDF folded in

    def embed(self, texts: Sequence[str]) -> torch.Tensor:
        return _multiply(count_grams(texts, TOPIC_GRAMS)[:, self.grams], self.loadings)


def find_topics(texts: Sequence[str], width: int) -> Topics:
    """A randomised SVD of the first texts, which should come in random order."""
    counts = count_grams(texts[:TOPIC_TEXTS], TOPIC_GRAMS)
    spread = np.bincount(counts.indices, minlength=counts.shape[1])
    seen = np.flatnonzero(spread)
    grams = np.sort(seen[np.argsort(-spread[seen], kind="stable")[:MAX_GRAMS]])
    idf = (1 + np.log((1 + counts.shape[0]) / (1 + spread[grams]))).astype(np.float32)
    weighted = counts[:, grams]
    weighted.data *= idf[weighted.indices]
    lengths = np.sqrt(weighted.power(2).sum(1))
    weighted.data /= np.repeat(lengths, np.diff(weighted.indptr))
    transposed = weighted.T.tocsr()

    basis = torch.randn(len(grams), width, generator=torch.Generator().manual_seed(0))
    for _ in range(2):
        basis = _multiply(transposed, _orthonormal(_multiply(weighted, basis)))
    return Topics(grams, _orthonormal(basis) * torch.from_numpy(idf)[:, None])


def _orthonormal(columns: torch.Tensor) -> torch.Tensor:
    """A basis of the same span, padded with zeros. Far quicker than QR on a tall matrix."""
    values, vectors = torch.linalg.eigh((columns.T @ columns).double())
    scales = torch.where(values > 1e-6 * values[-1], values.rsqrt(), 0)
    return torch.matmul(columns, (vectors * scales).float())


def _multiply(matrix: sparse.csr_array, dense: torch.Tensor) -> torch.Tensor:
    """`matrix @ dense`, through a vectorised kernel that SciPy lacks."""
    return embedding_bag(
        torch.from_numpy(matrix.indices).long(),
        dense.contiguous(),
        torch.from_numpy(matrix.indptr[:-1]).long(),
        mode="sum",
        per_sample_weights=torch.from_numpy(matrix.data),
    )
