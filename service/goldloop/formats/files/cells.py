"""Lines of CSV into cells, and the guard that keeps a cell from being a spreadsheet formula."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from goldloop.formats.rows import MAX_ROW_CHARACTERS, Unreadable

# The csv module has one limit for the whole process, and its default is below ours.
csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))

QUOTE_FIX = 'Put the whole cell in quotes, and write each quote inside it twice ("").'

# Apostrophes already in front are guarded too, so that taking one off always undoes the guard.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?")

# The row's first line, its cells, and how many lines it takes up.
CellRow = tuple[int, list[str], int]


@dataclass(frozen=True)
class Dialect:
    delimiter: str | None  # None for a file of one column, where a comma is part of the text.
    spaced: bool = False  # Whether a space follows each delimiter.


def split_cells(
    lines: Iterable[str], dialect: Dialect, first_line: int = 1, *, cut: bool = False
) -> Iterator[CellRow]:
    """Every row that is not empty. In a file that is `cut`, the last may end within quotes."""
    delimiter, spaced = dialect.delimiter, dialect.spaced
    source = iter(lines)
    number = first_line
    for line in source:
        span = 1
        if spaced or ('"' in line if delimiter else line.startswith('"')):
            try:
                cells, span = _quoted(line, source, dialect, number)
            except Unreadable:
                if cut and next(source, None) is None:
                    return
                raise
        else:
            cells = _plain(line, delimiter)
        if cells and (cells[0].strip() or "".join(cells).strip()):
            yield number, cells, span
        number += span


def _plain(line: str, delimiter: str | None) -> list[str]:
    line = line.rstrip("\r\n")
    return line.split(delimiter) if delimiter else [line]


def _quoted(line: str, rest: Iterator[str], dialect: Dialect, number: int) -> tuple[list[str], int]:
    delimiter = dialect.delimiter
    reader = csv.reader(
        chain((line,), rest),
        delimiter=delimiter or "\0",
        skipinitialspace=dialect.spaced,
        strict=True,
    )
    try:
        return next(reader), reader.line_num
    except csv.Error as error:
        closed = reader.line_num == 1 and "expected after" in str(error)
    if not closed:
        raise Unreadable(f"A quote opens in this row and is not closed. {QUOTE_FIX}", number)
    # Lists and tab-separated files are often written with no quoting: `"Fine" is not the word`.
    if delimiter in (None, "\t"):
        return _plain(line, delimiter), 1
    raise Unreadable(f"A quoted cell goes on after its closing quote. {QUOTE_FIX}", number)


def guard(cell: str) -> str:
    """Put an apostrophe before anything that a spreadsheet would run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell) else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
