"""Where each new row of an import goes: its group's split, and the draw of the test sample."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from sqlalchemy import select

from goldloop.formats.rows import Row
from goldloop.pool import groups, items
from goldloop.pool.groups import Tie
from goldloop.store.states import Split
from goldloop.store.tables import Attribute, Import, Item
from goldloop.workshop import hard_cases
from goldloop_workers.jobs.running import Run

# The test sample takes this share of an import, or less to stay near the project's test size.
TEST_RATE = 0.2
# However large they are, a first sample has so many groups, if that is within its share.
FEWEST_GROUPS = 20


class Home(NamedTuple):
    """A group's split."""

    split: str
    # The line that says so, or 0 if the project has the group already.
    line: int = 0
    # If the group was drawn for the test sample, its chance of that.
    rate: float = 0.0


@dataclass
class Grouping:
    """The groups among a file's new rows. A row that derives from a seed follows that instead."""

    forest: groups.Forest = field(default_factory=groups.Forest)
    # By a row's place among those rows, one of its group's ties.
    members: dict[int, Tie] = field(default_factory=dict)
    # The first line to give a group each split, or none.
    stated: dict[tuple[Tie, str | None], int] = field(default_factory=dict)
    homes: dict[Tie, Home] = field(default_factory=dict)

    def note(self, place: int, row: Row, ties: Sequence[Tie]) -> None:
        tie = self.members[place] = self.forest.join(ties)
        self.stated.setdefault((tie, row.split), row.line)

    def settle(self, run: Run, refuse: Callable[[int, str], None]) -> None:
        """Find the groups whose split is given, by the project or by one of their rows."""
        root, homes, clashes = self.forest.root, self.homes, {}
        for tie, home in _stored_homes(run, list(self.forest.parents)):
            if (first := homes.setdefault(root(tie), home)).split != home.split:
                clashes[root(tie)] = f"{first.split} and {home.split}"
        for (tie, split), line in self.stated.items():
            group = f"the {tie[0]} {tie[1]!r}"
            if both := clashes.pop(root(tie), None):
                refuse(line, f"{group} would join items of the {both} splits. Leave it out.")
            if split is None:
                continue
            home = homes.setdefault(root(tie), Home(split, line))
            # The test sample is drawn from the rows that say `train`.
            if split != home.split and not (home.rate and split == Split.TRAIN):
                where = f"on line {home.line}" if home.line else "in the project"
                refuse(
                    line,
                    f"this row is in the {split} split, but {group} is in {home.split} {where}. "
                    f"Correct the split, leave it blank, or rename the {tie[0]}.",
                )


def _stored_homes(run: Run, ties: Sequence[Tie]) -> Iterator[tuple[Tie, Home]]:
    """The oldest first, since a group is drawn with the import that first has it."""
    with run.read() as (session, project):
        for condition in groups.holding(project, ties) if project.last_item_id else ():
            found = session.connection().execute(
                select(Attribute.name, Attribute.value, Item.split, Item.drawn)
                .add_columns(Import.test_rate, Import.id)
                .select_from(Attribute)
                .join(Item, Item.id == Attribute.item_id)
                .join(Import, Import.id == Item.import_id)
                .where(condition, ~hard_cases.generated().correlate(Item))
                .distinct()
                .order_by(Import.id)
            )
            for name, value, split, drawn, rate, _ in found:
                yield (name, value), Home(split, rate=rate * drawn)


class Draw(NamedTuple):
    """For each new row that derives from no other, in the file's order."""

    rate: float
    # At random. Those of the test sample lie below the rate.
    positions: list[float]
    drawn: list[bool]
    # The split of its group, where that is settled.
    splits: list[str | None]

    def placer(self) -> Callable[[Row], tuple[float, bool]]:
        """Gives the next row its split, and returns its position and whether it is drawn."""
        places = zip(self.positions, self.drawn, self.splits, strict=True)

        def place(row: Row) -> tuple[float, bool]:
            position, drawn, split = next(places)
            row.split = row.split or split or "train"
            return position, drawn and row.split == "train"

        return place


def draw(run: Run, digest: str, new: int, grouping: Grouping, *, supplies_test: bool) -> Draw:
    """Whole groups are drawn. Their items lie apart, so a prefix of the sample has many groups."""
    rng, root = np.random.default_rng(int(digest, 16)), grouping.forest.root
    with run.read() as (session, project):
        before = items.count_real(session, project)
    firsts: dict[Tie, int] = {}
    units = np.arange(new)
    for place, tie in grouping.members.items():
        units[place] = firsts.setdefault(root(tie), place)
    count = new - len(grouping.members) + len(firsts)
    rate = project.test_size / max(before + new, 1)
    if count < new and not before:
        rate = max(rate, min(FEWEST_GROUPS, project.test_size) / count)
    rate = min(TEST_RATE, rate) * (bool(new) and not (project.test_supplied or supplies_test))
    # Rounded at random, or a run of small imports would never be tested.
    size = int(count * rate + (rng.random() if before else 1e-9))
    drawn = np.zeros(new, bool)
    drawn[units == np.arange(new)] = rng.permutation(count) < size
    reach, splits = np.full(new, rate), np.full(new, None, object)
    for tie, home in grouping.homes.items():
        first = firsts[tie]
        if home.rate:
            drawn[first], reach[first] = True, home.rate
        elif not home.line or home.split != Split.TRAIN:
            drawn[first], splits[first] = False, home.split
    drawn = drawn[units]
    positions = np.where(drawn, 0, rate) + np.where(drawn, reach[units], 1 - rate) * rng.random(new)
    return Draw(rate, positions.tolist(), drawn.tolist(), splits[units].tolist())
