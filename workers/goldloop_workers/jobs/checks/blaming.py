"""From what the checks found to what is stored: which items a finding's fix acts on."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from goldloop.scheme.classes import Scheme
from goldloop.store.states import Split
from goldloop.tasks import TASKS
from goldloop.tasks.marks import renumber
from goldloop.workshop import findings
from goldloop_workers.jobs.checks.noting import Noted
from goldloop_workers.learning.checks import Data, Finding, Kind

# What is said of a group once those that were made alike on purpose are left out.
ALIKE = {
    Kind.NEAR_DUPLICATE: "{:,} items are nearly the same.",
    Kind.CONFLICT: "{:,} items are the same input, with different labels.",
}
EXPECTED_OF_GENERATED = (Kind.LENGTH_OUTLIER, Kind.OUTLIER)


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
    generated: Collection[int]
    # Paired items are meant to differ only a little, as a generated one does from its seed.
    # Those that pairs link have the same number here.
    families: Mapping[int, int]

    def note(self, found: Finding) -> Noted | None:
        """None for what a person has already decided, or made on purpose."""
        rows, kind, message = list(found.rows), found.kind, found.message
        inexact = len({self.data.items.texts[row] for row in rows}) > 1
        if inexact and kind in ALIKE and len(rows := self._strangers(rows)) < len(found.rows):
            what = self._label if kind == Kind.CONFLICT else self.data.items.texts.__getitem__
            if len({what(row) for row in rows}) < 2:
                return None
            found, message = replace(found, suggested=None), ALIKE[kind].format(len(rows))
        if kind in EXPECTED_OF_GENERATED and all(self.ids[row] in self.generated for row in rows):
            return None
        if kind == Kind.LABEL_ERROR and all(self.ids[row] in self.reviewed for row in rows):
            return None
        fix, blamed = findings.KINDS[kind.value].fix, rows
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
            message,
            float(found.score),
            fix,
            [self.ids[row] for row in shown if row in culprits],
            [self.ids[row] for row in shown if row not in culprits],
            suggested,
            [class_ids[place] for place in found.classes],
        )

    def _strangers(self, rows: Sequence[int]) -> list[int]:
        """The eldest of each family."""
        eldest: dict[int, int] = {}
        for row in sorted(rows, key=lambda row: (self.ids[row] in self.generated, row)):
            eldest.setdefault(self.families.get(self.ids[row], self.ids[row]), row)
        return list(eldest.values())

    def _label(self, row: int) -> str | None:
        return repr(self.data.answers[row]) if row in self.data.answers else None

    def _minority(self, rows: Sequence[int]) -> list[int]:
        """With no clear majority, all that have a label."""
        said = {row: label for row in rows if (label := self._label(row))}
        votes = Counter(said.values())
        return [row for row, it in said.items() if 2 * votes[it] <= len(said)] or list(said)

    def _extra(self, rows: Sequence[int]) -> list[int]:
        """All but the best copy for each label."""

        def rank(row: int) -> tuple[int, ...]:
            key = self.ids[row]
            lesser = key in self.generated, key not in self.gold, key not in self.families
            return self.splits[row] == Split.TRAIN, *lesser, row

        best = {self._label(row): row for row in sorted(rows, key=rank, reverse=True)}
        if len(best) > 1 and None in best and self.splits[best[None]] == Split.TRAIN:
            del best[None]
        kept = set(best.values())
        return [row for row in rows if row not in kept]
