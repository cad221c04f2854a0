"""Spans as one tag for each unit: 0 is outside, 2k + 1 begins class k, and 2k + 2 continues it."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from goldloop.tasks.spans import Spans
from goldloop_workers.learning.items import Rows
from goldloop_workers.learning.spans.units import Units

OUTSIDE = 0


def tag_count(class_count: int) -> int:
    return 2 * class_count + 1


def kinds(tags: Rows) -> Rows:
    """0 for outside, and otherwise the class plus one."""
    return (tags + 1) // 2


def continues(tags: Rows) -> NDArray[np.bool_]:
    found: NDArray[np.bool_] = (tags != OUTSIDE) & (tags % 2 == 0)
    return found


def allowed(class_count: int) -> NDArray[np.bool_]:
    """[tags, tags]: whether the column may follow the row. A text starts as if after `OUTSIDE`."""
    tags = np.arange(tag_count(class_count))
    found: NDArray[np.bool_] = ~continues(tags) | (kinds(tags)[:, None] == kinds(tags))
    return found


def to_tags(units: Units, values: Iterable[Spans]) -> Rows:
    """[T]. A span takes every unit that it touches; of two within one unit, the first has it."""
    tags = np.zeros(len(units), dtype=np.int64)
    for first, length, value in zip(units.starts, units.lengths, values, strict=True):
        starts, ends = units.bounds[first : first + length].T
        mine, taken = tags[first : first + length], 0
        for start, end, each in value:
            low = max(taken, int(ends.searchsorted(start, "right")))
            high = int(starts.searchsorted(end))
            if low < high:
                mine[low:high], mine[low], taken = 2 * each + 2, 2 * each + 1, high
    return tags


def to_values(units: Units, tags: Rows) -> list[Spans]:
    """The spans of each item. A tag that continues nothing begins a span."""
    kind = kinds(tags)
    joined = continues(tags) & (kind == np.roll(kind, 1)) & (units.positions > 0)
    inside = (kind > 0) & (units.bounds[:, 1] > 0)
    firsts, lasts = np.flatnonzero(inside & ~joined), np.flatnonzero(inside & ~np.roll(joined, -1))
    spans = np.stack([units.bounds[firsts, 0], units.bounds[lasts, 1], kind[firsts] - 1], 1)
    values: list[Spans] = [[] for _ in units.lengths]
    for owner, span in zip(units.owners[firsts].tolist(), spans.tolist(), strict=True):
        values[owner].append(span)
    return values
