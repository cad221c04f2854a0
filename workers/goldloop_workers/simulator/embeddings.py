"""Embeddings of a file's texts, kept on disk so that a second simulation starts at once."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from goldloop_workers.learning.encoders import Encoder

# Small enough that progress shows and an interrupted run resumes; large enough that the encoder
# can still batch texts of like length.
CHUNK_TEXTS = 2048


def cache_folder() -> Path:
    home = os.environ.get("GOLDLOOP_HOME", "").strip()
    return (Path(home).expanduser() / "cache" if home else user_cache_path("goldloop")) / "simulate"


def embed(
    encoder: Encoder, texts: Sequence[str], advance: Callable[[int], None]
) -> NDArray[np.float16]:
    """Embeddings [N, d]. `advance` is told how many more texts are done."""
    chunks = []
    for start in range(0, len(texts), CHUNK_TEXTS):
        chunks.append(_cached(encoder, texts[start : start + CHUNK_TEXTS]))
        advance(len(chunks[-1]))
    return np.concatenate(chunks)


def _cached(encoder: Encoder, texts: Sequence[str]) -> NDArray[np.float16]:
    digest = hashlib.sha256()
    for text in (encoder.revision, encoder.prefix, *texts):
        data = text.encode(errors="surrogatepass")
        digest.update(len(data).to_bytes(8) + data)
    path = cache_folder() / f"{digest.hexdigest()}.safetensors"
    with suppress(OSError, SafetensorError, KeyError):  # Missing or damaged: make it again.
        return load_file(path)["embeddings"]
    vectors = encoder.encode(texts)
    with suppress(OSError):  # A full or read-only disk only costs time.
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.partial")
        partial.write_bytes(save({"embeddings": vectors}))
        partial.replace(path)
    return vectors
