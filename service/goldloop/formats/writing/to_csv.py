"""Writing CSV, and the cells that a workbook shares with it."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from goldloop.chunks import chunked
from goldloop.formats.exported import Export, to_json, written_fields
from goldloop.formats.files.cells import guard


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
