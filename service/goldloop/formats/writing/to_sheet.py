"""Writing a workbook, in which no text becomes a formula, a number or a link."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

from xlsxwriter import Workbook

from goldloop.errors import Refusal
from goldloop.formats.exported import Export, rewound, to_json
from goldloop.formats.rows import shown
from goldloop.formats.writers import MAX_SHEET_ROWS
from goldloop.formats.writing.to_csv import cell_rows

MAX_CELL_UNITS = 32_767
MAX_COLUMNS = 16_384
# Past 15 digits, a spreadsheet rounds.
_EXACT = 10**15
# A workbook must have a date, and today's would make each export differ.
_CREATED = datetime(2000, 1, 1, tzinfo=UTC)
_OTHERWISE = "Leave some out with a filter, or export CSV."


def write_sheet(export: Export) -> Iterator[bytes]:
    if len(headings := export.headings) > MAX_COLUMNS:
        raise Refusal(f"An Excel sheet holds {MAX_COLUMNS:,} columns. Export CSV.")
    with TemporaryDirectory() as folder, TemporaryFile() as file:
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        with Workbook(file, options) as book:
            book.set_properties({"created": _CREATED})
            sheet, as_text = book.add_worksheet("Items"), book.add_format({"num_format": "@"})
            sheet.freeze_panes(1, 0)
            for place, name in enumerate(headings):
                # As text, a cell stays so when someone edits it.
                style = None if name == "confidence" else as_text
                sheet.set_column(place, place, 60 if name == "text" else 16, style)
            for number, row in enumerate(chain([headings], cell_rows(export))):
                if number > MAX_SHEET_ROWS:
                    raise Refusal(f"An Excel sheet holds {MAX_SHEET_ROWS:,} items. {_OTHERWISE}")
                for place, value in enumerate(row):
                    if value is not None and not _put(sheet, number, place, value):
                        raise Refusal(
                            f"An Excel cell holds {MAX_CELL_UNITS:,} characters, and the "
                            f"{headings[place]} of item {shown(row[0])} has more. {_OTHERWISE}"
                        )
        yield from rewound(file)


def _put(sheet: Any, row: int, column: int, value: Any) -> bool:
    """Whether the value fits in a cell."""
    if type(value) in (int, float) and abs(value) < _EXACT:
        sheet.write_number(row, column, value)
        return True
    text = value if isinstance(value, str) else to_json(value).decode()
    # Excel counts UTF-16 units.
    if 2 * len(text) > MAX_CELL_UNITS and len(text.encode("utf-16-le")) > 2 * MAX_CELL_UNITS:
        return False
    sheet.write_string(row, column, text)
    return True
