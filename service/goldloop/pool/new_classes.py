"""The classes that an import brings. Like its items, they are unseen until it is published."""

from collections.abc import Collection, Iterable, Mapping
from operator import attrgetter

from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop.errors import Conflict
from goldloop.scheme import class_writing, classes
from goldloop.scheme.classes import ClassInput, Scheme
from goldloop.store.tables import Class, Project
from goldloop.words import class_key

_NAME = attrgetter("name")


def _joined(
    scheme: Scheme, new: Iterable[ClassInput], definitions: Mapping[int, str]
) -> list[ClassInput]:
    old = [ClassInput(**each.model_dump(exclude={"code"})) for each in scheme.classes]
    for each in old:
        each.definition = each.definition or definitions.get(each.id or 0, "")
    return old + sorted(new, key=_NAME)


def rehearse(session: Session, project: Project, new: Collection[ClassInput]) -> Scheme:
    """The scheme as it would be with these, or a refusal. Nothing is changed."""
    with session.begin_nested() as attempt:
        class_writing.replace(session, project, _joined(classes.scheme(session, project), new, {}))
        scheme = classes.scheme(session, project)
        attempt.rollback()
    return scheme


def reserve(session: Session, project: Project, new: Collection[ClassInput]) -> Scheme:
    """Set an id aside in each, and return the scheme in which the import's answers are written."""
    before = classes.scheme(session, project)
    if not (new := [each for each in new if class_key(each.name) not in before.ids]):
        return before
    scheme = rehearse(session, project, new)
    project.last_class_id += len(new)
    for each in new:
        each.id = scheme.ids[class_key(each.name)]
    return scheme


def publish(
    session: Session, project: Project, new: Iterable[ClassInput], definitions: Mapping[int, str]
) -> None:
    """Add the classes that were reserved. `definitions` are by id, and fill only a blank."""
    if not (new := sorted((each for each in new if each.id), key=_NAME)) and not definitions:
        return
    scheme = classes.scheme(session, project)
    if taken := [each.name for each in new if class_key(each.name) in scheme.ids]:
        raise Conflict(f"The class {taken[0]!r} was added during the import. Try it again.")
    with class_writing.revising(session, project, None):
        codes = set(session.scalars(select(Class.code).filter_by(project_id=project.id)))
        for each in new:
            row = Class(
                project_id=project.id, id=each.id, name=each.name, definition="", position=0
            )
            row.code, row.since = class_writing.fresh_code(each.name, codes), project.version + 1
            session.add(row)
        class_writing.rewrite(session, project, _joined(scheme, new, definitions))
