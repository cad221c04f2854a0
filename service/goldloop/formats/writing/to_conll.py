"""Writing CoNLL, and saying what it cannot hold."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from goldloop.chunks import chunked
from goldloop.formats.exported import Export
from goldloop.formats.fields.spans import UNSPACED
from goldloop.formats.rows import Record, listed, shown
from goldloop.words import counted

# Combining marks and joiners stay with the character before them.
_MARKS = (
    "\u0300-\u036f\u0e31\u0e34-\u0e3a\u0e47-\u0e4e\u3099\u309a\ufe00-\ufe0f\U000e0100-\U000e01ef"
)
_TOKEN = re.compile(f"-(?=DOCSTART-)|[{UNSPACED}][{_MARKS}]*|[^\\s{UNSPACED}]+")
_NAMED_IDS = 5


@dataclass
class _Losses:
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


def write_conll(export: Export) -> Iterator[bytes]:
    losses = _Losses()
    for block in chunked(export.records):
        if text := "".join(_lines(record, losses) for record in block):
            yield text.encode()
    export.notes.extend(losses.sentences())


def _lines(record: Record, losses: _Losses) -> str:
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
