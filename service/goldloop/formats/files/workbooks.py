"""A program that writes a workbook's sheet as delimited text, within a limit on memory."""

import csv
import datetime
import json
import posixpath
import re
import resource
import sys
import zipfile
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TextIO
from xml.etree import ElementTree

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from goldloop.formats.fields.headings import LABEL, TEXT, heading_key, is_export
from goldloop.formats.files.archives import DAMAGE, open_zip
from goldloop.formats.files.cells import guard
from goldloop.formats.files.layout import CELL_BREAK, MAX_TITLE_ROWS
from goldloop.formats.files.sheets import DAMAGED
from goldloop.formats.rows import (
    MAX_FILE_BYTES,
    MAX_WORKBOOK_MEMORY,
    ReadOptions,
    Unreadable,
    listed,
    shown,
)
from goldloop.words import class_key

# The library holds a sheet in memory, as a rectangle from its first filled cell to its last.
MAX_CELLS = 30_000_000
_MAX_PART_BYTES = 50_000_000
_BLOCK_BYTES = 1 << 22
_WIDE_CELL = re.compile(rb'<c r="([A-Z]{2,3})\d+"[^>/]*>')
_CELL = re.compile(rb'<c r="[A-Z]+(\d{1,9})"')

# For cells with a format such as 00000, by row and then column from 0: how many digits they show.
_Padding = dict[int, dict[int, int]]


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except PasswordError:
        raise Unreadable("This workbook has a password. Save a copy without one.") from None
    except (CalamineError, ElementTree.ParseError, KeyError, *DAMAGE):
        raise Unreadable(DAMAGED) from None


def _chosen(book: CalamineWorkbook, options: ReadOptions) -> CalamineSheet:
    """The sheet that is named, the only one with cells, or the only one headed as items are."""
    about = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    load = partial(_load, book)
    if given := options.sheet:
        names = [each.name for each in about]
        found = [name for name in names if class_key(name) == class_key(given)]
        found += [name for number, name in enumerate(names, 1) if str(number) == given]
        if not found:
            raise Unreadable(f"There is no sheet {shown(given)}. The sheets are {listed(names)}.")
        return load(found[0])
    visible = [each.name for each in about if each.visible == SheetVisibleEnum.Visible]
    filled = [sheet for sheet in map(load, visible) if sheet.start]
    if not filled:
        raise Unreadable("The workbook is empty. Add a header and at least one row of text.")
    if len(filled) == 1:
        return filled[0]
    texts = TEXT[0] | TEXT[1] | {heading_key(options.text_column or "text")}
    tables = [sheet for sheet in filled if min(sheet.height, sheet.width) > 1]
    for keys in (texts, LABEL[0]):
        headed = [sheet for sheet in filled if _has_heading(sheet, keys)]
        if len(headed) == 1 and all(each.height <= headed[0].height for each in tables):
            return headed[0]
        if headed:
            break
    if len(tables) == 1 and not headed:
        return tables[0]
    raise Unreadable(
        f"The sheets {listed(sheet.name for sheet in filled)} could each hold the items. "
        "Pick one by name or number with the sheet option (--sheet)."
    )


def _load(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _has_heading(sheet: CalamineSheet, keys: frozenset[str]) -> bool:
    rows = sheet.to_python(nrows=MAX_TITLE_ROWS + 1)
    return any(heading_key(str(cell)) in keys for row in rows for cell in row)


def _write(sheet: CalamineSheet, padding: _Padding, text: TextIO) -> array[int]:
    """Returns the line on which each row starts."""
    text.write(f"sep={CELL_BREAK}\n")
    starts, line, ours = array("I"), 2, False
    writer = csv.writer(text, delimiter=CELL_BREAK)
    for cells in _rows(sheet, padding):
        # Reading an export takes off the guard against formulas, which only a CSV is given.
        ours = ours if starts else is_export(cells)
        writer.writerow(map(guard, cells) if ours else cells)
        starts.append(line)
        whole = CELL_BREAK.join(cells)
        line += 1 + whole.count("\n") + whole.count("\r") - whole.count("\r\n")
    return starts


def _rows(sheet: CalamineSheet, padding: _Padding) -> Iterator[list[str]]:
    if not sheet.start:
        return
    top, left = sheet.start
    # A cell merged downwards shows its value beside each of those rows.
    merged: dict[int, list[tuple[int, int]]] = {}
    with suppress(CalamineError):
        for (first, column), (last, _) in sheet.merged_cell_ranges:
            merged.setdefault(first, []).append((column - left, last))
    carried: dict[int, tuple[str, int]] = {}
    rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for number, values in enumerate(rows):
        if number < top:
            continue
        cells = [value if type(value) is str else _as_shown(value) for value in values]
        if number in padding:
            for column, digits in padding[number].items():
                if 0 <= (place := column - left) < len(cells) and type(values[place]) is float:
                    cells[place] = cells[place].zfill(digits)
        if carried and any(cells):
            for place, (cell, last) in carried.items():
                cells[place] = cell if number <= last else cells[place]
        for place, last in merged.get(number, ()):
            if 0 <= place < len(cells):
                carried[place] = cells[place], last
        yield cells


def _as_shown(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        # A spreadsheet shows 15 digits, which hides the error in a sum such as 0.1 + 0.2.
        return str(int(value)) if value.is_integer() and abs(value) < 1e18 else f"{value:.15g}"
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return value.value if isinstance(value, CellError) else str(value)


def _survey(path: Path) -> dict[str, _Padding]:
    """Refuses what would not fit in memory. Gives what the library leaves out, by sheet."""
    with open_zip(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        links = _elements(archive, "xl/_rels/workbook.xml.rels", "Relationship")
        parts = {link["Id"]: posixpath.join("/xl", link["Target"])[1:] for link in links}
        formats = _elements(archive, "xl/styles.xml", "numFmts/{*}numFmt")
        codes = {each["numFmtId"]: each["formatCode"] for each in formats}
        digits = {
            str(style).encode(): len(code)
            for style, each in enumerate(_elements(archive, "xl/styles.xml", "cellXfs/{*}xf"))
            if re.fullmatch("0{2,30}", code := codes.get(each.get("numFmtId", ""), ""))
        }
        return {
            sheet["name"]: _scan(archive, parts[link], sheet["name"], digits)
            for sheet in _elements(archive, "xl/workbook.xml", "sheets/{*}sheet")
            for key, link in sheet.items()
            if key.endswith("}id") and parts.get(link) in archive.namelist()
        }


def _elements(archive: zipfile.ZipFile, part: str, path: str) -> list[dict[str, str]]:
    if part not in archive.namelist():
        return []
    if archive.getinfo(part).file_size > _MAX_PART_BYTES:
        raise Unreadable('This workbook has too many styles or names. Save it as "CSV UTF-8".')
    with archive.open(part) as file:
        return [each.attrib for each in ElementTree.parse(file).iterfind("{*}" + path)]


def _scan(archive: zipfile.ZipFile, part: str, name: str, digits: dict[bytes, int]) -> _Padding:
    padded = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>]*? s="(%b)"' % b"|".join(digits))
    padding: _Padding = {}
    height, width, rest = 0, 26, b""
    with archive.open(part) as file:
        while block := file.read(_BLOCK_BYTES):
            cells, _, rest = (rest[-_BLOCK_BYTES:] + block).rpartition(b"</c>")
            if last := _CELL.match(cells, max(cells.rfind(b"<c "), 0)):
                height = max(height, int(last[1]))
            width = max([width, *map(_column_number, set(_WIDE_CELL.findall(cells)))])
            if height * width > MAX_CELLS:
                raise Unreadable(
                    f"The sheet {shown(name)} reaches row {height:,} and column {width:,}, and "
                    f"the limit is {MAX_CELLS:,} cells. Delete any stray cell far from the "
                    'table, or save it as "CSV UTF-8".'
                )
            for column, row, style in padded.findall(cells) if digits else ():
                padding.setdefault(int(row) - 1, {})[_column_number(column) - 1] = digits[style]
    return padding


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def main() -> None:
    """Takes its arguments as JSON, and answers likewise."""
    path, target, sheet_name, text_column = json.load(sys.stdin)
    for kind, most in (
        (resource.RLIMIT_DATA, MAX_WORKBOOK_MEMORY),
        (resource.RLIMIT_FSIZE, MAX_FILE_BYTES),
        (resource.RLIMIT_CORE, 0),
    ):
        # A lower limit may be set already.
        with suppress(ValueError, OSError):
            resource.setrlimit(kind, (most, most))
    options = ReadOptions(sheet=sheet_name, text_column=text_column)
    try:
        with (
            _readable(),
            Path(path).open("rb") as file,
            Path(target).open("w", encoding="utf-8", newline="") as text,
        ):
            paddings = _survey(Path(path)) if zipfile.is_zipfile(path) else {}
            sheet = _chosen(CalamineWorkbook.from_filelike(file), options)
            starts = _write(sheet, paddings.get(sheet.name, {}), text)
        print(
            json.dumps({"starts": starts.tolist(), "above": sheet.start[0] if sheet.start else 0})
        )
    except Unreadable as problem:
        print(json.dumps({"problem": str(problem)}))


if __name__ == "__main__":
    main()
