"""Embeddings of a file's texts, kept on disk so that a second simulation starts at once."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from goldloop_workers.learning.gathering import gather
from goldloop_workers.learning.items import Embeddings, of_arrays, to_arrays
from goldloop_workers.learning.learners import Encoder


def cache_folder() -> Path:
    home = os.environ.get("GOLDLOOP_HOME", "").strip()
    return (Path(home).expanduser() / "cache" if home else user_cache_path("goldloop")) / "simulate"


def embed(
    encoder: Encoder,
    texts: Sequence[str],
    at_once: int,
    advance: Callable[[int], None] = lambda count: None,
    content: Callable[[str], Any] = str,
) -> Embeddings:
    """Kept `at_once` at a time, so that an interrupted run resumes.

    `advance` is told how many more are done, and `content` gives what the encoder reads of each.
    """

    def chunks() -> Iterator[Embeddings]:
        for start in range(0, len(texts), at_once):
            yield (chunk := _cached(encoder, texts[start : start + at_once], content))
            advance(len(chunk))

    return gather(chunks())


def _cached(encoder: Encoder, texts: Sequence[str], content: Callable[[str], Any]) -> Embeddings:
    digest = hashlib.sha256()
    for text in (encoder.name, encoder.revision, *texts):
        data = text.encode(errors="surrogatepass")
        digest.update(len(data).to_bytes(8) + data)
    path = cache_folder() / f"{digest.hexdigest()}.safetensors"
    with suppress(OSError, SafetensorError, KeyError):  # Missing or damaged: make it again.
        return of_arrays(load_file(path))
    vectors = encoder.encode([content(text) for text in texts])
    with suppress(OSError):  # A full or read-only disk only costs time.
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.partial")
        partial.write_bytes(save(to_arrays(vectors)))
        partial.replace(path)
    return vectors
