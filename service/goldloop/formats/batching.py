"""A file's items as a model takes them, some at a time, without their labels."""

import base64
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson

from goldloop.formats.reading import read_rows
from goldloop.formats.rows import ReadOptions, Record, Row

# Within what one request may hold.
BATCH_ROWS = 64
BATCH_SIZE = 500_000


def batches(
    path: Path, options: ReadOptions, notes: list[str]
) -> Iterator[tuple[list[Row], list[Any]]]:
    """Rows, and each one's text, record or image."""
    batch: list[Row] = []
    items: list[Any] = []
    size = 0
    with TemporaryDirectory() as scratch:
        options = replace(options, ignore_labels=True, pictures=Path(scratch))
        for row in read_rows(path, options, notes=notes):
            item = Path(scratch, row.text).read_bytes() if options.modality == "image" else row.text
            length = len(item) + 20 * len(row.embedding or ())
            if len(batch) == BATCH_ROWS or (batch and size + length > BATCH_SIZE):
                yield batch, items
                batch, items, size = [], [], 0
            batch.append(row)
            items.append(orjson.loads(item) if options.modality == "table" else item)
            size += length
    yield batch, items


def sent(row: Row, item: Any, modality: str) -> Record:
    """The item as a request gives it."""
    if modality == "image":
        item = base64.b64encode(item).decode()
    fields = {"record" if modality == "table" else modality: item, "embedding": row.embedding}
    fields |= {"id": row.id, "predicate": row.predicate}
    return {key: each for key, each in fields.items() if each}
