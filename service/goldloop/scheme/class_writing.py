"""Writing a project's classes as a new version, with the short codes that annotators type."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, combinations, product

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from goldloop.errors import Conflict, Refusal
from goldloop.scheme import classes, revisions
from goldloop.scheme.classes import MAX_CLASSES, MAX_DEPTH, ClassInput
from goldloop.store.tables import Answer, Class, Project, Review, Revision, Source
from goldloop.tasks import TASKS
from goldloop.words import class_key

# A Japanese IME turns vowels, n and doubled letters into kana, and leaves the rest as typed.
CODE_LETTERS = "bcdfghjkmpqrstvwxz"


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


def fresh_code(name: str, taken: set[str]) -> str:
    taken.add(code := next(code for code in _candidate_codes(name) if code not in taken))
    return code


@contextmanager
def revising(session: Session, project: Project, user_id: int | None) -> Iterator[Revision]:
    """Whatever the block changes in the classes or guidelines becomes one new version."""

    def state() -> revisions.State:
        found = classes.load(session, project)
        views = {each.id: each.model_dump() for each in found.classes}
        return revisions.State(
            views, classes.none_class(project, found), project.guidelines, found.lineage
        )

    before = state()
    revision = Revision(project_id=project.id, version=project.version + 1, user_id=user_id)
    session.info["classes_changed"] = True
    yield revision
    revision.changes = revisions.differences(before, state(), revision.reason)
    if revision.changes:
        session.add(revision)
        project.version = revision.version


def replace(
    session: Session, project: Project, wanted: Sequence[ClassInput], user_id: int | None = None
) -> None:
    with revising(session, project, user_id):
        rewrite(session, project, wanted)


def rewrite(
    session: Session,
    project: Project,
    wanted: Sequence[ClassInput],
    heirs: Mapping[int, str] | None = None,
) -> None:
    """Make these the classes, within `revising`. Those that stay keep their id, code and answers.

    `heirs` names, for classes that go, the one that stands for each from now on.
    """
    _check_names([each.name for each in wanted])
    before, stored = classes.load(session, project), classes.stored(session, project)
    none = classes.none_class(project, before)
    left = {each.id: each for each in stored if each.heir_id is None}
    codes = {each.code for each in stored}
    spoken_for = {each.id for each in wanted} | set(heirs or ())
    by_key = {class_key(each.name): each.id for each in left.values() if each.id not in spoken_for}
    rows = []
    for position, each in enumerate(wanted):
        if (class_id := each.id or by_key.get(class_key(each.name))) is None:
            code = fresh_code(each.name, codes)
            row = Class(project_id=project.id, code=code, definition="", since=project.version + 1)
            row.id = project.last_class_id = project.last_class_id + 1
            row.name = each.name
            session.add(row)
        elif class_id in left:
            row = left.pop(class_id)
        else:
            raise Refusal(f"This project has no class with id {class_id}, or it is given twice.")
        row.position = position
        _fill(row, each)
        rows.append(row)
    session.flush()
    _set_parents(project, wanted, rows)
    ids = {class_key(row.name): row.id for row in rows}
    for row in stored:
        if heir := (heirs or {}).get(row.heir_id or row.id):
            row.heir_id, row.parent_id = ids[class_key(heir)], None
            left.pop(row.id, None)
    _remove(session, project, list(left.values()))
    if none in left:
        project.none_class = None
    elif none and (name := classes.load(session, project).names[none]) != before.names[none]:
        project.none_class = name


def _fill(row: Class, given: ClassInput) -> None:
    if class_key(row.name) != class_key(given.name):
        row.former_names = [*row.former_names, row.name]
    row.name = given.name
    if given.definition is not None:
        row.definition = given.definition
    if given.examples is not None:
        row.examples = list(filter(None, given.examples))
    if given.slots is not None:
        row.slots = list({class_key(name): name for name in given.slots}.values())
    if "threshold" in given.model_fields_set:
        row.threshold = given.threshold


def _remove(session: Session, project: Project, rows: Sequence[Class]) -> None:
    if not rows:
        return
    if _has_answers(session, project):
        names = ", ".join(repr(each.name) for each in rows[:10])
        raise Conflict(
            f"Labelling has begun, so {names} can be renamed but not removed. "
            "To be rid of a class, merge it into another."
        )
    ids = [each.id for each in rows]
    gone = Class.id.in_(ids) | Class.heir_id.in_(ids)
    session.execute(delete(Class).where(Class.project_id == project.id, gone))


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
            if len(above) > MAX_DEPTH:
                raise Refusal(f"Subclasses can be nested {MAX_DEPTH} deep, and no deeper.")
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
