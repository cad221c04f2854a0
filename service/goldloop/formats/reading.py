"""The way in for every file: pick its reader, and check what holds for the file as a whole."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from goldloop.errors import Refusal
from goldloop.formats.decoding import open_text
from goldloop.formats.delimited import read_delimited
from goldloop.formats.json_objects import read_json
from goldloop.formats.records import split_named
from goldloop.formats.rows import MAX_FILE_BYTES, MAX_ROWS, ReadOptions, Row, Unreadable

Reader = Callable[[TextIO, ReadOptions], Iterator[Row]]

_DEFAULTS = ReadOptions()
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_MARKUP_START = re.compile(r"\s*<(\?xml|!doctype|html)", re.IGNORECASE)
_SIGNATURES = {
    b"PK\x03\x04": "a zip archive",
    b"\xd0\xcf\x11\xe0": "an Office document",
    b"\x1f\x8b": "a gzip archive",
    b"PAR1": "a Parquet file",
    b"%PDF-": "a PDF",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"SQLite format 3\0": "an SQLite database",
    b"{\\rtf": "a rich-text document",
}
_SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_FORMATS = "Goldloop reads CSV, TSV, JSON Lines and JSON"


def read_rows(
    path: Path, options: ReadOptions = _DEFAULTS, *, name: str | None = None
) -> Iterator[Row]:
    """Stream the rows of a file. `name` is what the user calls it, if `path` is a stored copy.

    A Refusal can come after any number of good rows, so publish nothing until the last one.
    """
    name = name or path.name
    try:
        if options.split:
            options = replace(options, split=split_named(options.split))
        yield from _checked(_read(path, Path(name).suffix.lower(), options))
    except Unreadable as problem:
        where = f"{name}, line {problem.line}" if problem.line else name
        raise Refusal(f"{where}: {problem}") from None
    except OSError as error:
        raise Refusal(f"{name}: The file cannot be read ({error.strerror}).") from error


def _read(path: Path, suffix: str, options: ReadOptions) -> Iterator[Row]:
    _check_file(path, suffix)
    with open_text(path, options.encoding) as file:
        reader = _reader_for(file.read(4096), suffix)
        file.seek(0)
        yield from reader(file, options)


def _check_file(path: Path, suffix: str) -> None:
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise Unreadable(
            f"The file has {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}. "
            "Divide it into smaller files."
        )
    with path.open("rb") as file:
        start = file.read(16)
    for signature, kind in _SIGNATURES.items():
        if not start.startswith(signature):
            continue
        if suffix in _SPREADSHEET_SUFFIXES:
            raise Unreadable(f'This is a spreadsheet, and {_FORMATS}. Save it as "CSV UTF-8".')
        fix = "Unpack it first" if "archive" in kind else "Save its texts in one of those formats"
        raise Unreadable(f"This is {kind}, and {_FORMATS}. {fix}.")


def _reader_for(start: str, suffix: str) -> Reader:
    """Content counts for more than the suffix, which an upload may lack or have wrong."""
    if not start:
        raise Unreadable("The file is empty. Add a header and at least one row of text.")
    if start.count("\0") > max(2, len(start) // 20):
        raise Unreadable(
            f"This is not a text file, and {_FORMATS}. If it is UTF-16 with no byte-order mark, "
            "say so with the encoding option (--encoding utf-16-le)."
        )
    if _MARKUP_START.match(start):
        raise Unreadable(f"This is HTML or XML, and {_FORMATS}. Save it in one of those formats.")
    return read_json if suffix in _JSON_SUFFIXES or _JSON_START.match(start) else read_delimited


def _checked(rows: Iterator[Row]) -> Iterator[Row]:
    first: Row | None = None
    width = 0
    for count, row in enumerate(rows, 1):
        if count > MAX_ROWS:
            raise Unreadable(
                f"The file has more than {MAX_ROWS:,} rows. Divide it into smaller files.", row.line
            )
        numbers = len(row.embedding) if row.embedding else 0
        if first is None:
            first, width = row, numbers
        elif numbers != width:
            raise Unreadable(
                f"This row has {_embedding_of(numbers)}, and line {first.line} has "
                f"{_embedding_of(width)}. Give every row an embedding of one width, or none.",
                row.line,
            )
        yield row
    if first is None:
        raise Unreadable("The file has no rows. Add at least one row of text.")


def _embedding_of(width: int) -> str:
    return f"an embedding of width {width}" if width else "no embedding"
