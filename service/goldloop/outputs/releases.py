"""Named releases: a project's items, labels, classes and model as they once were."""

import gzip
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime

from pydantic import TypeAdapter
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop import jobs
from goldloop.errors import Conflict, NotFound
from goldloop.formats.exported import from_json
from goldloop.formats.rows import Record
from goldloop.models import packages
from goldloop.models.model_cards import Card, Score
from goldloop.outputs import exports
from goldloop.outputs.export_records import Contents
from goldloop.pool import items
from goldloop.scheme import classes
from goldloop.scheme.classes import ClassView
from goldloop.store import Store
from goldloop.store.states import UNFINISHED
from goldloop.store.tables import Job, Project, Release, Round, User
from goldloop.values import AddressName, Input, Note, View

CONTENTS = TypeAdapter(Contents)


class NewRelease(Input):
    name: AddressName
    note: Note = ""


class State(View):
    """A project at one moment, in figures."""

    splits: dict[str, int]
    tiers: dict[str, int]
    """How many labels each tier has."""
    classes: list[ClassView]
    guidelines: str
    round: int | None
    """The latest one with a model."""
    score: Score | None
    """That model's, on the Gold test labels of that moment."""


class ReleaseView(State):
    name: str
    note: str
    by: str
    created_at: datetime
    has_model: bool


class Releases(View):
    releases: list[ReleaseView]
    """Newest first."""


def path(project_id: int, file_name: str) -> str:
    return f"projects/{project_id}/releases/{file_name}"


def _named(session: Session, project: Project, name: str) -> Release | None:
    return session.scalar(select(Release).filter_by(project_id=project.id, name=name))


def get(session: Session, project: Project, name: str) -> Release:
    if (found := _named(session, project, name)) is None:
        raise NotFound(f"This project has no release called {name[:200]!r}.")
    return found


def view(session: Session, release: Release) -> ReleaseView:
    return ReleaseView(
        **release.state,
        name=release.name,
        note=release.note,
        by=session.get_one(User, release.user_id).name,
        created_at=release.created_at,
        has_model=release.card is not None,
    )


def listed(session: Session, project: Project) -> list[ReleaseView]:
    mine = select(Release).where(Release.project_id == project.id).order_by(Release.id.desc())
    return [view(session, each) for each in session.scalars(mine)]


def start(session: Session, project: Project, user_id: int, new: NewRelease) -> Job:
    waiting = select(Job.arguments).filter_by(project_id=project.id, kind=jobs.Kind.RELEASE)
    names = [each.get("name") for each in session.scalars(waiting.where(Job.state.in_(UNFINISHED)))]
    if new.name in names or _named(session, project, new.name):
        raise Conflict(
            f"There is a release called {new.name!r}, and none ever changes. Pick another name."
        )
    if not items.split_sizes(session, project):
        raise Conflict("This project has no items to release. Import some first.")
    message, given = f"Release {new.name}", new.model_dump() | {"user_id": user_id}
    return jobs.submit(session, project, jobs.Kind.RELEASE, message, **given)


def latest_model(session: Session, project: Project) -> Round | None:
    try:
        return packages.find_round(session, project)
    except NotFound, Conflict:
        return None


def state(session: Session, project: Project, tiers: dict[str, int]) -> State:
    played = latest_model(session, project)
    return State(
        splits=dict(items.split_sizes(session, project)),
        tiers=tiers,
        classes=list(classes.scheme(session, project).classes),
        guidelines=project.guidelines,
        round=played.number if played else None,
        score=packages.score(session, project, played) if played else None,
    )


def records(store: Store, release: Release) -> Iterator[Record]:
    """Every item, a sealed Test included, oldest first."""
    stored = store.files.open(path(release.project_id, release.file_name))
    with closing(stored), gzip.open(stored, "rt", encoding="utf-8", newline="\n") as lines:
        yield from map(from_json, lines)


def export(store: Store, release: Release, choice: exports.Choice) -> exports.Download:
    """The bytes depend on the release and the choice alone."""
    splits, answers = set(choice.splits()), choice.has_answers()

    def chosen() -> Iterator[Record]:
        for record in records(store, release):
            if record["split"] in splits:
                if not answers:
                    record.pop("answers", None)
                yield record

    contents = CONTENTS.validate_python(release.contents)
    return exports.download(store, release.project_id, contents, chosen(), choice)


def model(store: Store, session: Session, release: Release) -> tuple[packages.Kept, Card]:
    if release.card is None:
        raise NotFound(f"The release {release.name!r} has no model.")
    card = Card.model_validate(release.card)
    played = packages.find_round(session, session.get_one(Project, release.project_id), card.round)
    if (package := packages.kept(store, played)) is None:
        raise NotFound(
            f"The model's files are gone from the store. Package round {card.round} again."
        )
    return package, card
