"""A project's classes, and the short codes that annotators type for them."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations, product
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop.errors import Conflict, Refusal
from goldloop.formats import class_key
from goldloop.store.tables import Answer, Class, Project, Review
from goldloop.tasks import TASKS, Value
from goldloop.values import Input, Name, Note, View

MAX_CLASSES = 1_000
# Up to this many classes, each has a digit key of its own and nothing is suggested.
DIGIT_KEYS = 9
# A Japanese IME turns vowels, n and doubled letters into kana, and leaves the rest as typed.
CODE_LETTERS = "bcdfghjkmpqrstvwxz"


class ClassInput(Input):
    name: Name
    definition: Note | None = None
    """If left out, a class that exists keeps its own."""
    id: int | None = None
    """Names an existing class, in order to rename it."""


class ClassView(View):
    id: int
    name: str
    definition: str
    code: str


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

    def parse(self, given: Any) -> Value:
        return TASKS[self.task].parse(given, self.ids)

    def render(self, value: Value) -> Any:
        return None if value is None else TASKS[self.task].render(value, self.names)


def _stored(session: Session, project: Project) -> Sequence[Class]:
    mine = select(Class).where(Class.project_id == project.id).order_by(Class.position)
    return session.scalars(mine).all()


def scheme(session: Session, project: Project) -> Scheme:
    """Every answer needs the classes, so each connection keeps them until the version moves."""
    kept: dict[int, tuple[int, Scheme]] = session.connection().info.setdefault("schemes", {})
    version, found = kept.get(project.id, (None, None))
    if found is None or version != project.version:
        found = Scheme(
            project.task, [ClassView.model_validate(c) for c in _stored(session, project)]
        )
        # A change that has not committed may yet be rolled back.
        if not session.info.get("classes_changed"):
            kept[project.id] = (project.version, found)
    return found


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
    for position, each in enumerate(wanted):
        if (class_id := each.id or by_key.get(class_key(each.name))) is None:
            code = next(code for code in _candidate_codes(each.name) if code not in codes)
            codes.add(code)
            session.add(row := Class(project_id=project.id, code=code, definition=""))
        elif class_id in left:
            row = left.pop(class_id)
        else:
            raise Refusal(f"This project has no class with id {class_id}, or it is given twice.")
        row.name, row.position = each.name, position
        if each.definition is not None:
            row.definition = each.definition
    if left and _has_answers(session, project):
        names = ", ".join(repr(each.name) for each in left.values())
        raise Conflict(f"Labelling has begun, so {names} can be renamed but not removed.")
    for row in left.values():
        session.delete(row)
    project.version += 1
    session.info["classes_changed"] = True


def _check_names(names: Sequence[str]) -> None:
    if len(names) > MAX_CLASSES:
        raise Refusal(f"A project can have {MAX_CLASSES:,} classes, and these are {len(names):,}.")
    seen: dict[str, str] = {}
    for name in names:
        if class_key(name) in seen:
            raise Refusal(f"{seen[class_key(name)]!r} and {name!r} are the same class.")
        seen[class_key(name)] = name


def _has_answers(session: Session, project: Project) -> bool:
    return any(
        session.scalar(select(table.id).where(table.project_id == project.id).limit(1))
        for table in (Answer, Review)
    )
