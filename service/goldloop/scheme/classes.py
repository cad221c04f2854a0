"""A project's classes, and the scheme that turns their names into stored values and back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Annotated, Any

from pydantic import BeforeValidator, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop.formats.files.tree import NONE_NAMES
from goldloop.scheme.lineage import Lineage
from goldloop.store.tables import Class, Project
from goldloop.tasks import TASKS, Value
from goldloop.tasks.marks import renumber, with_ancestors
from goldloop.values import Input, Name, Note, View
from goldloop.words import class_key

MAX_CLASSES = 1_000
MAX_EXAMPLES = 20
MAX_SLOTS = 4
MAX_DEPTH = 10


class ClassInput(Input):
    name: Name
    definition: Note | None = None
    """If left out, a class that exists keeps its own."""
    id: int | None = None
    """Names an existing class, in order to rename it."""
    parent: Name | None = None
    """The class that this is a subclass of. If left out, it stays as it is."""
    examples: Annotated[list[Note], Field(max_length=MAX_EXAMPLES)] | None = None
    slots: Annotated[list[Name], Field(max_length=MAX_SLOTS)] | None = None
    """What an answer with this class may say besides, such as `negated`. Not for spans."""
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The probability from which it is predicted; null has rounds tune it. Multi-label only."""


def _named(value: Any) -> Any:
    """A class may be given by its name alone, which may be a number."""
    return {"name": str(value)} if isinstance(value, str | int) else value


NamedClass = Annotated[ClassInput, BeforeValidator(_named, json_schema_input_type=str | ClassInput)]


class ClassView(View):
    id: int
    name: str
    definition: str
    code: str
    parent: str | None
    examples: list[str]
    slots: list[str]
    threshold: float | None


class _ById[Kept](dict[int, Kept]):
    """Lists today's classes, and answers for one that is gone with its heir."""

    def __init__(self, today: Mapping[int, Kept], heirs: Mapping[int, int]) -> None:
        super().__init__(today)
        self.heirs = heirs

    def __missing__(self, class_id: int) -> Kept:
        return self[self.heirs[class_id]]


@dataclass(frozen=True)
class Scheme:
    """A project's task and classes at one version: turns names into stored values and back."""

    task: str
    classes: Sequence[ClassView]
    lineage: Lineage = field(default_factory=Lineage)

    @cached_property
    def ids(self) -> dict[str, int]:
        """A name from before a renaming or a merge still finds its class."""
        return self.lineage.aliases | {class_key(each.name): each.id for each in self.classes}

    @cached_property
    def names(self) -> dict[int, str]:
        return _ById({each.id: each.name for each in self.classes}, self.lineage.heirs)

    @cached_property
    def places(self) -> dict[int, int]:
        return _ById({each: place for place, each in enumerate(self.names)}, self.lineage.heirs)

    @cached_property
    def parents(self) -> dict[int, int]:
        return {each.id: self.ids[class_key(each.parent)] for each in self.classes if each.parent}

    @cached_property
    def tops(self) -> dict[int, int]:
        """By subclass, the class that it is reported as. Multi-label reports every class."""
        subclasses = () if TASKS[self.task].HIERARCHICAL else self.parents
        return {each: self.line(each)[-1] for each in subclasses}

    @cached_property
    def reported_as(self) -> dict[int, int]:
        """The same, with the classes that an earlier model knew and that are gone."""
        return self.tops | {each: self.tops.get(it, it) for each, it in self.lineage.heirs.items()}

    def line(self, class_id: int) -> list[int]:
        """A class and its ancestors."""
        class_id = self.lineage.heirs.get(class_id, class_id)
        return [class_id, *(self.line(self.parents[class_id]) if class_id in self.parents else ())]

    @cached_property
    def slotted(self) -> dict[int, list[str]]:
        """By class that has any, its slots and those of its ancestors."""
        own = {each.id: each.slots for each in self.classes}
        found = {each: [name for it in self.line(each) for name in own[it]] for each in own}
        return {each: names for each, names in found.items() if names}

    @cached_property
    def _today(self) -> dict[int, int]:
        return {each: each for each in self.names} | self.lineage.heirs

    def complete(self, value: Value) -> Value:
        """A stored value in today's classes: after merges, and with the parents they imply."""
        task = TASKS[self.task]
        if (heirs := self.lineage.heirs) and not heirs.keys().isdisjoint(self.named(value)):
            value = renumber(task, value, self._today)
        return with_ancestors(task, value, self.parents) if task.HIERARCHICAL else value

    def parse(self, given: Any, text: str) -> Value:
        return self.complete(TASKS[self.task].parse(given, self.ids, text))

    def parse_late(self, given: Any, text: str) -> Value:
        """An annotator's page may still offer a class that has been split away since."""
        gone = {class_key(self.lineage.names[each]): each for each in self.lineage.dissolved}
        value = TASKS[self.task].parse(given, gone | self.ids, text)
        return self.complete(value) if self.stands(value) else value

    def parse_all(self, given: Iterable[Any], text: str) -> list[Value]:
        return self.distinct(self.parse(each, text) for each in given)

    def distinct(self, values: Iterable[Value]) -> list[Value]:
        """Those that differ in today's classes, in the order given."""
        found: list[Value] = []
        found.extend(value for value in map(self.complete, values) if value not in found)
        return found

    def render(self, value: Value) -> Any:
        return None if value is None else TASKS[self.task].render(self.complete(value), self.names)

    def describe(self, value: Value, text: str) -> str:
        return TASKS[self.task].describe(self.render(value), text)

    def as_given(self, value: Value) -> Any:
        """Rendered with the classes that it named, even those that are gone."""
        gone = not self.lineage.names.keys().isdisjoint(self.named(value))
        names = self.names | self.lineage.names
        return TASKS[self.task].render(value, names) if gone else self.render(value)

    def named(self, value: Value) -> set[int]:
        return {each for each, _, _ in TASKS[self.task].marks(value)}

    def knows(self, value: Value) -> bool:
        """A class can be removed until the first answer, and a round may have suggested it."""
        return self._today.keys() >= self.named(value)

    def stands(self, value: Value) -> bool:
        """Whether it can be put in today's classes. Nobody knows which part of a split it meant."""
        return self.lineage.dissolved.isdisjoint(self.named(value))

    def outdated(self, value: Value, version: int, until: float = inf) -> bool:
        """Whether a change since that version has sent such labels back to review."""
        return any(
            version < each.version <= until and each.covers(self.named(value))
            for each in self.lineage.recalls
        )

    def agrees(self, value: Value, version: int, later: Value, until: int) -> bool:
        """Whether two values are the same, but for what changed between their versions."""
        if self.complete(value) == (now := self.complete(later)):
            return True
        task = TASKS[self.task]
        return self.lineage.explains(task, task.marks(value), version, task.marks(now), until)


def stored(session: Session, project: Project) -> Sequence[Class]:
    """With those that were merged or split away."""
    mine = select(Class).where(Class.project_id == project.id).order_by(Class.position)
    return session.scalars(mine).all()


def load(session: Session, project: Project) -> Scheme:
    """As they are in this transaction, even half-way through a change."""
    rows = stored(session, project)
    names: dict[int | None, str] = {row.id: row.name for row in rows}
    own = ClassView.model_fields.keys() - {"parent"}
    views = [
        ClassView(**{name: getattr(row, name) for name in own}, parent=names.get(row.parent_id))
        for row in rows
        if row.heir_id is None
    ]
    return Scheme(project.task, views, Lineage.read(session, project, rows))


def scheme(session: Session, project: Project) -> Scheme:
    """Every answer needs the classes, so each connection keeps them until the version moves."""
    kept: dict[int, tuple[int, Scheme]] = session.connection().info.setdefault("schemes", {})
    version, found = kept.get(project.id, (None, None))
    if found is None or version != project.version:
        found = load(session, project)
        # A change that has not committed may yet be rolled back.
        if not session.info.get("classes_changed"):
            kept[project.id] = (project.version, found)
    return found


def none_class(project: Project, scheme: Scheme) -> int | None:
    if project.none_class:
        return scheme.ids.get(class_key(project.none_class))
    found = ((name, scheme.ids.get(name)) for name in NONE_NAMES)
    return next((it for name, it in found if it and class_key(scheme.names[it]) == name), None)


def none_name(project: Project, scheme: Scheme) -> str | None:
    none = none_class(project, scheme)
    return None if none is None else scheme.names[none]
