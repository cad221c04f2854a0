"""Chances of spans that exclude each other, summed exactly over every set that does not overlap."""

import numpy as np
from scipy.special import expit

from goldloop_workers.learning.crowd.votes import Flags, Floats, runs
from goldloop_workers.learning.items import Rows


class _Sweep:
    """From the end of each knot of spans to its start. Spans are in order of start."""

    def __init__(self, starts: Rows, ends: Rows) -> None:
        count = len(starts)
        first = starts >= np.r_[starts[:1], np.maximum.accumulate(ends)[:-1]]
        self.firsts = np.flatnonzero(first)
        stops = np.r_[self.firsts[1:], count][np.cumsum(first) - 1]
        # The next span, and the next that leaves room for this one; `count` past the knot's end.
        self.free = np.searchsorted(starts, ends)
        self.next, self.after = (
            np.where(each < stops, each, count) for each in (np.arange(count) + 1, self.free)
        )
        left = stops - np.arange(count)
        order = np.argsort(left, kind="stable")
        self.levels = np.split(order, np.flatnonzero(np.diff(left[order])) + 1)

    def totals(self, odds: Floats, either: np.ufunc) -> Floats:
        """For each span, the log weight of the sets that use only it and later spans."""
        totals = np.zeros(len(odds) + 1)
        for level in self.levels:
            taken = odds[level] + totals[self.after[level]]
            totals[level] = either(totals[self.next[level]], taken)
        return totals


class Overlaps:
    """Takes M marks in order of start, with each text at a place of its own on one line.

    A mark with no length overlaps nothing. `odds` [M] are each mark's log odds were it alone.
    """

    def __init__(self, starts: Rows, ends: Rows) -> None:
        later = (np.searchsorted(starts, ends) - np.arange(len(starts)) - 1).clip(min=0)
        earlier, steps = runs(later)
        # [2, X]: every two marks that overlap, once.
        self.pairs = np.stack([earlier, earlier + 1 + steps])
        self._tied = np.flatnonzero(np.bincount(self.pairs.ravel()))
        starts, ends = starts[self._tied], ends[self._tied]
        self._mirror = np.argsort(-ends, kind="stable")
        self._right = _Sweep(starts, ends)
        self._left = _Sweep(-ends[self._mirror], -starts[self._mirror])
        firsts = self._right.firsts
        self._knot_firsts = np.repeat(firsts, np.diff(np.r_[firsts, len(starts)]))

    def _shares(self, odds: Floats, either: np.ufunc) -> Floats:
        right = self._right.totals(odds, either)
        shares = odds + right[self._right.after] - right[self._knot_firsts]
        shares[self._mirror] += self._left.totals(odds[self._mirror], either)[self._left.after]
        return shares

    def chances(self, odds: Floats) -> Floats:
        chances: Floats = expit(odds)
        chances[self._tied] = np.exp(self._shares(odds[self._tied], np.logaddexp)).clip(max=1)
        return chances

    def likeliest(self, odds: Floats) -> Flags:
        """The likeliest set. Ties are broken at random, or both sides of one would be kept."""
        kept = odds > 0
        tied = odds[self._tied] + np.random.default_rng(0).normal(0, 1e-3, len(self._tied))
        kept[self._tied] = self._shares(tied, np.maximum) > -1e-10
        return kept

    def log_totals(self, odds: Floats) -> Floats:
        """[M], which add up over a text to the log weight of all its sets."""
        totals = np.logaddexp(0, odds.astype(np.float64))
        totals[self._tied] = 0
        firsts = self._right.firsts
        totals[self._tied[firsts]] = self._right.totals(odds[self._tied], np.logaddexp)[firsts]
        return totals
