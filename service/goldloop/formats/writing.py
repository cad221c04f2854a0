"""Exports. Each writer streams, and `read_rows` takes back what it wrote."""

import codecs
import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from goldloop.formats.cells import guard
from goldloop.formats.conll import Losses, sentence_lines
from goldloop.formats.headings import MAX_HEADING_CHARACTERS, heading_key
from goldloop.formats.rows import FIELDS, Kind, Record

_T = TypeVar("_T")

_BLOCK_ROWS = 1000
_OPTIONAL_FIELDS = ("accepted", "slots", "confidence", "origin", "extra", "predicate")
_TABLE_FIELDS = ("accepted", "slots", "confidence", "origin", "record")
# A table's field with one of these names cannot have a column of its own.
_OWN = frozenset(["id", "split", "tier", "embedding", *_TABLE_FIELDS, *FIELDS.values()])
_to_json = json.JSONEncoder(ensure_ascii=False).encode
# Legal inside a JSON string, but tools that split on every Unicode line break would cut the row.
_UNICODE_BREAKS = {"\x85": "\\u0085", "\u2028": "\\u2028", "\u2029": "\\u2029"}


@dataclass(frozen=True)
class Writer:
    media_type: str
    _write: Callable[[Iterable[Record], Kind, Sequence[str], list[str]], Iterator[bytes]]
    tasks: tuple[str, ...] = tuple(FIELDS)

    def write(
        self,
        records: Iterable[Record],
        kind: Kind,
        columns: Sequence[str] = (),
        *,
        notes: list[str] | None = None,
    ) -> Iterator[bytes]:
        """Records have id, text, split, tier, the task's field, accepted, confidence and extra,
        and where they apply origin, predicate, record and image.

        `columns` are the keys of a table's records. After the last block, `notes` has gained a
        sentence for each thing that the format could not hold.
        """
        return self._write(records, kind, columns, [] if notes is None else notes)


def _write_jsonl(
    records: Iterable[Record], kind: Kind, columns: Sequence[str], notes: list[str]
) -> Iterator[bytes]:
    names = _always(kind)
    for block in _blocks(records):
        text = "".join(f"{_to_json(_fields(record, names))}\n" for record in block)
        for character, escape in _UNICODE_BREAKS.items():
            text = text.replace(character, escape)
        yield text.encode()


def _write_csv(
    records: Iterable[Record], kind: Kind, columns: Sequence[str], notes: list[str]
) -> Iterator[bytes]:
    names = _always(kind)
    if kind.modality == "table":
        columns = [name for name in columns if _can_head(name)]
        own = ("split", "tier", FIELDS[kind.task or "single"], *_TABLE_FIELDS)
        headings = ["id", *columns, *own]
        records = (_spread(record, columns) for record in records)
    else:
        # The other columns share one cell, since the header is sent before any of them is known.
        headings = [*names, *_OPTIONAL_FIELDS[: None if kind.task == "spans" else -1]]
        records = (_fields(record, names) for record in records)
    return write_table(headings, ([fields.get(name) for name in headings] for fields in records))


def write_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    """CSV that is safe to open in a spreadsheet. None is blank; what is not a string is JSON."""
    # Without a byte-order mark, Excel reads the file in the computer's own code page.
    yield codecs.BOM_UTF8 + f"{','.join(map(_heading, headings))}\r\n".encode()
    for block in _blocks(rows):
        out = io.StringIO()
        # Quoting every cell stops a spreadsheet that also splits on semicolons or tabs from
        # finding a formula in the middle of a text.
        csv.writer(out, quoting=csv.QUOTE_ALL).writerows(map(_cell, row) for row in block)
        yield out.getvalue().encode()


def _write_conll(
    records: Iterable[Record], kind: Kind, columns: Sequence[str], notes: list[str]
) -> Iterator[bytes]:
    losses = Losses()
    for block in _blocks(records):
        if text := "".join(sentence_lines(record, losses) for record in block):
            yield text.encode()
    notes.extend(losses.sentences())


def _always(kind: Kind) -> tuple[str, ...]:
    content = {"table": ("record",), "image": ("image",)}.get(kind.modality, ())
    return ("id", "text", "split", "tier", FIELDS[kind.task or "single"], *content)


def _can_head(name: str) -> bool:
    return (
        0 < len(name) < MAX_HEADING_CHARACTERS
        and name == name.strip()
        and heading_key(name) not in _OWN
    )


def _heading(name: str) -> str:
    return name if name.isidentifier() else '"' + guard(name).replace('"', '""') + '"'


def _spread(record: Record, columns: list[str]) -> Record:
    """A table's fields beside ours. `record` stays only where cells cannot tell the whole of it."""
    item = record["record"]
    fields = record | {name: item.get(name) for name in columns}
    if list(item) == columns and all(isinstance(value, str) for value in item.values()):
        fields["record"] = None
    return fields | {"accepted": record.get("accepted") or None}


def _fields(record: Record, names: Sequence[str]) -> Record:
    fields = {name: record.get(name) for name in names}
    for name in _OPTIONAL_FIELDS:
        if (value := record.get(name)) or value == 0 or (name == "slots" and value is not None):
            fields[name] = value
    return fields


def _cell(value: object) -> str:
    if value is None:
        return ""
    return guard(value) if isinstance(value, str) else _to_json(value)


def _blocks(rows: Iterable[_T]) -> Iterator[list[_T]]:
    source = iter(rows)
    while block := list(islice(source, _BLOCK_ROWS)):
        yield block


WRITERS: dict[str, Writer] = {
    "jsonl": Writer("application/x-ndjson", _write_jsonl),
    "csv": Writer("text/csv", _write_csv),
    "conll": Writer("text/plain", _write_conll, ("spans",)),
}
