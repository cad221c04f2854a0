"""Embeddings of a file's items, kept on disk so that a second run starts at once."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from goldloop_workers.learning.encoders.hub import EncoderUnavailable
from goldloop_workers.learning.gathering import gather
from goldloop_workers.learning.items import Embeddings, of_arrays, to_arrays
from goldloop_workers.learning.learners import Encoder, Encoding
from goldloop_workers.learning.model import Classes, class_text


def progress_bars() -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
    )


def load_encoders(
    kind: Encoding,
    chosen: Sequence[str] | None,
    texts: Sequence[str],
    notes: list[str],
    *,
    own: bool,
) -> list[Encoder]:
    """None chooses the defaults, as far as they can be had. `own` says if the file has any."""
    encoders = []
    names = kind.default_encoders(texts) if chosen is None else chosen
    for name in dict.fromkeys(names):
        try:
            encoders.append(kind.load_encoder(name))
        except EncoderUnavailable as error:
            if chosen is not None:
                raise
            notes.append(str(error))
    if names and not encoders and not own:
        notes.append("No encoder is available, so these scores are from lexical features alone.")
    return encoders


def embed_classes(kind: Encoding, encoders: Sequence[Encoder], names: Sequence[str]) -> Classes:
    texts = [class_text(name) for name in names]
    return Classes(texts, {each.name: each.encode(texts) for each in encoders if kind.READS_NAMES})


def advancing(progress: Progress, encoder: Encoder, total: int) -> Callable[[int], None]:
    """A new bar, as `embed` takes it."""
    return partial(
        progress.advance, progress.add_task(f"Encoding with {encoder.name}", total=total)
    )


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
        draft = path.with_suffix(f".{os.getpid()}.partial")
        draft.write_bytes(save(to_arrays(vectors)))
        draft.replace(path)
    return vectors
