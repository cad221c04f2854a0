"""File readers and writers. They stream, and need no database."""

from goldloop.formats.reading import read_rows
from goldloop.formats.rows import (
    MAX_FILE_BYTES,
    MAX_ID_CHARACTERS,
    MAX_ROWS,
    MAX_TEXT_CHARACTERS,
    ReadOptions,
    Row,
    class_key,
)
from goldloop.formats.writing import WRITERS, Writer

__all__ = [
    "MAX_FILE_BYTES",
    "MAX_ID_CHARACTERS",
    "MAX_ROWS",
    "MAX_TEXT_CHARACTERS",
    "WRITERS",
    "ReadOptions",
    "Row",
    "Writer",
    "class_key",
    "read_rows",
]
