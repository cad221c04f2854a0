"""Labelled stretches of a text. A value is a list of [start, end, class id], in order.

Offsets count code points, and the end is exclusive. Spans never overlap.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

from goldloop import plugins
from goldloop.errors import Refusal
from goldloop.formats.fields.spans import UNSPACED
from goldloop.tasks.marks import Mark, class_id, least_sure, mark_chances
from goldloop.words import FIELDS, phrase

METRIC = "span_f1"
EXACT = False
AGREEMENT = "pairwise F1"
FIELD = FIELDS["spans"]
UNIT = "token"
MODALITIES: tuple[str, ...] = ("text",)
STRATEGIES = plugins.SPAN_STRATEGIES
HEADS = plugins.SPAN_HEADS
HIERARCHICAL = False
GRID = False
PARTIAL = True

# What is paid for and counted: a word between spaces, or one character of a script with none.
TOKEN = re.compile(f"[{UNSPACED}]|[^\\s{UNSPACED}]+")

_SHAPE = 'send {"spans": [{"start": 0, "end": 4, "label": "CLASS"}, …]}'

Spans = list[list[int]]


def parse(given: Any, class_ids: Mapping[str, int], text: str) -> Spans:
    if not isinstance(given, list):
        raise Refusal(f"This project takes spans: {_SHAPE}, with an empty list for none.")
    spans = of_marks({_mark(each, class_ids, text) for each in given})
    for (start, end, _), (next_start, next_end, _) in pairwise(spans):
        if next_start < end:
            raise Refusal(f"The spans {start}..{end} and {next_start}..{next_end} overlap.")
    return spans


def _mark(given: Any, class_ids: Mapping[str, int], text: str) -> Mark:
    if not isinstance(given, dict) or {type(given.get(key)) for key in ("start", "end")} != {int}:
        raise Refusal(f"Each span needs a whole-number start and end, and a label: {_SHAPE}.")
    start, end = given["start"], given["end"]
    if not 0 <= start < end <= len(text):
        raise Refusal(
            f"The span {start}..{end} is empty, or lies outside the text's {len(text):,} "
            "characters. Offsets count code points from 0, and the end is exclusive."
        )
    if text[start:end].isspace():
        raise Refusal(f"The span {start}..{end} holds only white space.")
    return class_id(given.get("label"), class_ids), start, end


def render(value: Spans, names: Mapping[int, str]) -> list[dict[str, Any]]:
    return [{"start": start, "end": end, "label": names[each]} for start, end, each in value]


def class_names(given: list[dict[str, Any]]) -> list[str]:
    return [span["label"] for span in given]


def describe(given: list[dict[str, Any]], text: str) -> str:
    words = (f"{text[span['start'] : span['end']]} ({span['label']})" for span in given)
    return ", ".join(words) or phrase("No spans")


def marks(value: Spans) -> list[Mark]:
    return [(each, start, end) for start, end, each in value]


def of_marks(marks: Iterable[Mark]) -> Spans:
    return sorted([start, end, each] for each, start, end in marks)


def units(text: str) -> int:
    return max(len(TOKEN.findall(text)), 1)


def without_overlaps(marks: Iterable[Mark]) -> Spans:
    taken: set[int] = set()
    kept = []
    for each, start, end in marks:
        if taken.isdisjoint(range(start, end)):
            taken.update(range(start, end))
            kept.append((each, start, end))
    return of_marks(kept)


def vote(
    values: Sequence[Spans], accuracies: Sequence[float], class_count: int
) -> tuple[Spans, float]:
    """Each span is voted on apart. A tie keeps it: people miss more spans than they invent."""
    chances = mark_chances([marks(value) for value in values], accuracies)
    likely = [mark for mark, chance in chances.items() if chance >= 0.5]
    kept = without_overlaps(sorted(likely, key=chances.__getitem__, reverse=True))
    return kept, least_sure(chances.values(), accuracies)
