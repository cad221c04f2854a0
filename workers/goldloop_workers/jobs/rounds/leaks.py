"""Keeping copies of evaluation items out of training."""

from collections.abc import Callable
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from goldloop_workers.jobs.rounds.corpus import Ids, Part
from goldloop_workers.jobs.rounds.lessons import Lesson
from goldloop_workers.learning.features.twins import Flags, Originals
from goldloop_workers.learning.items import Items

# A pool up to this size is searched whole, so that no copy is paid for. In a larger one they are
# rare, and only labelled items are looked at.
SEARCHED_POOL = 50_000
SAMPLE = 500
# Where more of the pool than this are copies, and it repeats itself too, repeats are the nature of
# the data and no leak.
NATURAL = 0.5
UNKNOWN = -1


class Leaks:
    """Which of the pool's rows are copies. Each is looked at once."""

    def __init__(self, pool: Items, held_out: Items) -> None:
        originals, order = Originals(held_out), np.random.default_rng(0).permutation(len(pool))
        cut = min(SAMPLE, len(pool) // 2)
        sample, others = pool.take(order[:cut]), pool.take(order[cut : cut + len(held_out)])

        def natural(test: Callable[[Originals, Items], Flags]) -> bool:
            many = cut > 0 and test(originals, sample).mean() > NATURAL
            return bool(many and test(Originals(others), sample).mean() > NATURAL / 2)

        tests = (Originals.nearly_copied, Originals.copied) if len(held_out) else ()
        self._test = next((partial(test, originals) for test in tests if not natural(test)), None)
        self._found = np.full(len(pool), UNKNOWN if self._test else 0, np.int8)
        self.held_out = held_out

    def among(self, pool: Items, rows: Ids) -> Flags:
        if self._test and len(unknown := rows[self._found[rows] == UNKNOWN]):
            for part in np.array_split(unknown, 1 + len(unknown) // 4_096):
                self._found[part] = self._test(pool.take(part))
        found: Flags = self._found[rows] == 1
        return found


_known: WeakKeyDictionary[Items, Leaks] = WeakKeyDictionary()


def _among(train: Part, held_out: Part, rows: Ids) -> Flags:
    if (leaks := _known.get(train.items)) is None or leaks.held_out is not held_out.items:
        leaks = _known[train.items] = Leaks(train.items, held_out.items)
    return leaks.among(train.items, rows)


def without(lesson: Lesson, train: Part, held_out: Part) -> Lesson:
    leaked = train.has(lesson.item_ids)
    leaked[leaked] = _among(train, held_out, train.rows(lesson.item_ids))
    return lesson.only(~leaked)


def not_worth_asking(train: Part, held_out: Part, taken: Ids, size: int) -> Ids:
    """The free rows that are copies, unless a batch cannot be filled without them."""
    free = np.setdiff1d(np.arange(len(train.ids) if len(train.ids) <= SEARCHED_POOL else 0), taken)
    copies = _among(train, held_out, free)
    return free[copies] if (~copies).sum() >= size else free[:0]
