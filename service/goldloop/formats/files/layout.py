"""Finding a table's delimiter and its header, from the file's first lines.

A row taken for a title or a header is a row not imported, so each needs evidence. Without it the
file is refused, with the option that settles the matter.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from goldloop.formats.fields.headings import (
    MAX_HEADING_CHARACTERS,
    heading_key,
    known_headings,
    option,
)
from goldloop.formats.fields.text_columns import is_prose
from goldloop.formats.files.cells import CellRow, Dialect, split_cells
from goldloop.formats.rows import SAMPLE_ROWS, ReadOptions, Unreadable, listed, shown

DELIMITERS = ("\t", ",", ";", "|")
MAX_TITLE_ROWS = 20
MAX_COLUMNS = 20_000
# Stands between the cells of a sheet, where no cell can spill into the next.
CELL_BREAK = "\x1f"
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_NUMBER = re.compile(r"\s*[-+−(]?[$€£¥]?\.?\d[\d.,:/\-'\s]*(?:[eE][-+]?\d+|T[\d:.+Z-]+)?[%€)]?\s*")
_MISSING = frozenset(["", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none"])


class NoHeader(Unreadable):
    """The first row could be a header or an item."""

    one_column = False


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    headings: list[str]  # Distinct, and none blank.
    header: list[str] | None  # The header's cells as they came, if the file has one.
    first_line: int  # Where the data starts.

    @property
    def unheaded(self) -> str | None:
        """The first column if its heading is blank, as pandas and R write their row numbers."""
        return self.headings[0] if self.header and not self.header[0].strip() else None


def find_layout(lines: Sequence[str], options: ReadOptions) -> Layout:
    declared = _SEP_LINE.fullmatch(lines[0])
    start = 2 if declared else 1
    delimiters = [declared[1]] if declared and declared[1] not in '"\r ' else DELIMITERS
    tables = {d: sample_rows(lines, Dialect(d), start) for d in (*delimiters, None)}

    known = known_headings(options)
    headers = []
    for delimiter, rows in tables.items():
        if found := _known_header(rows, known, delimiter):
            familiar, index = found
            headers.append(((familiar, _is_regular(rows[index:]), -index), index, delimiter))
    if headers:
        _, index, delimiter = max(headers, key=lambda header: header[0])
        return _with_header(lines, tables[delimiter], index, delimiter)

    by_number = bool(options.text_column and options.text_column.isdecimal())
    if not by_number:
        places = {d: _unfamiliar_header(tables[d]) for d in delimiters}
        if evident := {d: index for d, index in places.items() if index is not None}:
            delimiter = min(evident, key=evident.__getitem__)
            return _with_header(lines, tables[delimiter], evident[delimiter], delimiter)

    delimiter = next((d for d in delimiters if _is_regular(tables[d])), None)
    rows = tables[delimiter]
    if not rows:
        # Raises the quoting error that left the sample empty, if there is one.
        next(split_cells(lines[start - 1 :], Dialect(delimiter), start), None)
        raise Unreadable("The file has no rows. Add a header and at least one row of text.")
    table = options.modality == "table"
    if by_number or (table and _starts_with_data(rows)):
        headings = [f"column {n}" for n in range(1, len(rows[0][1]) + 1)]
        return Layout(Dialect(delimiter), headings, None, start)
    words = not any(map(_NUMBER.fullmatch, rows[0][1]))
    if options.text_column or _heads_numbers(rows) or (table and words):
        return _with_header(lines, rows, 0, delimiter)
    if table:
        raise Unreadable(
            f"Goldloop cannot tell whether this row ({listed(rows[0][1], 4)}) is a header or an "
            f"item. If it is a header, give one of its headings in {option('label')} or "
            f"{option('id')}. If not, add a header.",
            rows[0][0],
        )
    raise _unsure(rows)


def sample_rows(lines: Sequence[str], dialect: Dialect, first_line: int) -> list[CellRow]:
    """The first rows, up to any that is malformed: reading in earnest will report that one."""
    rows: list[CellRow] = []
    with suppress(Unreadable):
        for row in islice(split_cells(lines[first_line - 1 :], dialect, first_line), SAMPLE_ROWS):
            rows.append(row)
    return rows


def _known_header(
    rows: Sequence[CellRow], known: frozenset[str], delimiter: str | None
) -> tuple[int, int] | None:
    """How many familiar headings the likeliest header has, and its place among `rows`."""
    best = None
    for index, (_, cells, _) in enumerate(rows[: MAX_TITLE_ROWS + 1]):
        if (delimiter and len(cells) == 1) or max(map(len, cells)) > MAX_HEADING_CHARACTERS:
            continue
        familiar = [n for n, cell in enumerate(cells) if heading_key(cell) in known]
        if not familiar or (best and len(familiar) <= best[0]):
            continue
        if len(familiar) == 1 and delimiter and _is_data(rows, index, familiar[0]):
            continue
        if _only_titles_above(rows, index):
            best = (len(familiar), index)
    return best


def _is_data(rows: Sequence[CellRow], index: int, familiar: int) -> bool:
    """Whether the row's one familiar word is a value, as in `Where is my parcel?,question`."""
    cells = rows[index][1]
    if any(cell.rstrip().endswith(tuple(".!?。！？")) and is_prose([cell]) for cell in cells):
        return True
    below = [other for _, other, _ in rows[index + 1 :] if other != cells and len(other) > familiar]
    return any(other[familiar] == cells[familiar] for other in below)


def _only_titles_above(rows: Sequence[CellRow], index: int) -> bool:
    if index == 0:
        return True
    line, cells, _ = rows[index]
    last_line, _, span = rows[index - 1]
    set_apart = last_line + span < line
    if all(_filled(above) < _filled(cells) for _, above, _ in rows[:index]):
        return True
    # As wide as the header, as in a file of one column: only an empty row marks these as titles.
    return set_apart and index <= 3


def _filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _is_regular(rows: Sequence[CellRow], *, spaced: bool = False) -> bool:
    """Whether the delimiter divides the rows evenly, and is not just their punctuation."""
    if not rows or (width := len(rows[0][1])) == 1:
        return False
    even = [cells for _, cells, _ in rows if len(cells) == width]
    punctuation = all(cell.startswith(" ") for cells in even for cell in cells[1:])
    return len(even) >= 0.8 * len(rows) and (spaced or not punctuation)


def _unfamiliar_header(rows: Sequence[CellRow]) -> int | None:
    """The place of a header that has no familiar heading, going by the values below it."""
    widths = [_filled(cells) for _, cells, _ in rows[: MAX_TITLE_ROWS + 1]]
    for index, filled in enumerate(widths):
        table = rows[index:]
        # One heading may be blank, above pandas' row numbers.
        if filled < max(2, max(widths) - (not table[0][1][0].strip())):
            continue
        headed = _heads_numbers(table) or _heads_categories(table)
        if headed and _is_regular(table, spaced=True) and _only_titles_above(rows, index):
            return index
        break
    return None


def _columns_below(rows: Sequence[CellRow]) -> list[tuple[str, list[str]]]:
    """Each cell of the first row, with the values below it that are not missing."""
    first, *below = ([cell.strip() for cell in cells] for _, cells, _ in rows)
    return [
        (cell, [row[n] for row in below if n < len(row) and row[n].lower() not in _MISSING])
        for n, cell in enumerate(first)
    ]


def _heads_numbers(rows: Sequence[CellRow]) -> bool:
    """Whether the first row has a word above a column of numbers, as only a header does."""
    return any(
        len(values) > 1
        and any(map(str.isalpha, cell))
        and cell.lower() not in _MISSING
        and not _NUMBER.fullmatch(cell)
        and all(map(_NUMBER.fullmatch, values))
        for cell, values in _columns_below(rows)
    )


def _heads_categories(rows: Sequence[CellRow]) -> bool:
    """Whether several columns repeat a few values, and the first row has none of them."""
    columns = _columns_below(rows)
    if any(cell in values or _NUMBER.fullmatch(cell) for cell, values in columns):
        return False
    return sum(0 < 2 * len(set(values)) <= len(values) for _, values in columns) > 1


def _starts_with_data(rows: Sequence[CellRow]) -> bool:
    """Whether each cell of the first row is like those below it."""
    cells = [cell.strip() for cell in rows[0][1]]
    # pandas numbers the columns that have no names.
    if [cell for cell in cells if cell] == list(map(str, range(_filled(cells)))):
        return False
    return all(
        cell in values or cell.lower() in _MISSING or _NUMBER.fullmatch(cell)
        for cell, values in _columns_below(rows)
    )


def _with_header(
    lines: Sequence[str], rows: Sequence[CellRow], index: int, delimiter: str | None
) -> Layout:
    line, header, span = rows[index]
    if (width := len(header)) > MAX_COLUMNS:
        raise Unreadable(f"It has {width:,} columns, and the limit is {MAX_COLUMNS:,}.", line)
    dialect = Dialect(delimiter, spaced=delimiter != CELL_BREAK and _is_spaced(rows[index:]))
    if dialect.spaced:
        header = sample_rows(lines, dialect, line)[0][1]
    headings = [cell.strip() for cell in header]
    # In a sheet, remarks often stand beside the table under no heading.
    remarks = [cells for _, cells, _ in rows[index:] if delimiter == CELL_BREAK]
    while not headings[-1] and not any(cells[len(headings) - 1].strip() for cells in remarks):
        headings.pop()
    places: dict[str, int] = {}
    for n, heading in enumerate(headings):
        if not heading:
            headings[n] = f"column {n + 1}"
        if places.setdefault(headings[n], n) != n:
            raise Unreadable(
                f"Columns {headings.index(headings[n]) + 1} and {n + 1} are both called "
                f"{shown(headings[n])}. Rename one of them.",
                line,
            )
    return Layout(dialect, headings, header, line + span)


def _is_spaced(rows: Sequence[CellRow]) -> bool:
    """Whether the table is typed as `id, text, label`, in its header and in most cells."""
    header = rows[0][1]
    if len(header) == 1 or not all(cell.startswith(" ") for cell in header[1:]):
        return False
    starts = [cell[0] for _, cells, _ in rows[1:] for cell in cells[1:] if cell]
    return 2 * starts.count(" ") > len(starts)


def _unsure(rows: Sequence[CellRow]) -> Unreadable:
    line, first, _ = rows[0]
    distinct = [{cells[n] for _, cells, _ in rows if n < len(cells)} for n in range(len(first))]
    sizes = [sum(map(len, values)) for values in distinct]
    text = sizes.index(max(sizes))
    heading = first[text].strip() if len(first[text]) < 40 else None
    problem = NoHeader(
        f"Goldloop cannot tell whether this row ({listed(first, 4)}) is a header or an item. "
        f"If it is a header, give the text's heading in {option('text', heading)}. "
        f"If the file has no header, give the column's number (--text-column {text + 1}). "
        "To label whole records, use the modality option (--modality table).",
        line,
    )
    problem.one_column = len(first) == 1
    return problem
