"""Picking the reader for a file of text, and naming what is not one."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TextIO

from goldloop.formats.columns import Entry
from goldloop.formats.conll import is_conll, read_conll
from goldloop.formats.decoding import open_text
from goldloop.formats.delimited import read_delimited
from goldloop.formats.json_objects import read_json
from goldloop.formats.rows import ReadOptions, Unreadable

Reader = Callable[[TextIO, ReadOptions], Iterator[Entry]]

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
SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_FORMATS = "Goldloop reads CSV, TSV, JSON Lines, JSON, CoNLL and zips of images"
SPREADSHEET = f'This is a spreadsheet, and {_FORMATS}. Save it as "CSV UTF-8".'


def read_entries(path: Path, suffix: str, options: ReadOptions) -> Iterator[Entry]:
    _check_signature(path, suffix)
    with open_text(path, options.encoding) as file:
        reader = _reader_for(file.read(4096), suffix, options)
        file.seek(0)
        yield from reader(file, options)


def _check_signature(path: Path, suffix: str) -> None:
    with path.open("rb") as file:
        start = file.read(16)
    for signature, kind in _SIGNATURES.items():
        if not start.startswith(signature):
            continue
        if suffix in SPREADSHEET_SUFFIXES:
            raise Unreadable(SPREADSHEET)
        fix = "Unpack it first" if "archive" in kind else "Save its texts in one of those formats"
        if kind == "an image":
            fix = "Put your images in a folder or a zip"
        raise Unreadable(f"This is {kind}, and {_FORMATS}. {fix}.")


def _reader_for(start: str, suffix: str, options: ReadOptions) -> Reader:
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
    if suffix in _JSON_SUFFIXES or _JSON_START.match(start):
        return read_json
    return read_conll if is_conll(start, suffix, options) else read_delimited
