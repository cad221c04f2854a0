"""Whole words, at full width. One word can decide a class, and a short view blurs it away."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from goldloop_workers.learning.items import TRAINING_ONLY

MAX_CHARACTERS = 1500
MAX_WORDS = 30_000  # The commonest are kept.
STEM = 5  # Letters. A crude stem, but the same for any alphabet.

# Thai, kana and Chinese characters have no spaces between words, so pairs of them stand in.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_SIGNS = "?!%$\u2600-\u27bf\U0001f300-\U0001faff"  # With emoji.
_VOWEL_SIGNS = "\u0900-\u0963\u0970-\u0dff"  # Indic scripts, whose marks are not in \w.
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W\d_{_UNSPACED}]|[{_VOWEL_SIGNS}])+|[{_SIGNS}])")

# A keyword's precision is shrunk as if it had also been seen in so many ordinary items.
DOUBTING_ITEMS = 2.0
NAME_ITEMS = 2.0  # A word of a class's name counts as seen in so many of its items.
POWER = 4  # Of the norm that joins an item's keywords: nearly the best one alone.
WEAKEST = 0.01  # Common words are this weak for every class, and would take most of the time.
FULL_MATCH = 6.0  # The rarity, in nats, of words that match a name beyond chance.


def stems(text: str) -> set[str]:
    found = set()
    for run, word in _WORD.findall(unicodedata.normalize("NFKC", text[:MAX_CHARACTERS]).lower()):
        if word:
            found.add((word.removesuffix("s") if len(word) > 3 else word)[:STEM])
        else:
            found.update(map("".join, pairwise(run)), run)
    return found


@dataclass(frozen=True, eq=False)
class Vocabulary:
    places: dict[str, int]
    shares: NDArray[np.float32]  # [W], of the pool's items that hold each word

    def find(self, texts: Sequence[str]) -> sparse.csr_array:
        """[N, W]: 1 where a text holds a word."""
        places = self.places
        found = (stems(text) if places else () for text in texts)
        rows = [sorted(places[stem] for stem in each if stem in places) for each in found]
        starts = np.cumsum([0, *map(len, rows)])
        columns = np.fromiter((place for row in rows for place in row), np.int64)
        ones = np.ones(len(columns), np.float32)
        return sparse.csr_array((ones, columns, starts), shape=(len(texts), len(self.shares)))


def find_vocabulary(texts: Sequence[str]) -> Vocabulary:
    counts = Counter(stem for text in texts for stem in sorted(stems(text)))
    kept = [(stem, count) for stem, count in counts.most_common(MAX_WORDS) if count > 1]
    shares = np.array([count / len(texts) for _, count in kept], np.float32)
    return Vocabulary({stem: place for place, (stem, _) in enumerate(kept)}, shares)


def name_matches(vocabulary: Vocabulary, names: sparse.csr_array) -> sparse.csr_array:
    """[W, K]: how much of each name a word is. Rare words count most, and one may be enough."""
    rarities = names.multiply(-np.log(vocabulary.shares)).tocoo()
    full = np.full(names.shape[0], 1e-3, np.float32)
    np.maximum.at(full, rarities.row, rarities.data)
    full = np.maximum(full, rarities.sum(1).clip(max=FULL_MATCH))
    return rarities.multiply(1 / full[:, None]).T.tocsr()


@dataclass(frozen=True, eq=False)
class Keywords:
    """Each word's strength for each class [W, K]: how far its precision exceeds chance."""

    strengths: sparse.csr_array
    # The same without one labelled item that holds the word, and has or lacks the class.
    without_member: sparse.csr_array = field(metadata=TRAINING_ONLY)
    without_other: sparse.csr_array = field(metadata=TRAINING_ONLY)

    def scores(self, words: sparse.csr_array) -> NDArray[np.float32]:
        return _joined(words, self.strengths)

    def left_out(self, words: sparse.csr_array, marks: NDArray[Any]) -> NDArray[np.float32]:
        """Scores [E, K] of labelled items, had they not been counted."""
        member, other = _joined(words, self.without_member), _joined(words, self.without_other)
        return np.where(marks > 0, member, other)


def find_keywords(
    words: sparse.csr_array, marks: NDArray[Any], names: sparse.csr_array
) -> Keywords:
    """From labelled items' words [E, W] and marks [E, K], and the words of the names [K, W]."""
    members = sparse.csr_array(marks > 0, dtype=np.float32)
    # Complex numbers carry both counts in one pattern of word and class.
    pairs = (words.T @ members + NAME_ITEMS * 1j * names.T).tocoo()
    word, each, named = pairs.row, pairs.col, pairs.data.imag
    hits = pairs.data.real + named
    seen, share = words.sum(0)[word], members.sum(0)[each] / max(len(marks), 1)

    def strengths(members_less: int, items_less: int) -> sparse.csr_array:
        items = (seen - items_less).clip(min=0)
        excess = (hits - members_less - share * items) / (items + named + DOUBTING_ITEMS)
        kept = excess > WEAKEST
        powers = excess[kept].astype(np.float32) ** POWER
        return sparse.csr_array((powers, (word[kept], each[kept])), shape=pairs.shape)

    return Keywords(strengths(0, 0), strengths(1, 1), strengths(0, 1))


def _joined(words: sparse.csr_array, strengths: sparse.csr_array) -> NDArray[np.float32]:
    joined: NDArray[np.float32] = (words @ strengths).toarray() ** (1 / POWER)
    return joined
