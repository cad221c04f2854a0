"""Items that always share a split: those of one group, and those of one pair."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from sqlalchemy import ColumnElement, and_, select
from sqlalchemy.orm import Session

from goldloop.chunks import chunked
from goldloop.pool import attributes
from goldloop.pool.attributes import Attributes, Name
from goldloop.store.tables import Attribute, Project

NAMES = (Name.GROUP, Name.PAIR)

# An attribute's name and value. Items with one in common are tied, also by way of other items.
Tie = tuple[str, str]


class Forest:
    """Which ties have turned out to be one group."""

    def __init__(self) -> None:
        self.parents: dict[Tie, Tie] = {}

    def root(self, tie: Tie) -> Tie:
        parents = self.parents
        tie = parents.setdefault(tie, tie)
        while (parent := parents[tie]) != tie:
            parents[tie] = tie = parents[parent]
        return tie

    def join(self, ties: Sequence[Tie]) -> Tie:
        first = self.root(ties[0])
        for tie in ties[1:]:
            self.parents[self.root(tie)] = first
        return first


def ties(described: Attributes) -> list[Tie]:
    return [(name, value) for name in NAMES for value in described.get(name, ())]


def holding(project: Project, wanted: Collection[Tie]) -> Iterator[ColumnElement[bool]]:
    """Conditions on `Attribute` which between them find every item with one of the ties."""
    for name in NAMES:
        for values in chunked(value for each, value in wanted if each == name):
            mine = (Attribute.project_id == project.id, Attribute.name == name)
            yield and_(*mine, Attribute.value.in_(values))


def _ties_of(session: Session, project: Project, item_ids: Sequence[int]) -> dict[int, list[Tie]]:
    if not any(session.scalar(attributes.holders(project, name).limit(1)) for name in NAMES):
        return {}
    found = attributes.read(session, item_ids).items()
    return {item_id: its for item_id, described in found if (its := ties(described))}


def _grouped(tied: dict[int, list[Tie]]) -> list[list[int]]:
    forest, members = Forest(), defaultdict(list)
    for item_id, tie in [(item_id, forest.join(its)) for item_id, its in tied.items()]:
        members[forest.root(tie)].append(item_id)
    return [each for each in members.values() if len(each) > 1]


def among(session: Session, project: Project, item_ids: Sequence[int]) -> list[list[int]]:
    """The groups of two or more that these items make."""
    return _grouped(_ties_of(session, project, item_ids))


def around(session: Session, project: Project, item_ids: Sequence[int]) -> list[list[int]]:
    """The whole of each group of two or more that one of these items is in."""
    tied: dict[int, list[Tie]] = {}
    followed: set[Tie] = set()
    while found := _ties_of(session, project, item_ids):
        tied |= found
        new = {tie for its in found.values() for tie in its} - followed
        followed |= new
        holders = (select(Attribute.item_id).where(each) for each in holding(project, new))
        item_ids = list({it for query in holders for it in session.scalars(query)} - tied.keys())
    return _grouped(tied)
