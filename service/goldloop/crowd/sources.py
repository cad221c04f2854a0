"""The sources of a project's answers: people, files, rules and the model."""

import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, func, select
from sqlalchemy.orm import Session, defer

from goldloop import jobs
from goldloop.errors import NotFound
from goldloop.store.states import AssignmentState, Origin, Role
from goldloop.store.tables import Assignment, Job, Member, Project, Source, User

# The sources are judged again after so many reviews, checks and further opinions.
JUDGE_AFTER = 10
PRESENT_SECONDS = 3600


class Voice(NamedTuple):
    """What a vote needs to know of a source."""

    name: str
    origin: Origin
    set_aside: bool
    accuracy: float | None


Voices = dict[int, Voice]
# By user id.
People = dict[int, Source]

_MINE = Source.project_id == bindparam("project")
_PEOPLE = select(Source).where(_MINE, Source.user_id.in_(bindparam("users")))
_PEOPLE = _PEOPLE.options(defer(Source.record))
_VOICES = select(Source.id, Source.name, Source.origin, Source.set_aside, Source.accuracy).where(
    _MINE
)


def add(session: Session, project: Project, origin: Origin, name: str, **columns: object) -> Source:
    session.add(source := Source(project_id=project.id, origin=origin, name=name, **columns))
    session.flush()
    return source


def people(session: Session, project: Project, user_ids: Sequence[int]) -> People:
    """Each is made on first use, so the project must be locked."""
    known = session.scalars(_PEOPLE, {"project": project.id, "users": user_ids})
    found = {each.user_id or 0: each for each in known}
    for user_id in user_ids:
        if user_id not in found:
            name = session.get_one(User, user_id).name
            found[user_id] = add(session, project, Origin.PERSON, name, user_id=user_id)
    return found


def person(session: Session, project: Project, user_id: int) -> Source:
    return people(session, project, [user_id])[user_id]


def get(session: Session, project: Project, source_id: int) -> Source:
    source = session.get(Source, source_id)
    if source is None or source.project_id != project.id:
        raise NotFound(f"This project has no source {source_id}.")
    return source


def of(session: Session, project: Project) -> list[Source]:
    return list(
        session.scalars(select(Source).where(_MINE).order_by(Source.id), {"project": project.id})
    )


def askable(session: Session, project: Project) -> list[Source]:
    """The annotators who are not held up, and anyone else who has labelled lately.

    One who has not started is a stand-in with no id.
    """
    annotators = (Member.project_id == project.id, Member.role == Role.ANNOTATOR)
    wanted = set(session.scalars(select(Member.user_id).where(*annotators)))
    starters = [Source(project_id=project.id, user_id=each) for each in wanted]

    def present(person: Source) -> bool:
        theirs = (Assignment.project_id == project.id, Assignment.user_id == person.user_id)
        latest = select(Assignment.created_at).where(*theirs).order_by(Assignment.id.desc())
        return (session.scalar(latest.limit(1)) or 0) > time.time() - PRESENT_SECONDS

    people = {each.user_id: each for each in [*starters, *of(session, project)] if each.user_id}
    return [
        each
        for each in people.values()
        if not (each.paused or each.set_aside)
        and (each.user_id in wanted or present(each))
        and quota_left(session, each, 1)
    ]


def voices(session: Session, project: Project) -> Voices:
    rows = session.connection().execute(_VOICES, {"project": project.id})
    return {row.id: Voice(row.name, row.origin, row.set_aside, row.accuracy) for row in rows}


def voices_of(session: Session, source_ids: Iterable[int]) -> Voices:
    """The same for a few, with no query for those that the session holds."""
    found = (session.get_one(Source, each) for each in source_ids)
    return {it.id: Voice(it.name, Origin(it.origin), it.set_aside, it.accuracy) for it in found}


def quota_left(session: Session, person: Source, count: int) -> int:
    """Of `count` more items, how many they may have."""
    if person.quota is None:
        return count
    theirs = (Assignment.project_id == person.project_id, Assignment.user_id == person.user_id)
    kept = Assignment.state.in_([AssignmentState.OPEN, AssignmentState.ANSWERED])
    taken = session.scalars(select(func.count()).where(*theirs, kept)).one()
    return min(count, max(person.quota - taken, 0))


def set_aside(session: Session, project: Project, source: Source, aside: bool) -> Job:
    """Its answers stop counting, or count again. A job brings the labels in line."""
    source.set_aside = aside
    message = f"{'Set aside' if aside else 'Bring back'} the answers of {source.name}"
    return jobs.submit(session, project, jobs.Kind.RELABEL, message, source_id=source.id)


def judge(session: Session, project: Project, delay: float = 0) -> Job:
    job = jobs.ensure(session, project, jobs.Kind.JUDGE, "Judge the sources")
    job.retry_at = (job.retry_at or time.time() + delay) if delay else None
    return job


def keep_up(session: Session, project: Project) -> None:
    if project.unjudged >= JUDGE_AFTER:
        kinds = (jobs.Kind.JUDGE, jobs.Kind.ROUND)
        if not any(jobs.under_way(session, project, each) for each in kinds):
            project.unjudged = 0
            judge(session, project)
