"""Text encoders for the prose in a table's records. Other columns need no encoder."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from goldloop_workers.learning.encoders import sentences
from goldloop_workers.learning.tables.cells import (
    PROSE_WORDS,
    Record,
    as_text,
    read_record,
    word_count,
)
from goldloop_workers.learning.tables.kinds import by_column, judge

READS_NAMES = False
SHARD_ITEMS = sentences.SHARD_ITEMS

PROSE_VERSION = 1  # Raise when `prose` changes, so that cached embeddings are made again.
SAMPLE_RECORDS = 2000


@dataclass(frozen=True)
class Encoder:
    name: str
    revision: str
    reader: sentences.Encoder

    def encode(self, records: Sequence[str]) -> NDArray[np.float16]:
        """Embeddings [N, d]. A record with no prose gets zeros, which stand for "unknown"."""
        texts = [prose(read_record(record)) for record in records]
        vectors = self.reader.encode(texts)
        vectors[[not text for text in texts]] = 0
        return vectors


def prose(record: Record) -> str:
    """Judged cell by cell, so that a stored embedding stays right however the pool grows."""
    texts = (as_text(cell) for cell in record.values())
    return "\n".join(text for text in texts if word_count(text) >= PROSE_WORDS)


def default_encoders(texts: Sequence[str]) -> list[str]:
    """Those for the language of the prose columns, and none if there is no such column."""
    step = max(1, len(texts) // SAMPLE_RECORDS)
    records = [read_record(texts[row]) for row in range(0, len(texts), step)]
    if all(judge(name, cells).kind != "prose" for name, cells in by_column(records).items()):
        return []
    return sentences.default_encoders([text for text in map(prose, records) if text])


def load_encoder(name: str) -> Encoder:
    reader = sentences.load_encoder(name)
    return Encoder(name, f"{reader.revision}-r{PROSE_VERSION}", reader)
