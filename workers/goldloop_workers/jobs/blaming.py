"""From what the checks found to what is stored: which items a finding's fix acts on."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from goldloop import faults
from goldloop.classes import Scheme
from goldloop.store.states import Split
from goldloop.tasks import TASKS
from goldloop.tasks.marks import renumber
from goldloop_workers.jobs.noting import Noted
from goldloop_workers.learning.checks import Data, Finding, Kind


@dataclass(frozen=True, eq=False)
class Context:
    data: Data
    scheme: Scheme
    unsealed: bool
    # By row.
    ids: Sequence[int]
    splits: Sequence[str]
    # The rest hold item ids.
    gold: Collection[int]
    reviewed: Collection[int]
    # Generated or paired items, which are meant to differ only a little from others.
    deliberate: Collection[int]

    def note(self, found: Finding) -> Noted | None:
        """None for what a person has already decided."""
        rows, kind = list(found.rows), found.kind
        inexact = len({self.data.items.texts[row] for row in rows}) > 1
        if inexact and kind in (Kind.NEAR_DUPLICATE, Kind.CONFLICT):
            rows = [row for row in rows if self.ids[row] not in self.deliberate]
            if len(rows) < 2:
                return None
        if kind == Kind.LABEL_ERROR and all(self.ids[row] in self.reviewed for row in rows):
            return None
        fix, blamed = faults.KINDS[kind.value].fix, rows
        if kind == Kind.IMBALANCE or not rows:
            fix, blamed = None, []
        elif kind == Kind.LEAK:
            blamed = rows[: len(rows) - found.held_out]
        elif kind == Kind.CONFLICT:
            blamed = self._minority(rows)
        elif kind in (Kind.DUPLICATE, Kind.NEAR_DUPLICATE) and not (blamed := self._extra(rows)):
            # Their labels all differ, and excluding one would settle that by chance.
            if not inexact:
                return None
            fix, blamed = "review", rows
        shown = [row for row in rows if self.unsealed or self.splits[row] != Split.TEST]
        class_ids, culprits, suggested = list(self.scheme.places), set(blamed), None
        if rows and found.suggested is not None:
            value = renumber(TASKS[self.scheme.task], found.suggested, class_ids)
            suggested = self.scheme.describe(value, self.data.items.texts[rows[0]])
        return Noted(
            kind.value,
            found.message,
            float(found.score),
            fix,
            [self.ids[row] for row in shown if row in culprits],
            [self.ids[row] for row in shown if row not in culprits],
            suggested,
            [class_ids[place] for place in found.classes],
        )

    def _label(self, row: int) -> str | None:
        return repr(self.data.answers[row]) if row in self.data.answers else None

    def _minority(self, rows: Sequence[int]) -> list[int]:
        """With no clear majority, all that have a label."""
        said = {row: label for row in rows if (label := self._label(row))}
        votes = Counter(said.values())
        return [row for row, it in said.items() if 2 * votes[it] <= len(said)] or list(said)

    def _extra(self, rows: Sequence[int]) -> list[int]:
        """All but the best copy for each label."""

        def rank(row: int) -> tuple[bool, bool, int]:
            return self.splits[row] == Split.TRAIN, self.ids[row] not in self.gold, row

        best = {self._label(row): row for row in sorted(rows, key=rank, reverse=True)}
        if len(best) > 1 and None in best and self.splits[best[None]] == Split.TRAIN:
            del best[None]
        kept = set(best.values())
        return [row for row in rows if row not in kept]
