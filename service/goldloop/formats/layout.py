"""Finding a table's delimiter and its header, from the file's first lines.

A row taken for a title or a header is a row not imported, so each needs evidence. Without it the
file is refused, with the option that settles the matter.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from goldloop.formats.cells import CellRow, Dialect, split_cells
from goldloop.formats.columns import heading_key, is_prose, known_headings, option
from goldloop.formats.rows import SAMPLE_ROWS, ReadOptions, Unreadable, listed, shown

_DELIMITERS = ("\t", ",", ";", "|")
_MAX_TITLE_ROWS = 20
_MAX_HEADING_CHARACTERS = 200
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_NUMBER = re.compile(r"\s*-?\d[\d.,:/\- ]*")


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    headings: list[str]  # Distinct, and none blank.
    header: list[str] | None  # The header's cells as they came, if the file has one.
    first_line: int  # Where the data starts.


def find_layout(lines: Sequence[str], options: ReadOptions) -> Layout:
    declared = _SEP_LINE.fullmatch(lines[0])
    start = 2 if declared else 1
    delimiters = [declared[1]] if declared and declared[1] not in '"\r ' else _DELIMITERS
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

    delimiter = next((d for d in delimiters if _is_regular(tables[d])), None)
    rows = tables[delimiter]
    if not rows:
        # Raises the quoting error that left the sample empty, if there is one.
        next(split_cells(lines[start - 1 :], Dialect(delimiter), start), None)
        raise Unreadable("The file has no rows. Add a header and at least one row of text.")
    if options.text_column and options.text_column.isdecimal():
        headings = [f"column {n}" for n in range(1, len(rows[0][1]) + 1)]
        return Layout(Dialect(delimiter), headings, None, start)
    if options.text_column or _heads_numbers(rows):
        return _with_header(lines, rows, 0, delimiter)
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
    for index, (_, cells, _) in enumerate(rows[: _MAX_TITLE_ROWS + 1]):
        if (delimiter and len(cells) == 1) or max(map(len, cells)) > _MAX_HEADING_CHARACTERS:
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


def _is_regular(rows: Sequence[CellRow]) -> bool:
    """Whether the delimiter divides the rows evenly, and is not just their punctuation."""
    if not rows or (width := len(rows[0][1])) == 1:
        return False
    even = [cells for _, cells, _ in rows if len(cells) == width]
    punctuation = all(cell.startswith(" ") for cells in even for cell in cells[1:])
    return len(even) >= 0.8 * len(rows) and not punctuation


def _heads_numbers(rows: Sequence[CellRow]) -> bool:
    """Whether the first row has a word above a column of numbers, as only a header does."""
    first, *below = (cells for _, cells, _ in rows)
    return len(below) > 1 and any(
        cell.strip()
        and not any(map(str.isdigit, cell))
        and all(n < len(cells) and _NUMBER.fullmatch(cells[n]) for cells in below)
        for n, cell in enumerate(first)
    )


def _with_header(
    lines: Sequence[str], rows: Sequence[CellRow], index: int, delimiter: str | None
) -> Layout:
    line, header, span = rows[index]
    dialect = Dialect(delimiter, spaced=_is_spaced(rows[index:]))
    if dialect.spaced:
        header = sample_rows(lines, dialect, line)[0][1]
    headings = [cell.strip() for cell in header]
    while not headings[-1]:
        headings.pop()
    for n, heading in enumerate(headings):
        if not heading:
            headings[n] = f"column {n + 1}"
        if headings[n] in headings[:n]:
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
    return Unreadable(
        f"Goldloop cannot tell whether this row ({listed(first, 4)}) is a header or an item. "
        f"If it is a header, give the text's heading in {option('text', heading)}. "
        f"If the file has no header, give the column's number (--text-column {text + 1}).",
        line,
    )
