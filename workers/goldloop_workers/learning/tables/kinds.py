"""Which kind each column is, judged from a sample of the pool and with no label."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from goldloop_workers.learning.tables.cells import (
    DATE_PARSERS,
    NUMBER_PARSERS,
    PROSE_WORDS,
    Cell,
    Parser,
    Record,
    as_text,
    word_count,
)

Kind = Literal["number", "date", "category", "text", "prose", "id"]

TRIED_CELLS = 512  # Distinct cells that every parser is tried on.
READABLE_SHARE = 0.8  # The rest, such as "unknown", count as missing.
MAX_LEVELS = 48
COVERED_SHARE = 0.8  # Of a category's cells, by its commonest levels.
MIN_PHRASE_REPEATS = 4  # On average, for phrases to be levels rather than prose.
DISTINCT_SHARE = 0.9
NAMED_DISTINCT_SHARE = 0.5  # An id that repeats more, such as a shop's, is a category.
MIN_EXPECTED_REPEATS = 5
MIN_ROW_NUMBERS = 5

_PADDED = re.compile(r"0\d{4,}")
# One ASCII word with a digit or an @ in it, unless it is a web address, which tells of its page.
_CODE = re.compile(r"(?!.*://)(?=.*[\d@])[!-~]+")
_ID_NAME = re.compile(
    r"(^|[\W_])(id|uuid|guid|pk)$|^(id[\W_].*|unnamed.*|index|idx|key|serial|no\.?|nr\.?|#|)$"
    r"|^(row|record|line|case|customer|account|order|invoice|ticket)[\W_]?(id|no\.?|num|number)$"
    r"|^row$|番号$"
)


@dataclass(frozen=True)
class Reading:
    kind: Kind
    parser: Parser = NUMBER_PARSERS[0]  # For numbers and dates.


def by_column(records: Sequence[Record]) -> dict[str, list[Cell]]:
    """The cells that are not missing."""
    columns: dict[str, list[Cell]] = {}
    for record in records:
        for name, cell in record.items():
            columns.setdefault(name, []).append(cell)
    return columns


def parse(parser: Parser, cells: Sequence[Cell | None]) -> NDArray[np.float64]:
    """Each distinct cell is read once."""
    numbers = {cell: np.nan if cell is None else parser(cell) for cell in set(cells)}
    return np.array([numbers[cell] for cell in cells], dtype=np.float64)


def levels_of(cell: Cell) -> list[str]:
    members = cell if isinstance(cell, tuple) else [as_text(cell)]
    return [member.casefold() for member in members]


def judge(name: str, cells: Sequence[Cell]) -> Reading:
    counts = Counter(cells)
    distinct = len(counts) / len(cells)
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.strip()).lower()
    tried = list(counts)[:TRIED_CELLS]
    if _ID_NAME.search(words):
        return Reading("id" if distinct > NAMED_DISTINCT_SHARE else "category")

    shares = {parser: _readable(parser, tried, counts) for parser in NUMBER_PARSERS + DATE_PARSERS}
    parser = max(shares, key=lambda each: shares[each])
    if shares[parser] >= READABLE_SHARE and parser in DATE_PARSERS:
        return Reading("date", parser)
    texts = [as_text(cell) for cell in tried]
    # A leading zero marks a code, such as a postcode, whose size means nothing.
    if shares[parser] >= READABLE_SHARE and not any(map(_PADDED.fullmatch, texts)):
        return Reading("id" if _is_serial(parse(parser, cells)) else "number", parser)

    wordy = np.mean([word_count(text) for text in texts]) >= PROSE_WORDS
    codes = np.mean([_CODE.fullmatch(text) is not None for text in texts])
    if distinct > DISTINCT_SHARE and codes > READABLE_SHARE:
        return Reading("id")
    levels = Counter(level for cell in cells for level in levels_of(cell))
    covered = sum(count for _, count in levels.most_common(MAX_LEVELS)) / levels.total()
    if covered >= COVERED_SHARE and (
        not wordy or levels.total() >= MIN_PHRASE_REPEATS * len(levels)
    ):
        return Reading("category")
    return Reading("prose" if wordy else "text")


def _readable(parser: Parser, tried: Sequence[Cell], counts: Counter[Cell]) -> float:
    """The share of cells or of distinct cells, as one word for "missing" may fill most rows."""
    read = ~np.isnan(parse(parser, tried))
    return float(max(read.mean(), np.average(read, weights=[counts[cell] for cell in tried])))


def _is_serial(numbers: NDArray[np.float64]) -> bool:
    """Whole numbers that lie so close together that measurements would repeat, and do not."""
    numbers = numbers[~np.isnan(numbers)]
    if (numbers % 1).any():
        return False
    low, high = np.quantile(numbers, [0.25, 0.75])
    span = 2 * (high - low) + 1
    expected = len(numbers) + span * np.expm1(-len(numbers) / span)
    repeats = len(numbers) - len(np.unique(numbers))
    if not repeats and np.ptp(numbers) + 1 == len(numbers) >= MIN_ROW_NUMBERS:
        return True
    return bool(expected >= MIN_EXPECTED_REPEATS and repeats <= (1 - DISTINCT_SHARE) * expected)
