"""Exports. Each writer streams, and `read_rows` takes back what it wrote."""

import codecs
import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from goldloop.chunks import chunked
from goldloop.formats.cells import guard
from goldloop.formats.conll import Losses, sentence_lines
from goldloop.formats.exported import Export, to_json, written_fields
from goldloop.formats.rows import FIELDS, MODALITIES, Kind, Record

Write = Callable[[Export], Iterator[bytes]]

# With its header, a worksheet has one row more.
MAX_SHEET_ROWS = 1_048_575
# Legal inside a JSON string, but tools that split on every Unicode line break would cut the row.
_UNICODE_BREAKS = {each.encode(): b"\\u%04x" % ord(each) for each in "\x85\u2028\u2029"}


@dataclass(frozen=True)
class Writer:
    title: str
    suffix: str
    media_type: str
    run: Write
    tasks: tuple[str, ...] = tuple(FIELDS)
    modalities: tuple[str, ...] = MODALITIES
    # Whether it may refuse a record, or have something to note, only after it has begun.
    late: bool = False
    most_rows: int | None = None

    def write(
        self, records: Iterable[Record], kind: Kind, columns: Sequence[str] = (), **rest: Any
    ) -> Iterator[bytes]:
        return self.run(Export(records, kind, columns, **rest))


def _write_jsonl(export: Export) -> Iterator[bytes]:
    always = export.always
    for block in chunked(export.records):
        lines = b"\n".join([to_json(written_fields(record, always)) for record in block]) + b"\n"
        for character, escape in () if lines.isascii() else _UNICODE_BREAKS.items():
            lines = lines.replace(character, escape)
        yield lines


def write_csv(export: Export) -> Iterator[bytes]:
    return write_table(export.headings, cell_rows(export))


def cell_rows(export: Export) -> Iterator[list[Any]]:
    """The values under `export.headings`, for formats in which every cell is read as text."""
    headings, columns, always = export.headings, export.own_columns, export.always
    for record in export.records:
        fields = written_fields(record, always)
        if export.kind.modality == "table":
            item = record["record"]
            fields |= {name: item.get(name) for name in columns}
            # `record` stays only where cells cannot tell the whole of it.
            if list(item) == columns and all(isinstance(value, str) for value in item.values()):
                fields["record"] = None
        yield list(map(fields.get, headings))


def write_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    """CSV that is safe to open in a spreadsheet. None is blank; what is not a string is JSON."""
    # Without a byte-order mark, Excel reads the file in the computer's own code page.
    yield codecs.BOM_UTF8 + f"{','.join(map(_heading, headings))}\r\n".encode()
    for block in chunked(rows):
        out = io.StringIO()
        # Quoting every cell stops a spreadsheet that also splits on semicolons or tabs from
        # finding a formula in the middle of a text.
        csv.writer(out, quoting=csv.QUOTE_ALL).writerows(
            ["" if value is None else _cell(value) for value in row] for row in block
        )
        yield out.getvalue().encode()


def _heading(name: str) -> str:
    return name if name.isidentifier() else '"' + guard(name).replace('"', '""') + '"'


def _cell(value: object) -> str:
    if isinstance(value, str):
        return value if value[:1].isalnum() else guard(value)
    return to_json(value).decode()


def _write_conll(export: Export) -> Iterator[bytes]:
    losses = Losses()
    for block in chunked(export.records):
        if text := "".join(sentence_lines(record, losses) for record in block):
            yield text.encode()
    export.notes.extend(losses.sentences())


def _loaded_late(module: str, name: str) -> Write:
    """Some libraries are slow to load, so only their own formats wait for them."""

    def write(export: Export) -> Iterator[bytes]:
        found: Write = getattr(import_module(f"goldloop.formats.{module}"), name)
        return found(export)

    return write


WRITERS: dict[str, Writer] = {
    "jsonl": Writer("JSON Lines", "jsonl", "application/x-ndjson", _write_jsonl),
    "csv": Writer("CSV", "csv", "text/csv", write_csv),
    "xlsx": Writer(
        "Excel",
        "xlsx",
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        _loaded_late("to_sheet", "write_sheet"),
        late=True,
        most_rows=MAX_SHEET_ROWS,
    ),
    "parquet": Writer(
        "Parquet",
        "parquet",
        "application/vnd.apache.parquet",
        _loaded_late("to_parquet", "write_parquet"),
    ),
    "conll": Writer("CoNLL", "conll", "text/plain", _write_conll, ("spans",), late=True),
    "huggingface": Writer(
        "Hugging Face data set",
        "zip",
        "application/zip",
        _loaded_late("to_hub", "write_data_set"),
    ),
    "tree": Writer(
        "Folder tree",
        "zip",
        "application/zip",
        _loaded_late("to_tree", "write_tree"),
        ("single",),
        ("text", "table"),
    ),
    "label-studio": Writer(
        "Label Studio JSON",
        "json",
        "application/json",
        _loaded_late("to_label_studio", "write_tasks"),
    ),
    "label-studio-config": Writer(
        "Label Studio labelling config",
        "xml",
        "application/xml",
        _loaded_late("to_label_studio", "write_config"),
    ),
}
