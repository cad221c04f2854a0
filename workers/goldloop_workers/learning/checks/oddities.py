"""Faults of form, outliers and class imbalance."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goldloop.formats.rows import shown
from goldloop.tasks import TASKS
from goldloop.words import counted
from goldloop_workers.learning.checks.copies import Likeness
from goldloop_workers.learning.checks.edits import TYPO_COST, bare, edit_share
from goldloop_workers.learning.checks.findings import Data, Finding, Kind
from goldloop_workers.learning.checks.records import cell_faults

MIN_ITEMS = 30  # Fewer have no usual length or place.
# Tukey's fences, in interquartile ranges beyond a quartile.
LENGTH_FENCE, DISTANCE_FENCE = 3.0, 2.0
LEAST_LENGTH_SPREAD = 0.3  # Of the logarithm, for texts that are nearly all of one length.
MOST_OUTLIERS = 0.01  # Of the items. More are a part of the data.
RARE_SHARE = 0.1  # Of the labels that the other classes have on average.
MISSPELT_RATIO = 4  # A class is another's misspelling if that is so many times as common.
MOST_NAMES = 2_000

_TEXT_FAULTS = {
    "holds no letter, digit or symbol": re.compile(r"\A[\s\u200b-\u200f\u2060\ufeff.,;:_-]*\Z"),
    "stands for a missing value": re.compile(r"\A(?:nan|null|#?n/a|undefined|#\w+[!?])\Z", re.I),
    "looks wrongly decoded": re.compile("\ufffd|Ã[\x80-\xbf]|â€|ã[\x81-\x83\u201a\u0192]"),
    "holds control characters": re.compile(r"[\x00-\x02\x04-\x08\x0e-\x1f]"),
}
_WORD_CHARACTERS = re.compile(r"[A-Za-zÀ-ÖØ-öø-ÿ]{2}")


def class_rows(data: Data) -> list[list[int]]:
    """The labelled rows of each class."""
    marks, found = TASKS[data.task].marks, [list[int]() for _ in data.classes]
    for row, values in data.answers.items():
        for each in {mark[0] for mark in marks(values[0])}:
            found[each].append(row)
    return found


def schema_faults(data: Data, members: list[list[int]]) -> Iterator[Finding]:
    rows, texts = np.flatnonzero(~data.sealed), data.items.texts
    if data.items.modality == "table":
        yield from cell_faults(texts, rows)
    elif data.items.modality == "text":
        for fault, pattern in _TEXT_FAULTS.items():
            for row in rows.tolist():
                if pattern.search(texts[row]):
                    yield Finding(Kind.SCHEMA, (row,), 0.9, f"The text {fault}.")
    if data.task == "spans":
        yield from _span_faults(data)
    yield from _misspelt(data, members)


def _span_faults(data: Data) -> Iterator[Finding]:
    for row, (spans, *_) in data.answers.items():
        text, trimmed = data.items.texts[row], []
        for start, end, each in spans:
            if words := text[start:end].strip():
                first = text.index(words, start)
                trimmed.append([first, first + len(words), each])
        edges = [edge for span in spans for edge in span[:2] if edge]
        if trimmed != [list(span) for span in spans]:
            yield Finding(
                Kind.SCHEMA, (row,), 0.9, "A span starts or ends in white space.", trimmed
            )
        elif any(_WORD_CHARACTERS.match(text, edge - 1) for edge in edges):
            yield Finding(Kind.SCHEMA, (row,), 0.5, "A span starts or ends inside a word.")


def _misspelt(data: Data, members: list[list[int]]) -> Iterator[Finding]:
    keys, sizes = [bare(name) for name in data.classes], [len(rows) for rows in members]
    used = sorted((each for each, size in enumerate(sizes) if size), key=lambda each: -sizes[each])
    for rank, rare in enumerate(used[:MOST_NAMES]):
        for common in used[:rank]:
            one, other = keys[rare], keys[common]
            slip = (
                sizes[common] >= MISSPELT_RATIO * sizes[rare]
                and abs(len(one) - len(other)) <= 1
                and min(len(one), len(other)) >= 3
                and edit_share(one, other, 1) <= TYPO_COST
            )
            if one == other or slip:
                names = (shown(data.classes[each]) for each in (rare, common))
                message = "The class {} looks like a misspelling of {}.".format(*names)
                suggested = common if TASKS[data.task].EXACT else None
                rows = tuple(members[rare])
                yield Finding(Kind.SCHEMA, rows, 1.0, message, suggested, classes=(rare, common))
                break


def imbalance(data: Data, members: list[list[int]]) -> Iterator[Finding]:
    """One finding for each rare class, with its items."""
    sizes = np.array([len(rows) for rows in members])
    if len(sizes) < 2:
        return
    # Against the others' mean, so that of two classes the larger sets the measure.
    usual = (sizes.sum() - sizes) / (len(sizes) - 1)
    for each in np.flatnonzero((sizes < RARE_SHARE * usual) & (usual >= 1 / RARE_SHARE)).tolist():
        size = counted(len(members[each]), "labelled item")
        message = (
            f"The class {shown(data.classes[each])} has {size}, "
            f"and the others have {usual[each]:,.0f} on average."
        )
        score = float(1 - sizes[each] / usual[each])
        yield Finding(Kind.IMBALANCE, tuple(members[each]), score, message, classes=(each,))


def length_outliers(data: Data) -> Iterator[Finding]:
    rows = np.flatnonzero(~data.sealed)
    if data.items.modality != "text" or len(rows) < MIN_ITEMS:
        return
    lengths = np.array([len(data.items.texts[row]) for row in rows.tolist()])
    logs, usual = np.log1p(lengths), np.median(lengths)
    beyond = np.maximum(*(_beyond(side * logs, LEAST_LENGTH_SPREAD) for side in (1, -1)))
    for place, score in _worst(beyond, LENGTH_FENCE):
        length = counted(int(lengths[place]), "character")
        message = f"It has {length}, where {usual:,.0f} is usual."
        yield Finding(Kind.LENGTH_OUTLIER, (int(rows[place]),), score, message)


def outliers(data: Data, like: Likeness) -> Iterator[Finding]:
    """Items far from their nearest others. Copies count once, so they do not hide each other."""
    rows = np.flatnonzero(~data.sealed)
    if like.neighbours is None or len(like.neighbours.rows) < MIN_ITEMS or not len(rows):
        return
    distances = like.neighbours.distances.mean(1).numpy()[like.forms[rows]]
    usual = max(float(np.median(distances)), 1e-6)
    for place, score in _worst(_beyond(distances, 0.05 * usual), DISTANCE_FENCE):
        message = f"Its nearest items are {distances[place] / usual:.1f} times as far as is usual."
        yield Finding(Kind.OUTLIER, (int(rows[place]),), score, message)


def _beyond(values: NDArray[Any], least_spread: float) -> NDArray[np.float64]:
    """Interquartile ranges above the upper quartile."""
    low, high = np.quantile(values, [0.25, 0.75])
    return np.asarray((values - high) / max(high - low, least_spread))


def _worst(beyond: NDArray[np.float64], fence: float) -> Iterator[tuple[int, float]]:
    places = np.flatnonzero(beyond > fence)
    most = max(MIN_ITEMS // 3, int(MOST_OUTLIERS * len(beyond)))
    for place in places[np.argsort(-beyond[places])[:most]].tolist():
        yield place, float(1 - fence / beyond[place] / 2)
