"""CoNLL: a token a line with its tag last, and an empty line after each sentence."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TextIO

from goldloop.formats.columns import Columns, Entry
from goldloop.formats.headings import KNOWN, heading_key
from goldloop.formats.rows import (
    MAX_TEXT_CHARACTERS,
    ReadOptions,
    Record,
    Unreadable,
    counted,
    listed,
    shown,
)
from goldloop.formats.spans import TAG, UNSPACED

CONLL_SUFFIXES = (".conll", ".conll03", ".conll2003", ".conllu", ".iob", ".iob2", ".bio", ".bioes")
_DOCUMENT = "-DOCSTART-"
# A line that only starts with # is the token #, or a hashtag.
_COMMENT = re.compile(r"# (?:[\w.]+ ?[=:] ?\S|newdoc|newpar)")
_CONLLU_COLUMNS = 10
# Combining marks and joiners stay with the character before them.
_MARKS = (
    "\u0300-\u036f\u0e31\u0e34-\u0e3a\u0e47-\u0e4e\u3099\u309a\ufe00-\ufe0f\U000e0100-\U000e01ef"
)
_TOKEN = re.compile(f"-(?=DOCSTART-)|[{UNSPACED}][{_MARKS}]*|[^\\s{UNSPACED}]+")
_NAMED_IDS = 5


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


@dataclass
class Losses:
    """What an export could not hold: how many items each cause touched, and the first ids."""

    counts: Counter[str] = field(default_factory=Counter)
    ids: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def add(self, cause: str, id_: str) -> None:
        self.counts[cause] += 1
        if len(self.ids[cause]) < _NAMED_IDS:
            self.ids[cause].append(id_)

    def sentences(self) -> list[str]:
        return [
            f"{cause}: {counted(count, 'item')} "
            f"({'such as ' if count > _NAMED_IDS else ''}{listed(self.ids[cause])})."
            for cause, count in self.counts.items()
        ]


def sentence_lines(record: Record, losses: Losses) -> str:
    """One item in IOB2. Tokens also end wherever a span starts or ends."""
    if record.get("spans") is None:
        losses.add("Left out for having no label", record["id"])
        return ""
    text, lines, position = record["text"], [], 0
    causes: dict[str, None] = {}
    for span in sorted(record["spans"], key=lambda span: span["start"]):
        lines += [f"{token}\tO\n" for token in _TOKEN.findall(text, position, span["start"])]
        position, marked = span["end"], text[span["start"] : span["end"]]
        if (label := "_".join(span["label"].split())) != span["label"]:
            causes[f"The class {shown(span['label'])} is written {shown(label)}"] = None
        if marked != marked.strip():
            causes["White space at the edge of a span is left outside it"] = None
        for place, token in enumerate(_TOKEN.findall(marked)):
            lines.append(f"{token}\t{'I' if place else 'B'}-{label}\n")
    lines += [f"{token}\tO\n" for token in _TOKEN.findall(text, position)]
    if record.get("predicate"):
        causes["The predicate is not written"] = None
    if len(record.get("accepted") or ()) > 1:
        causes["Only the first of several accepted answers is written"] = None
    for cause in causes:
        losses.add(cause, record["id"])
    return "".join(lines) + "\n"
