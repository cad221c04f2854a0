"""What one cell of a record may be: missing, a number, a date, words or a list."""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Literal

from goldloop.errors import Refusal

# A JSON number, what was typed, or a list's members.
Cell = float | str | tuple[str, ...]
Record = dict[str, Cell]
# Gives NaN for a cell that it cannot read.
Parser = Callable[[Cell], float]

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "?", "-", "--", "."})
PROSE_WORDS = 3
MAX_NUMBER_CHARACTERS = 40
LARGEST = 1e100  # Its square is still a float.
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
CENTURY_TURNS = 69  # Two-digit years, as POSIX reads them.

# In Japanese and Chinese, two characters count as a word; in Thai, four.
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[\u0e00-\u0e7f]{1,4}|[^\W\d_\u3040-\u9fff]+")
_ORNAMENTS = re.compile(r"[\s'\u2019$€£¥₹₩円%]")
_TIME = r"(?:[t ,]+(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?([ap]m)? ?(?:z|utc|[+-]\d\d:?\d\d)?)?"
_DATE = re.compile(rf"(\d{{1,4}})[-/.年 ]+(\d\d?)[-/.月, ]+(\d{{1,4}})日?{_TIME}")
_MONTH = re.compile(rf"\b({'|'.join(MONTHS)})[a-z]*")


def read_record(text: str) -> Record:
    """A nested object's fields become columns of their own. Missing cells are left out."""
    try:
        fields = json.loads(text, parse_int=float)
    except ValueError:
        fields = None
    if not isinstance(fields, dict):
        raise Refusal("A table's item must be a JSON object from column names to values.")
    return dict(_cells(fields, ""))


def _cells(fields: dict[str, Any], prefix: str) -> Iterator[tuple[str, Cell]]:
    for name, value in fields.items():
        if isinstance(value, str):
            if value.strip().lower() not in MISSING:
                yield prefix + name, value.strip()
        elif isinstance(value, float):
            if math.isfinite(value):
                yield prefix + name, value
        elif isinstance(value, dict):
            yield from _cells(value, f"{prefix}{name}.")
        elif isinstance(value, list):
            if value and all(isinstance(member, float) for member in value):  # A vector.
                yield from _cells({str(i): v for i, v in enumerate(value)}, f"{prefix}{name}.")
            elif value:
                yield prefix + name, tuple(str(member) for member in value)
        elif value is not None:
            yield prefix + name, str(value)


def as_text(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"
    return cell if isinstance(cell, str) else ", ".join(cell)


def word_count(text: str) -> int:
    """A code, such as a hash, is one word, and a number is none."""
    return sum(
        len(_WORD.findall(part)) if not part.isascii() else _WORD.search(part) is not None
        for part in text.split()
    )


@dataclass(frozen=True)
class NumberParser:
    decimal: Literal[".", ","]

    @cached_property
    def _shape(self) -> re.Pattern[str]:
        decimal, thousands = (",", ".") if self.decimal == "," else (".", ",")
        whole = rf"[1-9]\d{{0,2}}(?:[{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}|\d+"
        return re.compile(
            rf"[+-]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"
        )

    def __call__(self, cell: Cell) -> float:
        if not isinstance(cell, str):
            return max(-LARGEST, min(cell, LARGEST)) if isinstance(cell, float) else math.nan
        if len(cell) > MAX_NUMBER_CHARACTERS:
            return math.nan
        plain = _ORNAMENTS.sub("", unicodedata.normalize("NFKC", cell)).replace("\u2212", "-")
        if plain.startswith("(") and plain.endswith(")"):  # An accountant's minus.
            plain = f"-{plain[1:-1]}"
        if not self._shape.fullmatch(plain):
            return math.nan
        plain = plain.replace("." if self.decimal == "," else ",", "").replace(self.decimal, ".")
        return max(-LARGEST, min(float(plain), LARGEST))


@dataclass(frozen=True)
class DateParser:
    order: str

    def __call__(self, cell: Cell) -> float:
        return _seconds(self.order, cell)


def _seconds(order: str, cell: Cell) -> float:
    """Since 1970, by the clock on the wall: the hour of the day says more than the zone does."""
    if not isinstance(cell, str) or len(cell) > MAX_NUMBER_CHARACTERS:
        return math.nan
    plain = unicodedata.normalize("NFKC", cell).lower()
    found = _DATE.fullmatch(_MONTH.sub(lambda month: str(MONTHS.index(month[1]) + 1), plain))
    if not found:
        return math.nan
    year, month, day = (found[1 + order.index(part)] for part in "ymd")
    if len(year) not in ((4,) if order == "ymd" else (2, 4)):
        return math.nan
    century = 0 if len(year) == 4 else 1900 if int(year) >= CENTURY_TURNS else 2000
    hour, minute, second = (int(part or 0) for part in found.group(4, 5, 6))
    if found[7]:
        hour = hour % 12 + 12 * (found[7] == "pm")
    try:
        when = datetime(century + int(year), int(month), int(day), hour, minute, second, tzinfo=UTC)
    except ValueError:
        return math.nan
    return when.timestamp()


# A column takes the parser that reads most of its cells, or the first of equals.
NUMBER_PARSERS: tuple[Parser, ...] = (NumberParser("."), NumberParser(","))
DATE_PARSERS: tuple[Parser, ...] = tuple(map(DateParser, ("ymd", "dmy", "mdy")))
