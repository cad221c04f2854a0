"""The classes that an import brings. Like its items, they are unseen until it is published."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from goldloop import classes
from goldloop.classes import ClassInput, Scheme
from goldloop.errors import Conflict
from goldloop.formats import class_key
from goldloop.store.tables import Class, Project


def _joined(
    scheme: Scheme, new: Iterable[ClassInput], definitions: Mapping[int, str]
) -> list[ClassInput]:
    old = [ClassInput(**each.model_dump(exclude={"code"})) for each in scheme.classes]
    for each in old:
        each.definition = each.definition or definitions.get(each.id or 0, "")
    return old + sorted(new, key=lambda each: each.name)


def rehearse(session: Session, project: Project, new: Collection[ClassInput]) -> Scheme:
    """The scheme as it would be with these, or a refusal. Nothing is changed."""
    with session.begin_nested() as attempt:
        classes.replace(session, project, _joined(classes.scheme(session, project), new, {}))
        scheme = classes.scheme(session, project)
        attempt.rollback()
    return scheme


def reserve(session: Session, project: Project, new: Collection[ClassInput]) -> Scheme:
    """Give them ids, and return the scheme in which the import's answers are written."""
    before = classes.scheme(session, project)
    if not (new := [each for each in new if class_key(each.name) not in before.ids]):
        return before
    added = rehearse(session, project, new).classes[len(before.classes) :]
    blank = {"project_id": project.id, "definition": "", "code": "", "position": 0}
    session.add_all(rows := [Class(name=each.name, pending=True, **blank) for each in added])
    session.flush()
    views = [each.model_copy(update={"id": row.id}) for each, row in zip(added, rows, strict=True)]
    return replace(before, classes=[*before.classes, *views])


def publish(
    session: Session,
    project: Project,
    new: Mapping[str, ClassInput],
    definitions: Mapping[int, str],
) -> None:
    """`new` is by `class_key`. `definitions` are for classes that exist, and fill only a blank."""
    rows = session.scalars(select(Class).filter_by(project_id=project.id, pending=True)).all()
    if not (rows or definitions):
        return
    scheme = classes.scheme(session, project)
    if taken := [row.name for row in rows if class_key(row.name) in scheme.ids]:
        raise Conflict(
            f"The class {taken[0]!r} was added during the import. Import the file again."
        )
    with classes.revising(session, project, None):
        codes = set(session.scalars(select(Class.code).filter_by(project_id=project.id)))
        for row in sorted(rows, key=lambda row: row.name):
            row.code = classes.fresh_code(row.name, codes)
            row.pending, row.since = False, project.version + 1
        wanted = _joined(scheme, (new[class_key(row.name)] for row in rows), definitions)
        classes.rewrite(session, project, wanted)


def discard(session: Session, project: Project) -> None:
    session.execute(delete(Class).filter_by(project_id=project.id, pending=True))
