"""Exact inference over the valid paths of tags, for many texts at once.

A path scores the sum of its tags' `scores` [T, tags], and of `transitions` [K + 1, K + 1] from the
kind of each span or outside unit to the kind of the next. So a step costs K², not tags².
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goldloop_workers.learning.items import Rows
from goldloop_workers.learning.spans.tags import continues, kinds

Floats = NDArray[np.floating[Any]]

DEEPEST = 40.0  # No tag falls further behind a unit's best, so that some path always survives.


@dataclass(frozen=True, eq=False)
class Posterior:
    log_totals: Floats  # [N], over all paths
    marginals: NDArray[np.float32]  # [T, tags]
    crossings: Floats  # [K + 1, K + 1], how often each transition is expected


@dataclass(frozen=True, eq=False)
class Lattice:
    """Texts of these lengths. Units are visited by position, longest text first."""

    lengths: Rows

    @cached_property
    def starts(self) -> Rows:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def _order(self) -> Rows:
        positions = np.arange(self.lengths.sum()) - np.repeat(self.starts, self.lengths)
        return np.lexsort((np.repeat(-self.lengths, self.lengths), positions))

    @cached_property
    def _back(self) -> Rows:
        return np.argsort(self._order)

    @cached_property
    def _steps(self) -> list[slice]:
        widths = np.bincount(self.lengths)[::-1].cumsum()[::-1][1:]
        ends = widths.cumsum()
        return [slice(*pair) for pair in zip((ends - widths).tolist(), ends.tolist(), strict=True)]

    def posterior(
        self, scores: Floats, transitions: Floats, weights: Floats | None = None
    ) -> Posterior:
        """Forward and backward. `weights` [T] count only in the crossings."""
        top = scores.max(1, keepdims=True)
        odds = np.exp((scores - top).clip(min=-DEEPEST)).astype(np.float64)
        opening, staying = _split(odds[self._order], 0.0)
        crossing = np.exp(transitions)
        before, totals = np.empty_like(opening), np.empty((len(opening), 1))
        opened, ahead = np.empty_like(opening), np.ones_like(opening)
        state: Floats = np.zeros((len(self.lengths), len(crossing)))
        state[:, 0] = 1
        for step in self._steps:
            before[step] = state = state[: step.stop - step.start]
            opened[step] = state @ crossing
            state = opening[step] * opened[step] + staying[step] * state
            totals[step] = state.sum(1, keepdims=True)
            state /= totals[step]
        opening /= totals
        staying /= totals
        for step, earlier in zip(self._steps[:0:-1], self._steps[-2::-1], strict=True):
            behind = (opening[step] * ahead[step]) @ crossing.T + staying[step] * ahead[step]
            ahead[earlier][: len(behind)] = behind
        opening *= ahead
        marginals = np.empty(scores.shape, dtype=np.float32)
        marginals[:, 0::2] = staying * before * ahead
        opened *= opening
        marginals[:, 0], marginals[:, 1::2] = opened[:, 0], opened[:, 1:]
        if weights is not None:
            before *= weights[self._order, None]
        log_totals = np.add.reduceat((np.log(totals)[self._back] + top)[:, 0], self.starts)
        return Posterior(log_totals, marginals[self._back], crossing * (before.T @ opening))

    def best_path(self, scores: Floats, transitions: Floats) -> Rows:
        """Viterbi's tags [T]."""
        opening, staying = _split(scores[self._order].astype(np.float32), -np.inf)
        into = transitions.T.astype(np.float32)
        best, stayed = np.empty_like(opening), np.empty(opening.shape, dtype=bool)
        state = np.full((len(self.lengths), len(into)), -np.inf, dtype=np.float32)
        state[:, 0] = 0
        for step in self._steps:
            state = state[: step.stop - step.start]
            opened = (state.T[:, :, None] + into.T[:, None]).max(0) + opening[step]
            kept = state + staying[step]
            stayed[step], state = kept > opened, np.maximum(opened, kept)
            best[step] = state = state - state.max(1, keepdims=True)
        tags = np.empty(len(best), dtype=np.int64)
        later = joined = np.empty(0, dtype=np.int64)
        for step in reversed(self._steps):
            kind, going_on = best[step].argmax(1), len(later)
            kind[:going_on] = np.where(
                joined, later, (best[step][:going_on] + into[later]).argmax(1)
            )
            later, joined = kind, stayed[step][np.arange(len(kind)), kind]
            tags[step] = (2 * kind - 1 + joined).clip(min=0)
        return tags[self._back]

    def crossed(self, tags: Rows) -> tuple[Rows, Rows, Rows]:
        """The units at which a path takes a transition, and the kinds it goes from and to."""
        kind = kinds(tags)
        before = np.roll(kind, 1)
        before[self.starts] = 0
        places = np.flatnonzero(~continues(tags))
        return places, before[places], kind[places]

    def path_scores(self, tags: Rows, scores: Floats, transitions: Floats) -> Floats:
        """[N]."""
        gained = scores[np.arange(len(tags)), tags].astype(np.float64)
        places, before, after = self.crossed(tags)
        gained[places] += transitions[before, after]
        return np.add.reduceat(gained, self.starts)


def _split(columns: Floats, never: float) -> tuple[Floats, Floats]:
    """By kind, [T, K + 1]: the tags that open something, and those that continue it."""
    opening = np.concatenate([columns[:, :1], columns[:, 1::2]], 1)
    staying = columns[:, 0::2].copy()
    staying[:, 0] = never
    return opening, staying


def decode(
    scores: Floats, lengths: Rows, transitions: Floats | None = None
) -> tuple[Rows, Floats, NDArray[np.float32]]:
    """The best paths [T], their log-probabilities [N] and the marginals [T, tags]."""
    if transitions is None:
        transitions = np.zeros((scores.shape[1] // 2 + 1,) * 2)
    lattice = Lattice(lengths)
    scores = (scores - scores.max(1, keepdims=True)).clip(min=-DEEPEST)
    tags, posterior = lattice.best_path(scores, transitions), lattice.posterior(scores, transitions)
    best = lattice.path_scores(tags, scores, transitions) - posterior.log_totals
    return tags, best.clip(max=0), posterior.marginals
