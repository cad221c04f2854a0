"""How each source marks: what it makes of a true mark, and how often it invents one.

A source's rates for a class are shrunk towards its own for all classes, and those towards the
team's. A mark is left out of the counts that judge it.
"""

from dataclasses import dataclass

import numpy as np

from goldloop_workers.learning.crowd.fitting import RULE_ANSWERS, TINY
from goldloop_workers.learning.crowd.proposals import (
    EXACT,
    MISBOUNDED,
    MISLABELLED,
    MISSED,
    Proposals,
)
from goldloop_workers.learning.crowd.votes import Case, Floats, numbered, sums
from goldloop_workers.learning.items import Rows

# What a team is taken to make of true marks, by outcome, and the share of its marks it invents.
OUTCOMES = {"multilabel": (0.8, 0, 0, 0, 0.2), "spans": (0.76, 0.05, 0.04, 0.01, 0.14)}
INVENTED = {"multilabel": 0.12, "spans": 0.06}
# How many true marks each simpler guess is worth: for the team, a source, and a source's class.
TEAM_MARKS, SOURCE_MARKS, CLASS_MARKS = 12, 6, 15
# The same in invented marks.
TEAM_INVENTIONS, SOURCE_INVENTIONS, CLASS_INVENTIONS = 2, 1, 2
# A poor model alone could make out that every mark is invented. Until people have checked about
# so many items, a team is held to invent no more than this share.
CHECKS, UNCHECKED_INVENTED = 200, 0.12
# There are about so many tempting ways to misplace a span's ends.
BOUNDARIES = 3


@dataclass(frozen=True, eq=False)
class Rates:
    outcome: Floats  # [P], the chance of what the answer did, were the proposal true
    otherwise: Floats  # [P], the same were it false
    recall: Floats  # [P]
    missing: Floats  # [S], the chance of missing a mark of any class
    inventing: Floats  # [S], invented marks to each place for one


class Marking:
    def __init__(self, task: str, case: Case, proposals: Proposals, places: Floats) -> None:
        """`places` [N] is how many marks of one class each item has room for."""
        self.task, self.case, self.proposals = task, case, proposals
        count = case.class_count
        self.room = places[case.votes.items]
        self.sources = case.votes.sources[proposals.votes]
        keys, self.rows = numbered(self.sources * count + proposals.classes[proposals.marks])
        self.row_sources, self.row_classes = np.divmod(keys, count)
        self.cells = self.rows * (MISSED + 1) + proposals.outcomes
        self.made_rows = self.rows[proposals.made_pairs]
        given = self.row_classes[self.made_rows]
        made = sums(given, None, count) + 1 / count
        self.most_invented = 1 - (1 - UNCHECKED_INVENTED) / (1 + case.checked().sum() / CHECKS)
        self.shares = made / made.sum()
        self.density = float(made.sum() / (self.room.sum() + 1))

        swapped = proposals.near_kinds != MISBOUNDED
        self.swapped = proposals.near[swapped]
        self.swap_true = self.row_classes[self.rows[self.swapped]]
        self.swap_given = given[proposals.near_by[swapped]]
        self.swaps = numbered(self.swap_true * count + self.swap_given)[1]

        # A source that always gives the same one class is a rule, and its silence means nothing.
        answers, marks = case.by_source(), sums(self.made_rows, None, len(keys))
        ruling = (marks == answers[self.row_sources]) & (marks >= RULE_ANSWERS)
        ruling &= marks == sums(self.row_sources, marks, case.source_count)[self.row_sources]
        self.rules = np.zeros(case.source_count, bool)
        self.rules[self.row_sources[ruling]] = task == "multilabel"
        self.ruled = np.flatnonzero(self.rules[self.sources])

    def invented(self, chances: Floats) -> Floats:
        """[A], the chance that no true mark lies behind each one that was made."""
        proposals = self.proposals
        near = chances[proposals.marks[proposals.near]]
        behind = chances[proposals.made] + sums(proposals.near_by, near, len(proposals.made))
        return (1 - behind).clip(min=0)

    def rates(self, chances: Floats, unseen: Floats, weights: Floats, common: Floats) -> Rates:
        """Chances are of proposals [M], other marks [N] and classes [K]; weights are of votes."""
        case, proposals = self.case, self.proposals
        counts = chances[proposals.marks] * weights[proposals.votes]
        table = sums(self.cells, counts, len(self.row_sources) * (MISSED + 1))
        table = table.reshape(-1, MISSED + 1)
        honest = weights * ~self.rules[case.votes.sources]
        hidden = case.by_source(unseen[case.votes.items] * honest)
        simple, missing = self._simple(table, hidden)
        table[:, MISSED] += hidden[self.row_sources] * self.shares[self.row_classes]
        true = table.sum(1)
        table += CLASS_MARKS * simple
        outcome = (table.ravel()[self.cells] - counts).clip(min=TINY)
        outcome /= true[self.rows] + CLASS_MARKS - counts
        # A span that was marked in several pieces accounts for all of them.
        np.divide.at(
            outcome, proposals.near[proposals.near_kinds != MISLABELLED], np.float32(BOUNDARIES)
        )
        np.multiply.at(outcome, self.swapped, self._swaps(counts[self.swapped]))

        invented = self.invented(chances) * weights[proposals.made_votes]
        most = self.most_invented * weights[proposals.made_votes].sum()
        invented *= min(1, float(most / (invented.sum() + TINY)))
        rows = sums(self.made_rows, invented, len(true))
        false, size, inventing = self._inventions(rows, case.by_source(self.room * weights))
        if self.task == "multilabel":
            untrue = size - true
            size = np.maximum(untrue, false + 1)
            otherwise = (1 - false / size)[self.rows]
        else:
            otherwise = np.ones_like(outcome)
        made = (false[self.made_rows] - invented).clip(min=TINY) / size[self.made_rows]
        if case.prior is not None:
            made = (made * self._lures(invented, false / size, weights, counts)).clip(max=0.9)
        otherwise[proposals.made_pairs] = made
        np.multiply.at(otherwise, proposals.near, made[proposals.near_by])
        if len(self.ruled):
            # A rule's firing moves a class from its usual share of items to the rule's precision.
            outcome[self.ruled] = otherwise[self.ruled] = 1
            fired = self.ruled[proposals.outcomes[self.ruled] == EXACT]
            right = self._precisions(fired, counts, weights)
            usual = common[self.row_classes[self.rows[fired]]]
            outcome[fired], otherwise[fired] = right / usual, (1 - right) / (1 - usual)
        recall = (table[:, EXACT] / (true + CLASS_MARKS))[self.rows]
        return Rates(outcome, otherwise, recall, np.where(self.rules, 1, missing), inventing)

    def _simple(self, table: Floats, hidden: Floats) -> tuple[Floats, Floats]:
        """[rows, outcomes] as each source's and each class's own rates imply; and `missing`."""
        table = table * ~self.rules[self.row_sources, None]
        by_source, by_class = (
            np.stack([sums(owners, column, length) for column in table.T], axis=1)
            for owners, length in (
                (self.row_sources, len(hidden)),
                (self.row_classes, len(self.shares)),
            )
        )
        by_source[:, MISSED] += hidden
        by_class[:, MISSED] += hidden.sum() * self.shares
        team = _shares(by_source.sum(0) + TEAM_MARKS * np.array(OUTCOMES[self.task], np.float32))
        by_source = _shares(by_source + SOURCE_MARKS * team)
        lifts = _shares(by_class + CLASS_MARKS * team) / (team + TINY)
        return _shares(by_source[self.row_sources] * lifts[self.row_classes]), by_source[:, MISSED]

    def _inventions(self, rows: Floats, room: Floats) -> tuple[Floats, Floats, Floats]:
        """For each row, so many inventions in so many places; and each source's rate."""
        honest = rows * ~self.rules[self.row_sources]
        assumed = INVENTED[self.task] * self.density
        team = honest.sum() + TEAM_INVENTIONS
        team /= room[~self.rules].sum() + TEAM_INVENTIONS / assumed
        rates = sums(self.row_sources, rows, len(room)) + SOURCE_INVENTIONS
        rates /= room + SOURCE_INVENTIONS / team
        shares = _shares(sums(self.row_classes, honest, len(self.shares)) + 20 * self.shares)
        expected = rates[self.row_sources] * shares[self.row_classes]
        return rows + CLASS_INVENTIONS, room[self.row_sources] + CLASS_INVENTIONS / expected, rates

    def _lures(self, invented: Floats, rates: Floats, weights: Floats, counts: Floats) -> Floats:
        """[A]. What tempts the model tempts people, so more is invented there than elsewhere."""
        proposals = self.proposals
        tempting = proposals.modelled > 0
        false = (weights[proposals.votes] - counts) * tempting[proposals.marks]
        found, expected = invented @ tempting[proposals.made], false @ rates[self.rows]
        among = max(float((found + TEAM_INVENTIONS) / (expected + TEAM_INVENTIONS)), 1.0)
        return np.where(tempting[proposals.made], np.float32(among), np.float32(1))

    def _swaps(self, counts: Floats) -> Floats:
        """Which wrong class a true one is taken for."""
        others = self.shares[self.swap_given] / (1 - self.shares[self.swap_true] + TINY)
        found = sums(self.swaps, counts, 0)[self.swaps] - counts + CLASS_MARKS * others
        found /= sums(self.swap_true, counts, 0)[self.swap_true] - counts + CLASS_MARKS
        return np.asarray(found)

    def _precisions(self, pairs: Rows, counts: Floats, weights: Floats) -> Floats:
        sources, right, tries = (
            self.sources[pairs],
            counts[pairs],
            weights[self.proposals.votes[pairs]],
        )
        precision = sums(sources, right, 0)[sources] - right
        precision += SOURCE_MARKS * (1 - INVENTED[self.task])
        precision /= sums(sources, tries, 0)[sources] - tries + SOURCE_MARKS
        return precision


def _shares(counts: Floats) -> Floats:
    shares: Floats = counts / counts.sum(-1, keepdims=True)
    return shares
