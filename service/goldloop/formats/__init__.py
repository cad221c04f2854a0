"""File readers and writers. They stream, and need no database."""

from goldloop.formats.archives import zip_folder
from goldloop.formats.pictures import picture_type
from goldloop.formats.reading import inspect, read_rows
from goldloop.formats.rows import (
    MAX_FILE_BYTES,
    MAX_ID_CHARACTERS,
    MAX_ROWS,
    MAX_TEXT_CHARACTERS,
    Kind,
    ReadOptions,
    Row,
    class_key,
)
from goldloop.formats.writing import WRITERS, Writer, write_table

__all__ = [
    "MAX_FILE_BYTES",
    "MAX_ID_CHARACTERS",
    "MAX_ROWS",
    "MAX_TEXT_CHARACTERS",
    "WRITERS",
    "Kind",
    "ReadOptions",
    "Row",
    "Writer",
    "class_key",
    "inspect",
    "picture_type",
    "read_rows",
    "write_table",
    "zip_folder",
]
