"""The posterior for several classes an item, and for spans. Each proposed mark is true or not.

Marks that nobody proposed may be true as well, and `unseen` [N] is how many to expect.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from goldloop.tasks import TASKS, Value
from goldloop.tasks.marks import unpack
from goldloop_workers.learning.crowd import fitting
from goldloop_workers.learning.crowd.dependence import pair_products, sharpness
from goldloop_workers.learning.crowd.fitting import TINY
from goldloop_workers.learning.crowd.marking import Marking
from goldloop_workers.learning.crowd.proposals import EXACT, MISSED, propose
from goldloop_workers.learning.crowd.skills import NOTHING, Record
from goldloop_workers.learning.crowd.votes import Case, Floats, numbered, sums
from goldloop_workers.learning.crowd.wording import Wording

CERTAIN = 60  # Log odds.
# Few of a text's tokens could tempt anyone, and people are tempted by the same ones.
PLACES_A_TOKEN, USUAL_TOKENS = 0.5, 20
THIRD_OPINIONS, THIN_STEPS = 30, 4
TRUST_MARKS = 100_000  # Enough to fit a few weights.
HIGHEST_FLOOR = 0.1  # The most of a mark's chance that is put down to people's inventions.
NOTICEABLE = 1e-3  # A less likely span is ruled out.


class Posterior:
    def __init__(self, task: str, case: Case) -> None:
        self.task, self.case = task, case
        self.proposals = proposals = propose(task, case)
        self.places = self._places()
        self.marking = Marking(task, case, proposals, self.places)
        self.witnessed = case.witnessed().astype(np.float32)
        self.open = np.ones(case.item_count, bool)
        self.open[list(case.gold)] = False
        self.settled = np.flatnonzero(~self.open[proposals.items])
        self.counted = case.by_item() > 0
        # The chance of each class at one place, before anything else is known.
        self.common = (self.marking.density * self.marking.shares).clip(max=0.9)
        self._find_clues()
        self.wording = None
        if task == "spans" and case.texts is not None:
            # The model has read the same words, and where it has a say they would count twice.
            among = case.by_item(self.witnessed) > 0
            if case.prior is not None:
                among[case.prior.items] = False
            self.wording = Wording(case, proposals, among[proposals.items])

        self.copying = fitting.copying_rates(case, case.accepted.astype(np.float32)) ** 8
        self.copied = self.copying[case.votes.sources] * case.accepted
        self._steps = 0
        looked = 1 - self.copied
        made = sums(proposals.made, looked[proposals.made_votes], len(proposals.items))
        self._expect()
        start = (made + 0.25 * self.before) / (case.by_item(looked)[proposals.items] + 0.25)
        start[self.settled] = proposals.gold[self.settled]
        self.unseen = np.zeros(case.item_count, np.float32)
        # Two answers cannot tell a miss from an invention. With no third opinion, a fit would
        # drift to all one or all the other, so it starts from what is usual and stops early.
        third = (case.by_item() > 2) | ~self.open
        self.thin = case.prior is None and third.sum() < THIRD_OPINIONS
        most = THIN_STEPS if self.thin else fitting.MOST_STEPS
        self.after = fitting.settle(self._step, start, len(proposals.votes), most)
        self.after = self._conclude(self._sharpness())

    def _places(self) -> Floats:
        if self.task == "multilabel":
            return np.ones(self.case.item_count, np.float32)
        texts = self.case.texts
        tokens = [*map(TASKS["spans"].units, texts)] if texts else USUAL_TOKENS
        return 1 + np.full(self.case.item_count, tokens, np.float32) * PLACES_A_TOKEN

    def _find_clues(self) -> None:
        """Features [F, M + N] of the proposals, then of each item's other marks."""
        case, proposals = self.case, self.proposals
        owners = np.r_[proposals.items, np.arange(case.item_count)]
        rest = np.zeros(case.item_count, np.float32)
        modelled = np.zeros(case.item_count, bool)
        clues: list[tuple[Any, float, float]] = []  # Each with the mean and spread of its weight.
        if case.prior is not None:
            modelled[case.prior.items] = True
            usual, votes = self.common[proposals.classes], case.by_item()[proposals.items]
            claims = (proposals.modelled - usual) * (proposals.modelled > 0)
            found = claims @ (sums(proposals.made, None, len(usual)) - usual * votes)
            checked = int((modelled & self.counted).sum())
            say = fitting.earned(checked, float(claims**2 @ votes), float(found))
            said = np.r_[proposals.modelled, rest]
            lift = np.r_[
                _model_odds(proposals.modelled) - logit(self.common)[proposals.classes], rest
            ]
            clues += [
                (say * lift * (said > 0), 1.0, 0.5),
                (say * (said > 0), 0.0, 1.0),
                (say * ((said == 0) & modelled[owners]), -2.0, 1.5),
            ]
        suggested: Floats = np.r_[proposals.shown, rest]
        shown, helped = suggested > 0, case.by_item(case.assisted) > 0
        if (modelled & helped).any():
            clues.append((shown & modelled[owners], 0.0, 0.5))
        if (alone := (helped & ~modelled)[owners]).any():
            odds = float(logit(self.common @ self.marking.shares))
            clues += [(alone & shown, 1 - odds, 1.0), (alone & ~shown, -1.0, 1.0)]
        shape = (len(clues), len(owners))
        self.clues = np.array([clue for clue, _, _ in clues], np.float32).reshape(shape)
        self.means = np.array([mean for _, mean, _ in clues], np.float32)
        self.spreads = np.array([spread for _, _, spread in clues], np.float32)
        self.weights = self.means.copy()
        self.owners = owners
        telling = self.clues.any(0) & self.counted[owners]
        # Whole items, since an item's proposals depend on its votes and only all together do not.
        self._sample = np.flatnonzero(telling & (owners % (1 + telling.sum() // TRUST_MARKS) == 0))

    def _expect(self) -> None:
        """What is believed before any vote."""
        proposals, count = self.proposals, len(self.proposals.items)
        tilts = self.weights @ self.clues
        self.prior_odds = logit(self.common)[proposals.classes] + tilts[:count]
        self.before = proposals.overlaps.chances(self.prior_odds)
        listed = sums(proposals.items, self.common[proposals.classes], self.case.item_count)
        rest = (self.places * self.common.sum() - listed).clip(min=0)
        self.expected = rest * np.exp(tilts[count:])

    def _learn(self, chances: Floats) -> None:
        """One step towards the weights under which chances before and after the votes agree."""
        proposals, counted = self.proposals, self.counted[self.proposals.items]
        shares = self.common / self.common.sum()
        found, expected = (
            sums(proposals.classes, listed * counted, len(shares))
            + shares * rest[self.counted].sum()
            for listed, rest in ((chances, self.unseen), (self.before, self.expected))
        )
        growth = np.sqrt((found + 1) / (expected + 1))
        self.common = (self.common * growth).clip(1e-9, 0.99)
        if len(sample := self._sample):
            clues = self.clues[:, sample]
            slope = clues @ np.r_[chances - self.before, self.unseen - self.expected][sample]
            slope -= (self.weights - self.means) / self.spreads**2
            spread = np.r_[self.before * (1 - self.before), self.expected][sample]
            curve = (clues * spread) @ clues.T + np.diag(self.spreads**-2)
            step = np.linalg.solve(curve, slope)
            self.weights += 0.7 * step / max(1, 2 * np.abs(step).max())

    def _step(self, chances: Floats) -> Floats:
        case, proposals = self.case, self.proposals
        if self._steps:
            self._learn(chances)
            self._expect()
        looked = 1 - self.copied
        weights = self.witnessed * looked * (self._steps > 0 or not self.thin)
        self._steps += 1
        self.rates = rates = self.marking.rates(chances, self.unseen, weights, self.common)
        ratios = np.log(rates.outcome.clip(min=TINY) / rates.otherwise.clip(min=TINY))
        if case.accepted.any():
            ratios *= looked[proposals.votes]
        self.evidence = self.prior_odds + sums(proposals.marks, ratios, len(chances))
        if self.wording:
            self.evidence += self.wording.odds(chances)
        self.missed = case.by_item(np.log(rates.missing)[case.votes.sources] * looked)
        after = self._conclude(np.ones(case.item_count, np.float32))
        if case.accepted.any():
            self._find_copies(after, ratios)
        return after

    def _softened(self, sharpness: Floats) -> Floats:
        """Less sure, yet no mark that the votes spoke against gets likelier than it was."""
        higher = np.maximum(self.prior_odds, self.evidence)
        resting = np.minimum(higher, 0)
        odds: Floats = resting + (self.evidence - resting) * sharpness[self.proposals.items]
        return odds

    def _conclude(self, sharpness: Floats) -> Floats:
        proposals = self.proposals
        self.odds = self._softened(sharpness)
        self.odds[self.settled] = np.where(proposals.gold[self.settled], CERTAIN, -CERTAIN)
        overlooked = np.exp(self.missed * sharpness)
        self.unseen = self.expected * overlooked * self.open
        return proposals.overlaps.chances(self.odds)

    def _sharpness(self) -> Floats:
        case, proposals, recall = self.case, self.proposals, self.rates.recall
        looked = (1 - self.copied)[proposals.votes]
        by_mark = partial(sums, proposals.marks, length=len(self.after))
        together, apart = (
            float(self.after @ pair_products(each * looked, by_mark))
            for each in ((proposals.outcomes == EXACT) - recall, np.sqrt(recall * (1 - recall)))
        )

        def gold_fit(sharpness: Floats) -> float:
            odds = self._softened(sharpness)
            fits = odds * proposals.gold - proposals.overlaps.log_totals(odds)
            return float(fits[self.settled].sum())

        votes = case.by_item(1 - self.copied)
        return sharpness(votes, together, apart, gold_fit if case.gold else None)

    def _find_copies(self, after: Floats, ratios: Floats) -> None:
        """Weigh copying against the chance of having come to just that answer by looking."""
        case, proposals, rates = self.case, self.proposals, self.rates
        sources, count = case.votes.sources, len(case.votes.items)
        true = expit(logit(after)[proposals.marks] - ratios)  # By all the other evidence.
        fits = true * rates.outcome + (1 - true) * rates.otherwise
        # A made mark has only one cause, whichever of the proposals that it overlaps.
        near = (true * rates.outcome)[proposals.near]
        fits[proposals.made_pairs] += sums(proposals.near_by, near, len(proposals.made))
        fits[proposals.near] = 1
        logs = sums(proposals.votes, np.log(fits.clip(TINY, 1)), count)
        unseen = self.unseen[case.votes.items] / rates.missing[sources] ** (1 - self.copied)
        logs -= unseen * (1 - rates.missing[sources])
        listed = sums(proposals.items, self.marking.shares[proposals.classes], case.item_count)
        logs -= rates.inventing[sources] * (self.places - listed).clip(min=0)[case.votes.items]
        rate = self.copying[sources] * case.accepted
        self.copied = rate / (rate + (1 - rate) * np.exp(logs) + TINY)
        self.copying = fitting.copying_rates(case, self.copied)

    def _all_sets(self) -> Floats:
        """[N], the log weight of every value that an item might have."""
        totals = self.proposals.overlaps.log_totals(self.odds)
        return np.bincount(self.proposals.items, totals, self.case.item_count) + self.unseen

    def best(self) -> tuple[list[Value | None], Floats]:
        proposals, count = self.proposals, self.case.item_count
        kept = proposals.overlaps.likeliest(self.odds)
        columns = (proposals.items, proposals.classes, proposals.starts, proposals.ends)
        values = unpack(TASKS[self.task], np.stack([each[kept] for each in columns], 1), count)
        weights = np.bincount(proposals.items[kept], self.odds[kept], count)
        return values, np.exp(weights - self._all_sets()).clip(max=1).astype(np.float32)

    def wrong(self) -> Floats:
        proposals, items = self.proposals, self.case.votes.items
        weights = np.bincount(proposals.made_votes, self.odds[proposals.made], len(items))
        return (1 - np.exp(weights - self._all_sets()[items])).clip(min=0).astype(np.float32)

    def chances(self) -> Any:
        proposals, count = self.proposals, self.case.item_count
        if self.task == "spans":
            kept = self.after >= NOTICEABLE
            spans = np.stack([proposals.starts, proposals.ends, proposals.classes, self.after], 1)
            return np.split(spans[kept], np.searchsorted(proposals.items[kept], range(1, count)))
        chances = np.tile(self.common, (count, 1))
        chances[proposals.items, proposals.classes] = 0
        chances *= (self.unseen / (chances.sum(1) + TINY))[:, None]
        chances[proposals.items, proposals.classes] = self.after
        return chances.clip(max=1)

    def _counts(self, chances: Floats, unseen: Floats) -> tuple[Floats, Floats]:
        """For each vote, its right marks; and the mean of those it made and those that are true."""
        proposals, items = self.proposals, self.case.votes.items
        true = sums(proposals.items, chances, self.case.item_count) + unseen
        made = sums(proposals.made_votes, None, len(items))
        right = sums(proposals.made_votes, chances[proposals.made], len(items))
        return right, (made + true[items]) / 2

    def record(self) -> Record:
        case, proposals, marking = self.case, self.proposals, self.marking
        sources, count = case.votes.sources, len(case.votes.items)
        right, total = self._counts(self.after, self.unseen)
        # A mark's being true adds to both parts of F1 if it was made, and otherwise to one.
        sway = np.where(proposals.outcomes == EXACT, 0.6, 0.4).astype(np.float32) ** 2
        unsure = sums(
            proposals.votes, sway * (self.after * (1 - self.after))[proposals.marks], count
        )
        luck = self.common[proposals.classes[proposals.made]] * (self.task == "multilabel")

        # Each kind of event, as sources, true and given classes, whether inexact, and counts.
        given = marking.row_classes[marking.made_rows]
        width = case.class_count + 1
        keys, places = numbered(marking.rows * 2 + (proposals.outcomes == MISSED))
        counts = self.after[proposals.marks]
        counts[proposals.near] = 0
        rows, missed = np.divmod(keys, 2)
        owners, true = marking.row_sources[rows], marking.row_classes[rows]
        hidden = case.by_source(self.unseen[case.votes.items])[owners] * marking.shares[true]
        plain = sums(places, counts, len(keys)) + hidden * missed
        keys, places = numbered(marking.rows[proposals.near] * width + given[proposals.near_by])
        near_rows, near_given = np.divmod(keys, width)
        near = sums(places, self.after[proposals.marks[proposals.near]], len(keys))
        invented = sums(marking.made_rows, marking.invented(self.after), len(marking.row_sources))
        cells = [
            (owners, true, np.where(missed, NOTHING, true)),
            (marking.row_sources[near_rows], marking.row_classes[near_rows], near_given),
            (marking.row_sources, np.full(len(invented), NOTHING), marking.row_classes),
        ]
        return Record(
            case,
            right=right,
            total=total,
            unsure=unsure,
            chance=sums(proposals.made_votes, luck, len(sources)),
            copying=self.copying,
            cells=np.hstack(cells),
            counts=np.r_[plain, near, invented],
            others=self._other_counts(),
            # A wrong class or end looks just like a span that the model overlooked.
            unsettled=0.09 if self.task == "spans" else Record.unsettled,
            inexact=np.arange(len(plain) + len(near) + len(invented)) >= len(plain),
        )

    def _other_counts(self) -> Iterator[tuple[Floats, Floats]]:
        """The counts under other likely recalls, rates of invention, and trust in the model."""
        case, proposals, rates = self.case, self.proposals, self.rates
        items, sources, count = case.votes.items, case.votes.sources, case.source_count
        looked = 1 - self.copied
        # How a rise of 1 in the log odds of finding, or of inventing, moves each log weight.
        finding = ((proposals.outcomes == EXACT) - rates.recall) * looked[proposals.votes]
        inventing = -((proposals.outcomes != MISSED) * looked[proposals.votes])
        hiding = (rates.missing[sources] - 1) * looked
        marks, made = len(self.after), np.flatnonzero(proposals.outcomes != MISSED)
        moves = sparse.csr_array(
            (
                np.r_[finding, inventing[made], hiding],
                (
                    np.r_[proposals.marks, proposals.marks[made], marks + items],
                    np.r_[self.marking.sources, count + self.marking.sources[made], sources],
                ),
            ),
            (len(self.owners), 2 * count),
        )
        found = sums(proposals.votes, finding * self.after[proposals.marks], len(items))
        found += hiding * self.unseen[items]
        invented = sums(proposals.made_votes, self.marking.invented(self.after), len(items))
        invented = (invented - rates.inventing[sources] * self.marking.room) * looked
        clues = np.vstack([self.clues, np.ones(len(self.owners), np.float32)])
        surprise = np.r_[self.after - self.before, self.unseen - self.expected]
        surprise *= self.counted[self.owners]
        scores = [
            *(
                sparse.coo_array(
                    (each * self.witnessed, (items, sources)), (case.item_count, count)
                )
                for each in (found, invented)
            ),
            sparse.coo_array(
                np.stack([sums(self.owners, clue * surprise, case.item_count) for clue in clues], 1)
            ),
        ]
        spreads = np.r_[self.spreads, 1.0]
        for shift in fitting.other_fits(sparse.hstack(scores), count, spreads):
            tilts = moves @ shift[: 2 * count] + shift[2 * count :] @ clues
            chances = proposals.overlaps.chances(self.odds + tilts[:marks])
            yield self._counts(chances, self.unseen * np.exp(tilts[marks:].clip(max=3)))


def _model_odds(chances: Floats) -> Floats:
    """The model's log odds, less the doubt that is only other people's mistakes."""
    said = chances[chances > 0]
    floor = min(float(np.quantile(said, 0.1)), HIGHEST_FLOOR) if len(said) else 0
    bare = (chances - floor) / (fitting.ceiling(said[said > 0.5]) - floor)
    bare = bare.clip(fitting.KEPT_DOUBT * chances, 1 - fitting.KEPT_DOUBT * (1 - chances))
    odds: Floats = logit(bare.clip(1e-3, 1 - 1e-3))
    return odds
