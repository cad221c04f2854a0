"""Texts that are a small edit apart, as against minimal pairs, which a small edit tells apart."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq
from string import ascii_lowercase

import numpy as np
from numpy.typing import NDArray

from goldloop.formats.fields.spans import UNSPACED
from goldloop_workers.learning.features.twins import MOST_HASHES, plain_text, signatures
from goldloop_workers.learning.items import Rows

GRAMS = range(2, 4)
# Texts are sorted by a few of their MinHashes in so many ways, and each meets the next in order.
# Unlike buckets, an order has no size to suit to the data, and no crowd makes it quadratic.
ORDERS = 32
ORDER_HASHES = 8
LEAST_SHARED = 0.45  # Of the MinHashes, for a pair to be read.
MOST_READ = 3  # Pairs for each text, the most alike first.
PAIRS_AT_ONCE = 16_384

# What edits may cost, as a share of the longer text's characters.
BUDGET = 1 / 6
TYPO_COST = 1.5
# Words that are added or dropped cost their characters. Replaced ones cost this much for each.
REPLACED_COST = 2.0
# A number, a sign or a negation. Only a text of some paragraphs is still a copy without it.
MEANING_COST = 60
MATCHED_WORDS = 2_000
OPPOSITES = frozenset({"un", "in", "im", "ir", "il", "dis", "de", "non", "anti", "mis"})
LETTERS = frozenset(ascii_lowercase) - {"i"}


# Punctuation and spacing, but not inside or before a number, as in 1.5 and -3.
_MARKS = (
    r"""!"'()*,./:;?\[\\\]_`{}~¡«·»¿"""
    r"\u200b-\u2027\u2060\u3001-\u3003\u3008-\u3011\u301c\u30fb\ufeff\-"
)
_IGNORED = re.compile(rf"(?!(?<=\d)[.:/-]\d|(?<!\w)[.-]\d)[\s{_MARKS}]")
_WORD = re.compile(rf"(?<!\w)[.-]\d+|\d+(?:[.:/-]\d+)+|[^\W{UNSPACED}]+|[^\s{_MARKS}]")
_NEGATION = re.compile(
    r"\b(?:not?|never|non|none|nothing|without|cannot|nicht|kein\w*|pas|sin|não|nunca|niet|не|нет"
    r"|(?:do|does|did|is|are|was|were|has|have|had|ca|wo|could|should|would)nt)\b|n['\u2019]t\b"
    r"|ない|なかっ|なく|ません|[不没沒無未非안못]"
)
_SIGNS = re.compile(r"\d+|[^\w\s]")


def bare(text: str) -> str:
    """The same for texts that differ only in width, case, spacing and punctuation."""
    return _IGNORED.sub("", plain_text(text)) or text.strip() or " "


def near_texts(texts: Sequence[str], keys: Sequence[str]) -> tuple[Rows, NDArray[np.float64]]:
    """Pairs [P, 2] and how alike each is. `keys` are the texts made `bare`, and all differ."""
    pairs = _candidates(keys)
    costs = [
        edit_share(texts[a], texts[b], max(len(keys[a]), len(keys[b]))) for a, b in pairs.tolist()
    ]
    shares = np.array(costs, np.float64)
    return pairs[shares <= BUDGET], 1 - shares[shares <= BUDGET]


def _candidates(keys: Sequence[str]) -> Rows:
    hashes, rng, count = signatures(keys, GRAMS), np.random.default_rng(0), len(keys)
    sizes: Rows = np.array(list(map(len, keys)))
    found = []
    for _ in range(ORDERS):
        some = hashes.take(rng.choice(MOST_HASHES, ORDER_HASHES, replace=False), 1)
        order = some.view(np.uint64)[:, 0].argsort()
        a, b = order[:-1], order[1:]
        longer = np.maximum(sizes[a], sizes[b])
        close = np.abs(sizes[a] - sizes[b]) <= BUDGET * longer
        a, b = a[close], b[close]
        alike = _shared(hashes, a, b) >= LEAST_SHARED * MOST_HASHES
        found.append((np.minimum(a, b) * count + np.maximum(a, b))[alike])
    a, b = np.divmod(np.unique(np.concatenate(found)), max(count, 1))
    ends, shared = np.concatenate([a, b]), np.tile(_shared(hashes, a, b), 2)
    order = np.lexsort((-shared, ends))
    ranks = np.arange(len(ends)) - np.searchsorted(ends[order], ends[order])
    read = np.unique(order[ranks < MOST_READ] % max(len(a), 1))
    return np.stack([a[read], b[read]], 1)


def _shared(hashes: NDArray[np.uint8], a: Rows, b: Rows) -> Rows:
    found = np.empty(len(a), np.int64)
    for start in range(0, len(a), PAIRS_AT_ONCE):
        part = slice(start, start + PAIRS_AT_ONCE)
        same = (hashes.take(a[part], 0) == hashes.take(b[part], 0)).view(np.uint64)
        found[part] = np.bitwise_count(same).sum(1)
    return found


def edit_share(one: str, other: str, size: int) -> float:
    """What it costs to turn one text into the other, for each of `size` characters."""
    one, other = plain_text(one), plain_text(other)
    cost = sum(_cost(old, new) for old, new in _changes(one, other))
    if cost <= BUDGET * size and _is_negated(one, other):
        cost += MEANING_COST
    return cost / size


def _changes(one: str, other: str) -> Iterator[tuple[str, str]]:
    """Each run of words that differs, as it is in both texts."""
    old, new = _middles(_WORD.findall(one), _WORD.findall(other))
    if min(len(old), len(new)) <= 1:
        yield "".join(old), "".join(new)
        return
    # Matching is quadratic at worst, so long stretches are matched piece by piece.
    pieces = 1 + max(len(old), len(new)) // MATCHED_WORDS
    for piece in range(pieces):
        a, b = (w[len(w) * piece // pieces : len(w) * (piece + 1) // pieces] for w in (old, new))
        for what, start, end, new_start, new_end in SequenceMatcher(None, a, b).get_opcodes():
            if what != "equal":
                yield "".join(a[start:end]), "".join(b[new_start:new_end])


def _middles[Run: (str, list[str])](one: Run, other: Run) -> tuple[Run, Run]:
    """Without the start and the end that they share."""
    start = _common(one, other)
    end = _common(one[start:][::-1], other[start:][::-1])
    return one[start : len(one) - end], other[start : len(other) - end]


def _common[Run: (str, list[str])](one: Run, other: Run) -> int:
    return sum(takewhile(bool, map(eq, one, other, strict=False)))


def _is_typo(old: str, new: str) -> bool:
    return max(len(old), len(new)) <= 1 or (len(old) == 2 and old == new[::-1])


def _cost(one: str, other: str) -> float:
    old, new = _middles(one, other)
    if not old and not new:
        return 0
    longer, shorter = (one, other) if len(one) > len(other) else (other, one)
    opposite = shorter and longer.endswith(shorter) and longer[: -len(shorter)] in OPPOSITES
    lettered = one in LETTERS and other in LETTERS  # As in "plan b".
    numbered = _SIGNS.findall(one) != _SIGNS.findall(other)
    extra = MEANING_COST if opposite or lettered or numbered else 0
    if _is_typo(old, new):
        return TYPO_COST + extra
    if not old or not new:
        return len(old + new) + extra
    return REPLACED_COST * len(one + other) + extra


def _is_negated(one: str, other: str) -> bool:
    """A mistyped "not" is no change of meaning, but cannot be told from "now" for "not"."""
    return len(_NEGATION.findall(one)) != len(_NEGATION.findall(other))
