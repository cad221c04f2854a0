"""The units that get a tag each. They depend on the text alone, so they need no encoder."""

import re
import sys
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from goldloop.formats.fields.spans import UNSPACED
from goldloop_workers.learning.items import Items, Ragged, Rows

KATAKANA = "\u30a1-\u30fa\u30fc-\u30ff\u31f0-\u31ff\uff66-\uff9f"
# Zero-width joiners and skin tones belong to the character before them, as combining marks do.
_JOINERS = "\u200c\u200d\U0001f3fb-\U0001f3ff"


@cache
def _pattern() -> re.Pattern[str]:
    # Python's \w leaves out the vowel signs of Indic scripts, and every other combining mark.
    characters = map(chr, range(min(sys.maxunicode, 0x1FFFF)))
    marks = "".join(each for each in characters if unicodedata.category(each)[0] == "M")
    attached = f"(?![\\x00-\u02ff])[{marks}\U000e0100-\U000e01ef{_JOINERS}]"
    address = r"https?://[!#-&*-;=?-~]*[A-Za-z0-9/]"
    word = f"[^\\W_{UNSPACED}]+(?:(?:{attached})+[^\\W_{UNSPACED}]*)*"
    # A run of katakana is a word, nearly always a borrowed one or a name.
    return re.compile(f"{address}|{word}|(?:[{KATAKANA}]+|\\S)(?:{attached})*")


def split(text: str) -> list[tuple[int, int]]:
    """Where each unit starts and ends. A blank text has one empty unit.

    A unit is a word, a web address, a punctuation mark, or a character of a script with no spaces.
    """
    return [found.span() for found in _pattern().finditer(text)] or [(0, 0)]


@dataclass(frozen=True, eq=False)
class Units:
    """The T units of N items, laid end to end as a token encoder's vectors are."""

    items: Items
    bounds: Rows  # [T, 2], start and end within the unit's own text
    lengths: Rows  # [N], each at least 1

    @staticmethod
    def of(items: Items) -> Units:
        found = [split(text) for text in items.texts]
        bounds = np.array([each for text in found for each in text], dtype=np.int64)
        return Units(items, bounds.reshape(-1, 2), np.array([len(f) for f in found], np.int64))

    def __len__(self) -> int:
        return len(self.bounds)

    def take(self, rows: Rows) -> Units:
        return Units(self.items.take(rows), self.bounds[self.within(rows)], self.lengths[rows])

    def within(self, rows: Rows) -> Rows:
        """The units of these items, in their order."""
        return Ragged(np.arange(len(self)), self.lengths)[rows].vectors

    def parts(self, size: int) -> Iterator[tuple[slice, Units]]:
        """Whole items, about `size` units at a time, each with its place among the units."""
        firsts = np.unique(self.starts // size, return_index=True)[1]
        for rows in np.split(np.arange(len(self.lengths)), firsts)[1:]:
            first, lengths = self.starts[rows[0]], self.lengths[rows]
            place = slice(first, first + lengths.sum())
            yield place, Units(self.items.take(rows), self.bounds[place], lengths)

    @cached_property
    def starts(self) -> Rows:
        """[N], each item's first unit."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def owners(self) -> Rows:
        """[T], each unit's item."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @cached_property
    def positions(self) -> Rows:
        """[T], each unit's place within its item."""
        return np.arange(len(self)) - self.starts[self.owners]

    @cached_property
    def words(self) -> list[str]:
        texts, pairs = (
            self.items.texts,
            zip(self.owners.tolist(), self.bounds.tolist(), strict=True),
        )
        return [texts[owner][start:end] for owner, (start, end) in pairs]

    @cached_property
    def types(self) -> tuple[list[str], Rows]:
        """The distinct words, and each unit's place among them [T]."""
        places: dict[str, int] = {}
        type_of = [places.setdefault(word, len(places)) for word in self.words]
        return list(places), np.array(type_of, dtype=np.int64)

    @cached_property
    def in_predicate(self) -> NDArray[np.bool_]:
        """[T], whether the unit is part of its item's marked predicate."""
        if self.items.predicates is None:
            return np.zeros(len(self), dtype=bool)
        start, end = self.items.predicates[self.owners].T
        inside: NDArray[np.bool_] = self.bounds[:, 0] < end
        inside &= self.bounds[:, 1] > start
        return inside
