"""Which worker encodes which shard of an import.

A running job names its shard in its arguments. So a shard is free again as soon as its job is not
running, whether it was cancelled, gave way or lost its worker.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from goldloop import jobs
from goldloop.jobs import Kind
from goldloop.store.states import UNFINISHED, JobState
from goldloop.store.tables import Features, Import, Item, Job, Project
from goldloop_workers.jobs.encoders import features
from goldloop_workers.jobs.encoders.features import Edition, size_of
from goldloop_workers.jobs.running import Run

# Shards that are considered at a time, and so the most workers on one import.
LOOKED_AT = 64


@dataclass(frozen=True)
class Shard:
    project: Project
    number: int
    path: str
    texts: Sequence[str]


def _shard_items(project: Project) -> int:
    return features.encoding_of(project).SHARD_ITEMS


def _after(upload: Import, state: Features) -> tuple[ColumnElement[bool], ...]:
    return Item.import_id == upload.id, Item.id > state.last_item_id


def _state(session: Session, upload: Import, edition: Edition) -> Features:
    """A new revision starts again."""
    state = session.get(Features, (upload.id, edition.name))
    if state and state.revision == edition.revision:
        return state
    start = {"shards": 0, "last_item_id": 0, "ahead": None, "complete": False}
    return session.merge(
        Features(import_id=upload.id, encoder=edition.name, revision=edition.revision, **start)
    )


def take(run: Run, upload: Import, edition: Edition) -> Shard | None:
    """The job's own unfinished shard, or else the first that is neither done nor another's."""
    with run.write() as (session, project, job):
        if run.kind == Kind.ASSIST and not _still_wanted(session, run, edition):
            return None
        state, size = _state(session, upload, edition), _shard_items(project)
        others = select(Job.arguments).where(
            Job.project_id == project.id, Job.state == JobState.RUNNING, Job.id != job.id
        )
        held = {each.get("shard") for each in session.scalars(others)}
        left = {*range(state.shards, math.ceil(size_of(upload) / size))} - {*(state.ahead or ())}
        near = sorted(left)[:LOOKED_AT]
        paths = {features.shard_path(project.id, upload.id, edition, it): it for it in near}
        if not (free := [path for path in paths if path not in held]):
            return None
        path = job.arguments["shard"] if job.arguments.get("shard") in free else free[0]
        job.arguments = job.arguments | {"shard": path}
        if run.kind != Kind.ASSIST:
            _recruit(session, project, run, upload, edition, len(free) - 1)
    with run.read() as (session, _):
        ordered = select(Item.text).where(*_after(upload, state)).order_by(Item.id)
        texts = session.scalars(ordered.offset((paths[path] - state.shards) * size).limit(size))
        return Shard(project, paths[path], path, texts.all())


def hand_in(run: Run, upload: Import, edition: Edition, number: int) -> None:
    with run.write() as (session, project, _):
        state, size = session.get_one(Features, (upload.id, edition.name)), _shard_items(project)
        if state.revision != edition.revision:
            return
        done = {number, *(state.ahead or ())}
        while state.shards in done:
            ids = select(Item.id).where(*_after(upload, state)).order_by(Item.id).limit(size)
            state.last_item_id = session.scalars(ids).all()[-1]
            state.shards += 1
        state.ahead = sorted(each for each in done if each > state.shards) or None
        state.complete = state.shards * size >= size_of(upload)


def count_done(run: Run, upload: Import, edition: Edition) -> int:
    """How many of the import's first items are encoded."""
    with run.read() as (session, project):
        state = session.get_one(Features, (upload.id, edition.name))
        return size_of(upload) if state.complete else state.shards * _shard_items(project)


def had_begun(run: Run, edition: Edition) -> bool:
    """Whether the job's attempt before this one left off in this edition."""
    return str(run.arguments.get("shard")).startswith(features.folder(run.project_id, edition))


def _still_wanted(session: Session, run: Run, edition: Edition) -> bool:
    """The job that it assists may have ended, or have resumed with another revision."""
    leader = session.get(Job, run.arguments["job"])
    state = session.get(Features, (run.arguments["import_id"], edition.name))
    return bool(
        leader and leader.state in UNFINISHED and state and state.revision == edition.revision
    )


def _recruit(
    session: Session, project: Project, run: Run, upload: Import, edition: Edition, most: int
) -> None:
    """Ask idle workers to assist, but not again once one has failed at it."""
    if not (count := min(most, jobs.spare_workers(session, run.queue))):
        return
    failed = select(Job.id).filter_by(
        project_id=project.id, kind=Kind.ASSIST, state=JobState.FAILED
    )
    if session.scalar(failed.where(Job.id > run.job_id).limit(1)):
        return
    given = {"job": run.job_id, "import_id": upload.id, "source": edition}
    for _ in range(count):
        jobs.submit(session, project, Kind.ASSIST, "Help to encode", jobs.Queue(run.queue), **given)
