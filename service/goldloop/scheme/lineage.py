"""What has become of a project's classes, so that an old answer is read as it was meant."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop.store.tables import Class, Project, Revision
from goldloop.tasks.marks import Mark, Task
from goldloop.words import class_key

# Among recalled classes, this stands for the answer with no marks: "None of these".
UNMARKED = 0


class Recall(NamedTuple):
    """A change that sent the labels of some classes back to review."""

    version: int
    classes: frozenset[int]
    reason: str

    def covers(self, named: Collection[int]) -> bool:
        return not self.classes.isdisjoint(named or [UNMARKED])


@dataclass(frozen=True)
class Lineage:
    # For each class that is gone: the one that stands for it, and the name that it had.
    heirs: dict[int, int] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)
    # Those of them that were split, not merged. The heir is then merely the first part.
    dissolved: frozenset[int] = frozenset()
    # By `class_key`, today's class for each earlier name.
    aliases: dict[str, int] = field(default_factory=dict)
    # The version that brought each class.
    since: dict[int, int] = field(default_factory=dict)
    recalls: Sequence[Recall] = ()
    # When each version was made, oldest first.
    times: Sequence[tuple[int, float]] = ()

    @classmethod
    def read(cls, session: Session, project: Project, rows: Sequence[Class]) -> Lineage:
        made = session.execute(
            select(Revision.version, Revision.created_at, Revision.recalled, Revision.reason)
            .where(Revision.project_id == project.id)
            .order_by(Revision.version)
        ).all()
        since = {row.id: row.since for row in rows}
        for row in rows:
            # A class is as old as the oldest that was merged into it.
            if row.heir_id and not row.was_split:
                since[row.heir_id] = min(since[row.heir_id], row.since)
        return cls(
            heirs={row.id: row.heir_id for row in rows if row.heir_id},
            names={row.id: row.name for row in rows if row.heir_id},
            dissolved=frozenset(row.id for row in rows if row.was_split),
            aliases={
                class_key(name): row.heir_id or row.id
                for row in rows
                if not row.was_split
                for name in (*row.former_names, row.name)
            },
            since=since,
            recalls=[Recall(n, frozenset(ids), reason) for n, _, ids, reason in made if ids],
            times=[(each.version, each.created_at) for each in made],
        )

    def recall_of(self, named: Collection[int], version: int) -> Recall | None:
        """The latest change since that version to send back a value that names these classes."""
        since = (each for each in reversed(self.recalls) if each.version > version)
        return next((each for each in since if each.covers(named)), None)

    def known_at(self, moment: float, named: Iterable[int], latest: int) -> int:
        """The version that someone who took an item at that moment is sure to have seen."""
        unseen = next((version for version, at in self.times if at > moment), latest + 1)
        return max([unseen - 1, *(self.since[each] for each in named)])

    def explains(
        self, task: Task, said: Iterable[Mark], version: int, now: Iterable[Mark], until: int
    ) -> bool:
        """Whether the changes after `version`, up to `until`, account for all that differs.

        A mark of a recalled class may have become anything, and a newer class may be anywhere.
        """
        between = [each.classes for each in self.recalls if version < each.version <= until]
        recalled = frozenset[int]().union(*between)
        given = {(self.heirs.get(each, each), *where): each for each, *where in said}
        lost, gained = given.keys() - set(now), set(now) - given.keys()
        reopened = {mark[1:] for mark in given if given[mark] in recalled}
        newer = {mark for mark in gained if version < self.since[mark[0]] <= until}
        # Where marks exclude each other, a newer class takes the place of what was nearest.
        taken = set() if task.HIERARCHICAL else {mark[1:] for mark in newer}
        return all(given[mark] in recalled or mark[1:] in taken for mark in lost) and all(
            mark[1:] in reopened and (lost or not task.HIERARCHICAL) for mark in gained - newer
        )
