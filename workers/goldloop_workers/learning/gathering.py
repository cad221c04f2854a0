"""Joining embeddings on disk, so that a pool of any size takes little memory."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from goldloop_workers.learning.items import Embeddings, Ragged, to_arrays


def gather(parts: Iterable[Embeddings], folder: Path | None = None) -> Embeddings:
    """The parts end to end, mapped from a nameless file. They hold at least one vector."""
    lengths = []
    with tempfile.TemporaryFile(dir=folder) as file:
        for arrays in map(to_arrays, parts):
            vectors = arrays["vectors"]
            file.write(vectors.tobytes())
            if "lengths" in arrays:
                lengths.append(arrays["lengths"])
        file.flush()
        mapped = np.asarray(np.memmap(file, vectors.dtype, "c")).reshape(-1, vectors.shape[1])
    return Ragged(mapped, np.concatenate(lengths)) if lengths else mapped
