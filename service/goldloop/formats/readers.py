"""Picking the reader for a file, and naming what has none."""

import gzip
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path, PurePath
from typing import TextIO

from goldloop.formats import tools
from goldloop.formats.fields.columns import Entry
from goldloop.formats.files.archives import DAMAGE, is_workbook, unpacked
from goldloop.formats.files.conll import is_conll, read_conll
from goldloop.formats.files.decoding import open_text
from goldloop.formats.files.delimited import read_delimited
from goldloop.formats.files.json_objects import read_json
from goldloop.formats.files.json_shapes import read_any_json
from goldloop.formats.files.plain_text import is_plain_text, read_lines
from goldloop.formats.rows import ReadOptions, Record, Unreadable

Reader = Callable[[TextIO, ReadOptions], Iterator[Entry]]

_JSON_SUFFIXES = (".jsonl", ".ndjson")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_MARKUP_START = re.compile(r"\s*<(\?xml|!doctype|html)", re.IGNORECASE)
_GZIP = b"\x1f\x8b"
_SIGNATURES = {
    b"PK\x03\x04": "a zip archive",
    _GZIP: "a gzip archive",
    b"ARROW1": "an Arrow file",
    b"\xff\xff\xff\xff": "an Arrow file",
    b"%PDF-": "a PDF",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"SQLite format 3\0": "an SQLite database",
    b"{\\rtf": "a rich-text document",
}
_FORMATS = (
    "Goldloop reads CSV, TSV, xlsx, JSON Lines, JSON, Parquet, plain text, CoNLL and zips of images"
)


def suffix_of(name: str) -> str:
    return PurePath(name.lower().removesuffix(".gz")).suffix


def read_entries(path: Path, suffix: str, options: ReadOptions) -> Iterator[Entry]:
    if tool := tool_in(path, suffix, options):
        return tools.read_export(tool, partial(read_records, path, suffix, options), options)
    return _entries(path, suffix, options)


def read_records(path: Path, suffix: str, options: ReadOptions) -> Iterator[tuple[int, Record]]:
    """Each row with every column as it comes."""
    for line, record, _ in _entries(path, suffix, tools.as_they_come(options)):
        yield line, record


def tool_in(path: Path, suffix: str, options: ReadOptions) -> tools.Tool | None:
    """The other tool that exported this file, if one did."""
    with suppress(Unreadable, gzip.BadGzipFile, *DAMAGE):
        with gzip.open(path) if _starts(path).startswith(_GZIP) else path.open("rb") as file:
            start = file.read(tools.SIGN_BYTES).replace(b"\0", b"")
        # Such a CSV file may have been saved again as a workbook, and that is quick only if small.
        small = path.stat().st_size < tools.SIGN_BYTES and is_workbook(path, suffix)
        if small or tools.SIGNS.search(start):
            for _, record in read_records(path, suffix, options):
                return tools.tool_of(record, options)
    return None


def _entries(path: Path, suffix: str, options: ReadOptions) -> Iterator[Entry]:
    with ExitStack() as stack:
        if _starts(path).startswith(_GZIP):
            path = stack.enter_context(unpacked(partial(gzip.GzipFile, path)))
        # These two libraries are slow to load, so only their own files wait for them.
        if is_workbook(path, suffix):
            from goldloop.formats.files.sheets import read_sheet

            yield from read_sheet(path, options)
        elif is_parquet(path):
            from goldloop.formats.files.parquet import read_parquet

            yield from read_parquet(path, options)
        else:
            _check_signature(_starts(path))
            with open_text(path, options.encoding) as file:
                reader = _reader_for(file.read(4096), suffix, options)
            # JSON may be all on one line, and its readers bound a row themselves.
            by_line = reader not in (read_json, read_any_json)
            with open_text(path, file.encoding.removesuffix("-sig"), short_lines=by_line) as file:
                yield from reader(file, options)


def is_parquet(path: Path) -> bool:
    return path.is_file() and _starts(path).startswith(b"PAR1")


def _starts(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


def _check_signature(start: bytes) -> None:
    for signature, kind in _SIGNATURES.items():
        if not start.startswith(signature):
            continue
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
    if suffix == ".json":
        return read_any_json
    if suffix in _JSON_SUFFIXES or _JSON_START.match(start):
        return read_json
    if is_conll(start, suffix, options):
        return read_conll
    return read_lines if is_plain_text(start, suffix, options) else read_delimited
