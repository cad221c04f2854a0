"""For one class an item: how likely each vote is under each listed class. Arrays are [C, V].

A source's confusion matrix is shrunk towards one that needs a single number, its skill: from 0,
a guess in its own habits, through the team's matrix, to 1, never wrong. Only the cells that occur
are kept. An item is left out of every count that judges its own votes.
"""

import numpy as np

from goldloop_workers.learning.crowd.fitting import RULE_ANSWERS, TINY, unchecked
from goldloop_workers.learning.crowd.votes import Case, Floats, numbered, sums
from goldloop_workers.learning.items import Rows

# A skill is the share of the way from chance to never wrong. This one is assumed of a team, as
# firmly as so many answers would show it; and the team's is assumed of each source.
SKILL, TEAM_ANSWERS, SOURCE_ANSWERS = 0.75, 12, 4
# A model is a poor witness of what a skill is, so where it is the only one the assumptions are held
# more firmly: by so many answers for a source, and by this share of such items for the team.
LONE_ANSWERS, LONE_SHARE = 12, 0.1
HABIT_ANSWERS = 10
# How many answers the simpler matrix is worth in each row: the team's, and those tried for sources.
TEAM_ROW = 100
SOURCE_ROWS = (2, 5, 12, 30, 80, 200)
# Errors on one item are not independent, so a matrix fits its own votes better than the truth,
# and the more so the more numbers a row has. It is shrunk that much further, up to this.
MOST_CAUTION = 4
TRIED_VOTES = 20_000


class Confusions:
    def __init__(self, case: Case, given: Rows, listed: Rows, common: Floats) -> None:
        self.case, count = case, case.class_count
        items, sources = case.votes.items, case.votes.sources
        self.true = listed[:, items]
        self.hits = (self.true == given).astype(np.float32)
        self.row_keys, self.rows = numbered(sources * count + self.true)
        self.cell_keys, self.cells = numbered(self.rows * count + given)
        self.cell_rows = self.cell_keys // count
        true = self.row_keys[self.cell_rows] % count
        _, self.team_cells = numbered(true * count + self.cell_keys % count)
        self._cell_classes, self._diagonal = true, true == self.cell_keys % count
        self._common, self._shares = common, common[self.true]
        self._alike = numbered(items * count + given)[1]

        self.chance = common[given]  # [V], of being right with no look at the item
        _, said = numbered(sources * count + given)
        times, answers = sums(said, None, 0)[said], case.by_source()[sources]
        self.habit = (times - 1 + HABIT_ANSWERS * self.chance) / (answers - 1 + HABIT_ANSWERS)
        self.ruled = np.flatnonzero((times == answers) & (answers >= RULE_ANSWERS))
        self.habit[self.ruled] = self.chance[self.ruled]
        self.row_answers = float(SOURCE_ROWS[2])
        lone = case.by_source(~case.checked()[items])
        self.firmness = SOURCE_ANSWERS + LONE_ANSWERS * lone[sources] / answers
        self.team_firmness = TEAM_ANSWERS + LONE_SHARE * unchecked(case)

    def likelihoods(self, counts: Floats, weights: Floats, tune: bool) -> tuple[Floats, Floats]:
        """From what each vote counts for under each class and in all [V].

        Returns each vote's chance under each listed class, and under any other [V].
        """
        items, sources = self.case.votes.items, self.case.votes.sources
        gained = (counts * self.hits).sum(0) - weights * self.chance
        possible = weights * (1 - self.chance)
        team = (gained.sum() + SKILL * self.team_firmness) / (possible.sum() + self.team_firmness)
        team = np.float32(np.clip(team, 0.02, 0.999))
        skill = self.case.by_source(gained)[sources] - gained + team * self.firmness
        skill /= self.case.by_source(possible)[sources] - possible + self.firmness
        skill = skill.clip(0, 0.9995)

        cells = sums(self.cells, counts, len(self.cell_keys))
        # An item's votes differ only in their weights, so one of them tells what all count for.
        each = counts / (weights + TINY)
        usual = sums(self.team_cells, cells, 0)[self.team_cells][self.cells]
        usual -= each * sums(self._alike, weights, 0)[self._alike]
        usual.clip(min=0, out=usual)
        usual += TEAM_ROW * team * self.hits + TEAM_ROW * (1 - team) * self.chance
        by_class = sums(self._cell_classes, cells, self.case.class_count)
        totals = by_class[self.true]
        totals -= each * self.case.by_item(weights)[items] - TEAM_ROW
        usual /= totals

        pivot = self._skill_of_matrix(cells, by_class, team)
        better, worse = ((skill - pivot) / (1 - pivot)).clip(min=0), (1 - skill / pivot).clip(min=0)
        simple = (1 - better - worse) * usual + better * self.hits + worse * self.habit
        own = (cells[self.cells] - counts).clip(min=0)
        seen = sums(self.cell_rows, cells, len(self.row_keys))[self.rows] - counts
        if len(counts) < self.case.class_count:  # Errors on unlisted classes belong in some row.
            lost = (
                self.case.by_source((weights - counts.sum(0)).clip(min=0))[sources] * self._shares
            )
            seen += lost
            own += lost * self.habit
        if tune:
            self._tune(counts, own, seen, simple)
        listed = (own + self.row_answers * simple) / (seen + self.row_answers)
        unlisted = (1 - skill) * self.habit
        listed[:, self.ruled] = skill[self.ruled] * self.hits[:, self.ruled] + unlisted[self.ruled]
        return listed, unlisted

    def _skill_of_matrix(self, cells: Floats, by_class: Floats, team: np.float32) -> np.float32:
        """If this were off, each source's matrix would overstate its skill, and so on for ever."""
        right = sums(self._cell_classes, cells * self._diagonal, len(by_class))
        right += TEAM_ROW * (team + (1 - team) * self._common)
        accuracy = np.average(right / (by_class + TEAM_ROW), weights=by_class + self._common)
        chance = self._common @ self._common
        skill = float(np.clip((accuracy - chance) / (1 - chance + TINY), 0.02, 0.999))
        return np.float32(skill)

    def _tune(self, *arrays: Floats) -> None:
        """Shrink as far as best predicts each vote from the source's others."""
        step = 1 + arrays[0].shape[1] // TRIED_VOTES
        counts, own, seen, simple = (each[:, ::step] for each in arrays)
        fits = [
            (counts * np.log((own + size * simple) / (seen + size) + TINY)).sum()
            for size in SOURCE_ROWS
        ]
        odds = np.exp(np.array(fits) - max(fits))
        caution = min(max(self.case.class_count - 1, 1), MOST_CAUTION)
        self.row_answers = caution * float(np.exp(np.average(np.log(SOURCE_ROWS), weights=odds)))
