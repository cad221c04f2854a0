"""CoNLL: a token a line with its tag last, and an empty line after each sentence."""

import re
from collections.abc import Iterator
from typing import TextIO

from goldloop.formats.fields.columns import Columns, Entry
from goldloop.formats.fields.headings import KNOWN, heading_key
from goldloop.formats.fields.spans import TAG
from goldloop.formats.rows import MAX_TEXT_CHARACTERS, ReadOptions, Unreadable
from goldloop.words import counted

CONLL_SUFFIXES = (".conll", ".conll03", ".conll2003", ".conllu", ".iob", ".iob2", ".bio", ".bioes")
_DOCUMENT = "-DOCSTART-"
# A line that only starts with # is the token #, or a hashtag.
_COMMENT = re.compile(r"# (?:[\w.]+ ?[=:] ?\S|newdoc|newpar)")
_CONLLU_COLUMNS = 10


def is_conll(start: str, suffix: str, options: ReadOptions) -> bool:
    if suffix in CONLL_SUFFIXES or start.startswith(_DOCUMENT):
        return True
    # The last line may be cut short.
    lines = [line for line in re.split(r"\r\n?|\n", start)[:-1] if not _COMMENT.match(line)]
    rows = [cells for line in lines if (cells := _cells(line))]
    if len(rows) < 2 or len(set(map(len, rows))) > 1 or not 2 <= len(rows[0]) <= 4:
        return False
    if all(cells[-1] == "O" or TAG.fullmatch(cells[-1]) for cells in rows):
        return not any(" " in cells[0].strip() for cells in rows)
    # Plain tags look like any small table, so the task has to vouch for them.
    headed = any(heading_key(cell) in KNOWN for cell in re.split(r"[\s,;|]+", lines[0])[1:])
    header = headed or heading_key(rows[0][0]) in ("text", "id")
    return options.task == "spans" and not header and len(rows) < len(lines)


def read_conll(file: TextIO, options: ReadOptions) -> Iterator[Entry]:
    if options.modality not in (None, "text"):
        raise Unreadable("A CoNLL file holds texts. Import it to a project of texts.")
    columns = Columns("text", tokens="tokens", tagged=True, label="tags")
    width = 0
    for start, rows in _sentences(file):
        width = width or len(rows[0][1])
        for line, cells in rows:
            if len(cells) != width:
                raise Unreadable(
                    f"This line has {counted(len(cells), 'column')}, and the first has {width}. "
                    "Give each token one line, and put an empty line after each sentence.",
                    line,
                )
        if width == _CONLLU_COLUMNS and rows[0][1][0][:1].isdecimal():
            # Words have whole numbers. Their fourth column is the part of speech.
            pairs = [(cells[1], cells[3]) for _, cells in rows if cells[0].isdecimal()]
        else:
            pairs = [(cells[0], cells[-1]) for _, cells in rows]
        record = {"tokens": [token for token, _ in pairs]}
        if width > 1 and not options.ignore_labels:
            record["tags"] = [tag for _, tag in pairs]
        yield start, record, columns


def _cells(line: str) -> list[str]:
    line = line.rstrip(" \t\r\n")
    return line.split("\t") if "\t" in line else [cell for cell in line.split(" ") if cell]


def _sentences(file: TextIO) -> Iterator[tuple[int, list[tuple[int, list[str]]]]]:
    rows: list[tuple[int, list[str]]] = []
    for number, line in enumerate(file, 1):
        if not rows and _COMMENT.match(line):
            continue
        if (cells := _cells(line)) and not line.startswith(_DOCUMENT):
            rows.append((number, cells))
            if len(rows) > MAX_TEXT_CHARACTERS:
                raise Unreadable("Put an empty line after each sentence.", rows[0][0])
        elif rows:
            yield rows[0][0], rows
            rows = []
    if rows:
        yield rows[0][0], rows
