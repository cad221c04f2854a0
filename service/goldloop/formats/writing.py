"""Exports. Each writer streams, and `read_rows` takes back what it wrote."""

import codecs
import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from goldloop.formats.cells import guard
from goldloop.formats.columns import EXPORT_FIELDS, Record

_BLOCK_ROWS = 1000
_OPTIONAL_FIELDS = ("accepted", "confidence", "extra")
_to_json = json.JSONEncoder(ensure_ascii=False).encode
# Legal inside a JSON string, but tools that split on every Unicode line break would cut the row.
_UNICODE_BREAKS = {"\x85": "\\u0085", "\u2028": "\\u2028", "\u2029": "\\u2029"}


@dataclass(frozen=True)
class Writer:
    """`write` takes records with id, text, split, tier, label, accepted, confidence and extra."""

    media_type: str
    write: Callable[[Iterable[Record]], Iterator[bytes]]


def _write_jsonl(records: Iterable[Record]) -> Iterator[bytes]:
    for block in _blocks(records):
        text = "".join(f"{_to_json(_fields(record))}\n" for record in block)
        for character, escape in _UNICODE_BREAKS.items():
            text = text.replace(character, escape)
        yield text.encode()


def _write_csv(records: Iterable[Record]) -> Iterator[bytes]:
    # Without a byte-order mark, Excel reads the file in the computer's own code page.
    # The other columns share one cell, since the header is sent before any of them is known.
    headings = EXPORT_FIELDS + _OPTIONAL_FIELDS
    yield codecs.BOM_UTF8 + f"{','.join(headings)}\r\n".encode()
    for block in _blocks(records):
        out = io.StringIO()
        # Quoting every cell stops a spreadsheet that also splits on semicolons or tabs from
        # finding a formula in the middle of a text.
        csv.writer(out, quoting=csv.QUOTE_ALL).writerows(
            [_cell(fields.get(name)) for name in headings] for fields in map(_fields, block)
        )
        yield out.getvalue().encode()


def _fields(record: Record) -> Record:
    fields = {name: record.get(name) for name in EXPORT_FIELDS}
    for name in _OPTIONAL_FIELDS:
        if (value := record.get(name)) or value == 0:
            fields[name] = value
    return fields


def _cell(value: object) -> str:
    if value is None:
        return ""
    return guard(value) if isinstance(value, str) else _to_json(value)


def _blocks(records: Iterable[Record]) -> Iterator[list[Record]]:
    source = iter(records)
    while block := list(islice(source, _BLOCK_ROWS)):
        yield block


WRITERS: dict[str, Writer] = {
    "jsonl": Writer("application/x-ndjson", _write_jsonl),
    "csv": Writer("text/csv", _write_csv),
}
