"""Reading plain text: each line is one item, commas and quotes included."""

import re
from collections.abc import Iterator
from typing import TextIO

from goldloop.formats.fields.columns import Columns, Entry
from goldloop.formats.fields.headings import TEXT, heading_key, known_headings
from goldloop.formats.files.layout import DELIMITERS, MAX_TITLE_ROWS
from goldloop.formats.rows import ReadOptions

_SUFFIXES = (".txt", ".text")


def is_plain_text(start: str, suffix: str, options: ReadOptions) -> bool:
    """Spreadsheets save tables under these suffixes too. A header or tabs give those away."""
    if suffix not in _SUFFIXES or options.modality in ("table", "image"):
        return False
    if options.label_column or options.id_column or options.text_column not in (None, "text"):
        return False
    lines = [line.strip() for line in re.split(r"[\r\n]+", start) if line.strip()]
    if not lines or start.startswith("sep=") or 2 * sum("\t" in ln for ln in lines) > len(lines):
        return False
    known = known_headings(options)
    for number, line in enumerate(lines[:MAX_TITLE_ROWS]):
        for delimiter in DELIMITERS:
            keys = [heading_key(cell.strip(' "')) for cell in line.split(delimiter)]
            divided = all(delimiter in below for below in lines[number : number + 2])
            sure = sum(key in known for key in keys) > 1 or not TEXT[0].isdisjoint(keys)
            if divided and sure:
                return False
    return True


def read_lines(file: TextIO, options: ReadOptions) -> Iterator[Entry]:
    columns = Columns("text", text="text")
    for number, line in enumerate(file, 1):
        # DOS ends a file with Ctrl-Z, and files joined end to end repeat their byte-order mark.
        text = line.rstrip("\r\n\x1a").removeprefix("\ufeff")
        if text.strip() and not (number == 1 and heading_key(text) in TEXT[0]):
            yield number, {"text": text}, columns
