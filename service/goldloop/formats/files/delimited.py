"""Reading CSV and TSV."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import TextIO

from goldloop.formats.fields.columns import Columns, Entry, choose_columns
from goldloop.formats.fields.headings import is_export
from goldloop.formats.files.cells import QUOTE_FIX, split_cells, unguard
from goldloop.formats.files.layout import Layout, find_layout, sample_rows
from goldloop.formats.rows import ReadOptions, Unreadable, listed
from goldloop.words import class_key, counted

_SAMPLE_CHARACTERS = 1 << 19
_SERIAL = re.compile(r"\s*[\w.#/-]*\d[\w.#/-]*\s*")
_LINE_BREAK = re.compile(r"\r\n?|\n")


def read_delimited(file: TextIO, options: ReadOptions) -> Iterator[Entry]:
    head = file.readlines(_SAMPLE_CHARACTERS)
    layout = find_layout(head, options)
    headings, width = layout.headings, len(layout.headings)
    if is_export(headings):
        headings = [unguard(heading) for heading in headings]
    sample = [
        dict(zip(headings, cells, strict=False))
        for _, cells, _ in sample_rows(head, layout.dialect, layout.first_line)
    ]
    if not sample and not "".join(head[layout.first_line - 1 :]).strip():
        return
    columns = choose_columns(headings, sample, options, unheaded=layout.unheaded)
    classes = {class_key(row.get(columns.label, "")) for row in sample if columns.label} - {""}
    # Files joined end to end repeat their header. In a single column it may be a real text.
    repeated_header = layout.header if width > 1 else None

    lines = islice(chain(head, file), layout.first_line - 1, None)
    for line, cells, span in split_cells(lines, layout.dialect, layout.first_line, cut=options.cut):
        if cells == repeated_header:
            continue
        if len(cells) != width:
            _check_width(line, cells, layout, columns, classes)
            if columns.modality == "table":
                cells += [""] * (width - len(cells))
        if columns.exported:
            cells = [unguard(cell) for cell in cells]
        elif span > 1 and _swallows_rows(cells, layout, columns, classes):
            raise Unreadable(
                f"A quote opens in this row and closes only on line {line + span - 1}, which "
                f"makes one cell of what look like {span} rows. {QUOTE_FIX} "
                "If it really is one cell, import the file as JSON Lines.",
                line,
            )
        yield line, dict(zip(headings, cells, strict=False)), columns


def _check_width(
    line: int, cells: Sequence[str], layout: Layout, columns: Columns, classes: set[str]
) -> None:
    """Allow empty cells to be added or left out at the end of a row, where that is all it is."""
    headings = layout.headings
    if len(cells) > len(headings):
        if not "".join(cells[len(headings) :]).strip():
            return
        name = {"\t": "a tab", ",": "a comma", ";": "a semicolon"}.get(
            layout.dialect.delimiter or "", "the delimiter"
        )
        fix = f"Put quotes around any cell that holds {name}, and give every column a heading."
    elif columns.text is None:
        # One half of a row cut in two is this short. A class at the end means a gap further left.
        if 2 * len(cells) > len(headings) + 1 and (
            class_key(cells[-1]) not in classes or headings[len(cells) - 1] == columns.label
        ):
            return
        fix = "Add the missing cells, even if empty."
    else:
        # A text cut by an unquoted line break also leaves short rows. A row is whole if a cell
        # follows its text, or if it starts with an id, as the second half of a text would not.
        text = headings.index(columns.text)
        has_id = columns.id == headings[0] and _SERIAL.fullmatch(cells[0])
        if text < len(cells) - 1 or (text == len(cells) - 1 and has_id):
            return
        fix = "Add the missing cells, even if empty, and put quotes around a text of several lines."
    count = counted(len(cells), "cell")
    raise Unreadable(
        f"This row has {count}, and the table has {len(headings)} ({listed(headings)}). {fix}", line
    )


def _swallows_rows(
    cells: Sequence[str], layout: Layout, columns: Columns, classes: set[str]
) -> bool:
    """Whether a cell of several lines is really rows, between two stray quotes.

    That is valid CSV, so only the content shows it: each line break has an id after it or a
    class before it, just where the table has those columns.
    """
    delimiter, headings = layout.dialect.delimiter, layout.headings
    if delimiter is None:
        return False
    parts = [part.split(delimiter) for part in _LINE_BREAK.split(delimiter.join(cells)) if part]
    if len(parts) < 2 or any(len(part) < len(headings) for part in parts):
        return False
    if columns.id == headings[0] and all(_SERIAL.fullmatch(part[0]) for part in parts):
        return True
    if columns.label is None:
        return False
    label = headings.index(columns.label)
    if label > (headings.index(columns.text) if columns.text else 0):
        label -= len(headings)
    known = classes | {class_key(parts[0 if label >= 0 else -1][label])} - {""}
    return all(class_key(part[label]) in known for part in parts)
