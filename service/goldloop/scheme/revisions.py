"""The history of a project's classes and guidelines: who changed what, and when."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop.errors import Conflict
from goldloop.scheme.lineage import Lineage
from goldloop.store.tables import Project, Revision, User
from goldloop.values import View

MOST_SHOWN = 200


class State(NamedTuple):
    classes: dict[int, dict[str, Any]]
    none_class: int | None
    guidelines: str
    lineage: Lineage


class RevisionView(View):
    version: int
    by: str | None
    """Null when an import added classes."""
    at: datetime
    changes: list[str]
    sent_back: int
    """Items that it sent back to review."""


def quoted(names: Any) -> str:
    return ", ".join(f"“{name}”" for name in (names if isinstance(names, list) else [names]))


def differences(before: State, after: State, reason: str | None) -> list[str]:
    """A sentence for each change, after the reason why it sends items back, if it does."""
    said = [*filter(None, [reason]), *_of_classes(before, after)]
    was = after.lineage.heirs.get(before.none_class or 0, before.none_class)
    if after.none_class != was:
        name = quoted(after.classes[after.none_class]["name"]) if after.none_class else "No class"
        said.append(f"{name} is now the None class.")
    if after.guidelines != before.guidelines:
        said.append("Changed the guidelines.")
    return said


def _of_classes(before: State, after: State) -> Iterator[str]:
    old, new = before.classes, after.classes
    if added := [each["name"] for key, each in new.items() if key not in old]:
        yield f"Added {quoted(added)}."
    for key, was in old.items():
        name = quoted(was["name"])
        if key in new:
            yield from _of_class(was, new[key], old, new)
        elif key not in after.lineage.heirs:
            yield f"Removed {name}."
        elif key not in after.lineage.dissolved:
            yield f"Merged {name} into {quoted(new[after.lineage.heirs[key]]['name'])}."
    if [key for key in old if key in new] != [key for key in new if key in old]:
        yield "Changed the order of the classes."


def _of_class(was: dict[str, Any], now: dict[str, Any], *states: dict[int, Any]) -> Iterator[str]:
    name = quoted(now["name"])
    if was["name"] != now["name"]:
        yield f"Renamed {quoted(was['name'])} to {name}."
    for part in ("definition", "examples", "slots", "threshold"):
        if was[part] != now[part]:
            earlier, later = (quoted(each[part]) if each[part] else "none" for each in (was, now))
            yield f"Changed the {part} of {name} from {earlier} to {later}."
    if was["parent"] != now["parent"]:
        # A parent that was only renamed is the same parent.
        first, second = (
            next((key for key, each in classes.items() if each["name"] == child["parent"]), None)
            for child, classes in zip((was, now), states, strict=True)
        )
        if first != second:
            yield f"Moved {name} {'under ' + quoted(now['parent']) if second else 'to the top'}."


def history(session: Session, project: Project, limit: int = MOST_SHOWN) -> list[RevisionView]:
    """Newest first."""
    rows = session.execute(
        select(Revision.version, Revision.changes, Revision.sent_back)
        .add_columns(User.name.label("by"), Revision.created_at.label("at"))
        .outerjoin(User)
        .where(Revision.project_id == project.id)
        .order_by(Revision.version.desc())
        .limit(limit)
    )
    return [RevisionView.model_validate(row) for row in rows]


def require_latest(session: Session, project: Project, version: int | None) -> None:
    if version not in (None, project.version):
        last = "".join(
            f", by {each.by or 'an import'}: {each.changes[0][:300].rstrip('.')}"
            for each in history(session, project, 1)
        )
        raise Conflict(
            f"This change was made to version {version}, and the classes are at version "
            f"{project.version}{last}. Fetch them again, and redo your change."
        )
