"""The posterior for one class an item. Chances are [C + 1, N], as in `choices`."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from goldloop.tasks import Value
from goldloop_workers.learning.crowd import fitting
from goldloop_workers.learning.crowd.choices import Belief, centred, list_classes, normalised
from goldloop_workers.learning.crowd.confusions import SKILL, Confusions
from goldloop_workers.learning.crowd.dependence import pair_products, sharpness
from goldloop_workers.learning.crowd.fitting import TINY
from goldloop_workers.learning.crowd.skills import Record
from goldloop_workers.learning.crowd.votes import Case, Flags, Floats, sums

USUAL_SKILL = 0.8
TUNE_EVERY = 4  # Steps.


class Posterior:
    def __init__(self, case: Case) -> None:
        self.case, votes = case, case.votes
        self.given = np.asarray(votes.values, np.int64)
        shown = np.full(case.item_count, -1)
        if votes.shown is not None:
            shown[votes.items[case.assisted]] = [each for each in votes.shown if each is not None]
        shares = 1 / case.by_item()[votes.items]
        common = sums(self.given, shares, case.class_count) + 1
        common /= common.sum()
        self.listed = list_classes(case, self.given, shown, common)
        self.belief = Belief(case, self.given, self.listed, shown, common)
        self.confusions = Confusions(case, self.given, self.listed, common)
        self.witnessed = case.witnessed().astype(np.float32)

        self.barred = np.zeros((len(self.listed) + 1, case.item_count), np.float32)
        gold = list(case.gold)
        right = self.listed[:, gold] == np.array(list(case.gold.values()), np.int64)
        self.barred[:-1, gold] = np.where(right, 0, -np.inf)
        self.barred[-1, gold] = -np.inf

        # Starting from their rate of accepting lets a copier be found in a few steps.
        self.copying = fitting.copying_rates(case, case.accepted.astype(np.float32)) ** 8
        self.copied = self.copying[votes.sources] * case.accepted
        self._steps = 0
        self.logs: Floats = self.belief.logs()
        self.before = normalised(self.logs)
        named = self._by_item(self.confusions.hits * (1 - self.copied), 0 * shares)
        start = normalised(np.log(named + (1 - SKILL) * self.before + TINY) + self.barred)
        self.after = fitting.settle(self._step, start, self.confusions.hits.size)
        self.sharpness = self._sharpness(self.logs[:, gold], self.barred[:, gold] == 0)
        self.logs = self.logs * self.sharpness + self.barred
        self.after = normalised(self.logs)

    def _sharpness(self, gold_logs: Floats, gold_right: Flags) -> Floats:
        case, looked = self.case, 1 - self.copied
        accuracy = self._accuracy()
        surprises = (self.confusions.hits - accuracy) * looked
        together = np.array([pair_products(each, case.by_item) for each in surprises])
        apart = pair_products(np.sqrt(accuracy * (1 - accuracy)) * looked, case.by_item)
        gold = np.array(list(case.gold), np.int64)

        def gold_fit(sharpness: Floats) -> float:
            return float(np.log(normalised(gold_logs * sharpness[gold])[gold_right] + TINY).sum())

        total = float((together * self.after[:-1]).sum())
        # Poor votes say little, and there is little in them to discount.
        skills = (1 - (1 - accuracy) / (1 - self.confusions.chance + TINY)).clip(min=0)
        votes = np.minimum(case.by_item(looked * (skills / USUAL_SKILL) ** 2), case.by_item(looked))
        return sharpness(votes, total, apart.sum(), gold_fit if case.gold else None)

    def _accuracy(self) -> Floats:
        """[V], how often each vote's source is right when it looks."""
        case, looked = self.case, 1 - self.copied
        right = case.by_source(self._right(self.after) * looked) + SKILL
        return (right / (case.by_source(looked) + 1))[case.votes.sources]

    def _by_item(self, listed: Floats, unlisted: Floats) -> Floats:
        return np.array([self.case.by_item(row) for row in (*listed, unlisted)])

    def _step(self, chances: Floats) -> Floats:
        case = self.case
        chances = chances / chances.sum(0)
        if self._steps:
            self.belief.learn(self.before, chances)
        weights = self.witnessed * (1 - self.copied)
        counts = chances[:-1].take(case.votes.items, axis=1) * weights
        tune = self._steps % TUNE_EVERY == 0
        listed, unlisted = self.confusions.likelihoods(counts, weights, tune)
        self._steps += 1
        if case.accepted.any():
            rate = self.copying[case.votes.sources] * case.accepted
            listed, unlisted = rate + (1 - rate) * listed, rate + (1 - rate) * unlisted
        logs = self.belief.logs()
        self.before = normalised(logs)
        evidence = self._by_item(np.log(listed + TINY), np.log(unlisted + TINY))
        self.logs = logs + evidence
        after = normalised(self.logs + self.barred)
        if case.accepted.any():
            mine = after.take(case.votes.items, axis=1)
            self.copied = rate * (mine / (np.vstack([listed, unlisted]) + TINY)).sum(0)
            self.copying = fitting.copying_rates(case, self.copied)
        return after

    def best(self) -> tuple[list[Value | None], Floats]:
        places = self.after[:-1].argmax(0)
        values = self.listed[places, np.arange(len(places))]
        return values.tolist(), self.after[:-1].max(0)

    def _right(self, chances: Floats) -> Floats:
        mine = chances[:-1].take(self.case.votes.items, axis=1)
        right: Floats = np.einsum("cv,cv->v", mine, self.confusions.hits)
        return right

    def wrong(self) -> Floats:
        return (1 - self._right(self.after)).clip(min=0)

    def chances(self) -> Floats:
        items = np.arange(self.case.item_count)
        chances = np.tile(self.belief.common, (len(items), 1))
        chances[items, self.listed] = 0
        chances *= (self.after[-1] / (chances.sum(1) + TINY))[:, None]
        chances[items, self.listed] = self.after[:-1]
        return chances

    def record(self) -> Record:
        case, confusions = self.case, self.confusions
        mine = self.after.take(case.votes.items, axis=1)
        count = case.class_count
        cells = sums(confusions.cells, mine[:-1], len(confusions.cell_keys))
        sources, true = np.divmod(confusions.row_keys[confusions.cell_rows], count)
        right = self._right(self.after)
        return Record(
            case,
            right=right,
            total=np.ones_like(right),
            unsure=right * (1 - right),
            chance=confusions.chance,
            copying=self.copying,
            cells=np.stack([sources, true, confusions.cell_keys % count]),
            counts=cells,
            others=((each, np.ones_like(right)) for each in self._other_rights()),
        )

    def _other_rights(self) -> Iterator[Floats]:
        """Each vote's chance of being right, under other likely skills and trust in the model."""
        case, hits = self.case, self.confusions.hits
        items, sources = case.votes.items, case.votes.sources
        # A rise of 1 in the log odds of a source's being right moves a vote's log likelihood so.
        looked = 1 - self.copied
        slopes = looked * (self._right(self.after) - self._accuracy()) * self.witnessed
        clues = centred(self.belief.clues, self.before)
        scores = sparse.hstack(
            [
                sparse.coo_array((slopes, (items, sources)), (case.item_count, case.source_count)),
                sparse.coo_array(((clues * self.after).sum(1) * self.belief.counted).T),
            ]
        )
        slots, votes = np.nonzero(hits)
        moves = sparse.csr_array(
            (looked[votes], (slots * case.item_count + items[votes], sources[votes])),
            (self.listed.size, case.source_count),
        )
        for shift in fitting.other_fits(scores, case.source_count, self.belief.spreads):
            logs = self.logs + np.tensordot(shift[case.source_count :], clues, 1)
            logs[:-1] += (moves @ shift[: case.source_count]).reshape(len(hits), -1)
            yield self._right(normalised(logs))
