"""A project's classes, and the short codes that annotators type for them."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations, product
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop.errors import Conflict, Refusal
from goldloop.formats import class_key
from goldloop.store.tables import Answer, Class, Project, Review, Source
from goldloop.tasks import TASKS, Value
from goldloop.tasks.marks import with_ancestors
from goldloop.values import Input, Name, Note, View

MAX_CLASSES = 1_000
MAX_EXAMPLES = 20
MAX_SLOTS = 4
NONE_NAMES = ("none", "oos", "out_of_scope", "out of scope", "none of these", "該当なし", "なし")
# A Japanese IME turns vowels, n and doubled letters into kana, and leaves the rest as typed.
CODE_LETTERS = "bcdfghjkmpqrstvwxz"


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


class ClassView(View):
    id: int
    name: str
    definition: str
    code: str
    parent: str | None
    examples: list[str]
    slots: list[str]
    threshold: float | None


@dataclass(frozen=True)
class Scheme:
    """A project's task and classes at one version: turns names into stored values and back."""

    task: str
    classes: Sequence[ClassView]

    @cached_property
    def ids(self) -> dict[str, int]:
        return {class_key(each.name): each.id for each in self.classes}

    @cached_property
    def names(self) -> dict[int, str]:
        return {each.id: each.name for each in self.classes}

    @cached_property
    def places(self) -> dict[int, int]:
        return {each.id: place for place, each in enumerate(self.classes)}

    @cached_property
    def parents(self) -> dict[int, int]:
        return {each.id: self.ids[class_key(each.parent)] for each in self.classes if each.parent}

    @cached_property
    def tops(self) -> dict[int, int]:
        """By subclass, the class that it is reported as. Multi-label reports every class."""
        subclasses = () if TASKS[self.task].HIERARCHICAL else self.parents
        return {each: self.line(each)[-1] for each in subclasses}

    def line(self, class_id: int) -> list[int]:
        """A class and its ancestors."""
        return [class_id, *(self.line(self.parents[class_id]) if class_id in self.parents else ())]

    @cached_property
    def slotted(self) -> dict[int, list[str]]:
        """By class that has any, its slots and those of its ancestors."""
        own = {each.id: each.slots for each in self.classes}
        found = {each: [name for it in self.line(each) for name in own[it]] for each in own}
        return {each: names for each, names in found.items() if names}

    def complete(self, value: Value) -> Value:
        """With the parents that its classes imply, which may have been set since it was stored."""
        task = TASKS[self.task]
        return with_ancestors(task, value, self.parents) if task.HIERARCHICAL else value

    def parse(self, given: Any, text: str) -> Value:
        return self.complete(TASKS[self.task].parse(given, self.ids, text))

    def parse_all(self, given: Iterable[Any], text: str) -> list[Value]:
        """The distinct values, in the order given."""
        distinct: list[Value] = []
        values = (self.parse(each, text) for each in given)
        distinct.extend(value for value in values if value not in distinct)
        return distinct

    def render(self, value: Value) -> Any:
        return None if value is None else TASKS[self.task].render(self.complete(value), self.names)

    def describe(self, value: Value, text: str) -> str:
        return TASKS[self.task].describe(self.render(value), text)


def _stored(session: Session, project: Project) -> Sequence[Class]:
    mine = select(Class).where(Class.project_id == project.id).order_by(Class.position)
    return session.scalars(mine).all()


def scheme(session: Session, project: Project) -> Scheme:
    """Every answer needs the classes, so each connection keeps them until the version moves."""
    kept: dict[int, tuple[int, Scheme]] = session.connection().info.setdefault("schemes", {})
    version, found = kept.get(project.id, (None, None))
    if found is None or version != project.version:
        rows = _stored(session, project)
        names: dict[int | None, str] = {row.id: row.name for row in rows}
        views = [
            ClassView(
                id=row.id,
                name=row.name,
                definition=row.definition,
                code=row.code,
                parent=names.get(row.parent_id),
                examples=row.examples,
                slots=row.slots,
                threshold=row.threshold,
            )
            for row in rows
        ]
        found = Scheme(project.task, views)
        # A change that has not committed may yet be rolled back.
        if not session.info.get("classes_changed"):
            kept[project.id] = (project.version, found)
    return found


def none_class(project: Project, scheme: Scheme) -> int | None:
    names = (project.none_class,) if project.none_class else NONE_NAMES
    return next(filter(None, (scheme.ids.get(class_key(name)) for name in names)), None)


def _candidate_codes(name: str) -> Iterator[str]:
    """Codes from the name's initials first, then from its other letters, then any."""
    words = re.findall("[a-z]+", unicodedata.normalize("NFKD", name).lower())
    initials = [word[0] for word in words if word[0] in CODE_LETTERS]
    letters = [letter for letter in "".join(words) if letter in CODE_LETTERS]
    for code in chain(
        combinations(initials, 2),
        combinations(letters, 2),
        product(CODE_LETTERS, repeat=2),
        product(CODE_LETTERS, repeat=3),
    ):
        if len(set(code)) == len(code):
            yield "".join(code)


def replace(session: Session, project: Project, wanted: Sequence[ClassInput]) -> None:
    """Make these the project's classes. Those that stay keep their id, code and answers."""
    _check_names([each.name for each in wanted])
    left = {each.id: each for each in _stored(session, project)}
    codes = {each.code for each in left.values()}
    renamed = {each.id for each in wanted}
    by_key = {class_key(each.name): each.id for each in left.values() if each.id not in renamed}
    rows = []
    for position, each in enumerate(wanted):
        if (class_id := each.id or by_key.get(class_key(each.name))) is None:
            code = next(code for code in _candidate_codes(each.name) if code not in codes)
            codes.add(code)
            session.add(row := Class(project_id=project.id, code=code, definition=""))
        elif class_id in left:
            row = left.pop(class_id)
        else:
            raise Refusal(f"This project has no class with id {class_id}, or it is given twice.")
        if class_id and class_key(row.name) == class_key(project.none_class or ""):
            project.none_class = each.name
        row.name, row.position = each.name, position
        if each.definition is not None:
            row.definition = each.definition
        if each.examples is not None:
            row.examples = list(filter(None, each.examples))
        if each.slots is not None:
            row.slots = list({class_key(name): name for name in each.slots}.values())
        if "threshold" in each.model_fields_set:
            row.threshold = each.threshold
        rows.append(row)
    if left and _has_answers(session, project):
        names = ", ".join(repr(each.name) for each in left.values())
        raise Conflict(f"Labelling has begun, so {names} can be renamed but not removed.")
    session.flush()
    _set_parents(project, wanted, rows)
    for row in left.values():
        row.parent_id = None
    session.flush()
    for row in left.values():
        session.delete(row)
    project.version += 1
    session.info["classes_changed"] = True


def _set_parents(project: Project, wanted: Sequence[ClassInput], rows: Sequence[Class]) -> None:
    if not TASKS[project.task].HIERARCHICAL and any(each.threshold for each in wanted):
        raise Refusal("Only the classes of a multi-label project have thresholds.")
    if TASKS[project.task].UNIT != "item" and any(each.slots for each in wanted):
        raise Refusal("Spans have no slots. Make a subclass instead.")
    ids, by_id = {class_key(row.name): row.id for row in rows}, {row.id: row for row in rows}
    for each, row in zip(wanted, rows, strict=True):
        if each.parent and class_key(each.parent) not in ids:
            raise Refusal(f"The parent of {each.name!r}, {each.parent!r}, is not a class.")
        if "parent" in each.model_fields_set or row.parent_id not in by_id:
            row.parent_id = ids[class_key(each.parent)] if each.parent else None
    for row in rows:
        above: set[int] = set()
        while row.parent_id is not None:
            if row.id in above:
                raise Refusal(f"{row.name!r} would be its own ancestor.")
            above.add(row.id)
            row = by_id[row.parent_id]


def _check_names(names: Sequence[str]) -> None:
    if len(names) > MAX_CLASSES:
        raise Refusal(f"A project can have {MAX_CLASSES:,} classes, and these are {len(names):,}.")
    seen: dict[str, str] = {}
    for name in names:
        if class_key(name) in seen:
            raise Refusal(f"{seen[class_key(name)]!r} and {name!r} are the same class.")
        seen[class_key(name)] = name


def _has_answers(session: Session, project: Project) -> bool:
    ruled = select(Source.id).where(Source.project_id == project.id, Source.rule.is_not(None))
    said = (select(table.id).where(table.project_id == project.id) for table in (Answer, Review))
    return any(session.scalar(query.limit(1)) for query in (*said, ruled))
