"""Jobs: rows that say what a worker should do, how far it has come, and why it failed."""

import time
from collections.abc import Collection
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import Select, bindparam, exists, func, select
from sqlalchemy.orm import Session, aliased

from goldloop.errors import Conflict
from goldloop.store import announce
from goldloop.store.states import UNFINISHED, JobState
from goldloop.store.tables import Job, Project, Worker
from goldloop.values import View

HEARTBEAT_SECONDS = 5
# A worker that has been silent this long is taken for dead, and its job is given to another.
SILENT_SECONDS = 18
MAX_CRASHES = 3
# A job that meets an outage is tried again after each of these, and then fails.
RETRY_SECONDS = (1, 2, 4, 8, *[15] * 40)
CANCELLED = "Cancelled."


class Kind(StrEnum):
    IMPORT = "import"
    ENCODE = "encode"
    ASSIST = "assist"
    ROUND = "round"
    RESCORE = "rescore"
    RETRACE = "retrace"
    FINETUNE = "finetune"
    JUDGE = "judge"
    RULES = "rules"
    PREDICTIONS = "predictions"
    RELABEL = "relabel"
    CERTIFY = "certify"
    INDEX = "index"
    BULK = "bulk"
    MAP = "map"
    RECLASS = "reclass"
    CHECK = "check"
    GRADE = "grade"
    LEARNABILITY = "learnability"
    COMPARE = "compare"
    GENERATE = "generate"
    RELEASE = "release"
    PACK = "pack"
    UNPACK = "unpack"
    MODEL = "model"
    ERASE = "erase"
    DELETE = "delete"
    PRUNE = "prune"


class Queue(StrEnum):
    ROUNDS = "rounds"
    HEAVY = "heavy"


class JobView(View):
    id: int
    kind: str
    state: JobState
    progress: float
    message: str
    error: str | None
    result: dict[str, Any] | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class WorkerView(View):
    name: str
    queue: str
    device: str
    fault: str | None
    heartbeat_at: datetime


def submit(
    session: Session,
    project: Project,
    kind: Kind,
    message: str,
    queue: Queue = Queue.HEAVY,
    /,
    **arguments: Any,
) -> Job:
    if project.deleted_at:
        # A request or a worker had not heard yet. What it has just added is cleared away too.
        kind, queue, message, arguments = Kind.DELETE, Queue.HEAVY, "Finish a deletion", {}
    job = Job(
        project_id=project.id,
        kind=kind,
        queue=queue,
        message=message,
        arguments=arguments,
        state=JobState.QUEUED,
    )
    session.add(job)
    session.flush()
    announce(session, job)
    return job


def ensure(session: Session, project: Project, kind: Kind, message: str) -> Job:
    """Queue a heavy job that finds its own work, unless one is already waiting to start."""
    last = latest(session, project, kind)
    if last and last.state == JobState.QUEUED:
        return last
    return submit(session, project, kind, message)


_LATEST = (
    select(Job)
    .where(Job.project_id == bindparam("project"), Job.kind == bindparam("kind"))
    .order_by(Job.id.desc())
    .limit(1)
)


def latest(session: Session, project: Project, kind: Kind) -> Job | None:
    return session.scalar(_LATEST, {"project": project.id, "kind": kind})


def under_way(session: Session, project: Project, kind: Kind) -> Job | None:
    """The latest of its kind, if it is queued or running."""
    last = latest(session, project, kind)
    return last if last and last.state in UNFINISHED else None


def _claimable() -> Select[Job]:
    """Queued jobs whose turn it is: a project runs jobs of one kind singly and in order.

    Fine-tuning also waits for the encoding that was asked for before it. Assistants run at once.
    An erasure runs alone, so that no job writes what it read before.
    """
    other = aliased(Job)
    unfinished = other.state.in_(UNFINISHED), other.project_id == Job.project_id
    earlier = exists().where(
        *unfinished,
        (other.kind == Job.kind)
        | ((Job.kind == Kind.FINETUNE) & (other.kind == Kind.ENCODE))
        | (other.kind == Kind.ERASE)
        | (Job.kind == Kind.ERASE),
        (other.id < Job.id) | ((Job.kind == Kind.ERASE) & (other.state == JobState.RUNNING)),
        Job.kind != Kind.ASSIST,
    )
    due = Job.retry_at.is_(None) | (Job.retry_at <= bindparam("now", callable_=time.time))
    # Judging that was put off would hold up an erasure, and with that the project's rounds.
    erasing = exists().where(*unfinished, other.kind == Kind.ERASE)
    due |= (Job.kind == Kind.JUDGE) & Job.setback.is_(None) & erasing
    return select(Job).where(Job.state == JobState.QUEUED, due, ~earlier).order_by(Job.queued_at)


CLAIMABLE = _claimable()
_WAITING = CLAIMABLE.where(Job.queue == bindparam("queue"))


def waiting(session: Session, queue: str) -> list[Job]:
    return list(session.scalars(_WAITING, {"queue": queue}))


def spare_workers(session: Session, queue: str) -> int:
    """How many would be left with nothing to do, once every waiting job had been taken."""
    able = sum(each.queue == queue and not each.fault for each in live_workers(session))
    running = select(func.count()).where(Job.state == JobState.RUNNING, Job.queue == queue)
    return max(able - session.scalars(running).one() - len(waiting(session, queue)), 0)


def claim(session: Session, job_id: int) -> Job | None:
    job = session.scalar(CLAIMABLE.where(Job.id == job_id).with_for_update(of=Job))
    if job:
        job.state = JobState.RUNNING
        job.attempt += 1
        job.setback = job.retry_at = None
        job.heartbeat_at = time.time()
        job.started_at = job.started_at or job.heartbeat_at
    return job


def held(session: Session, job_id: int, attempt: int) -> Job | None:
    """Lock a running job, unless it has been cancelled or given to another worker."""
    mine = select(Job).where(
        Job.id == job_id, Job.attempt == attempt, Job.state == JobState.RUNNING
    )
    return session.scalar(mine.with_for_update(key_share=True))


def requeue(session: Session, job: Job) -> None:
    job.state, job.queued_at = JobState.QUEUED, time.time()
    announce(session, job)


def retry(session: Session, job: Job, cause: str) -> None:
    """After a fault that may pass."""
    if job.setbacks >= len(RETRY_SECONDS):
        finish(session, job, error=f"It was tried {job.setbacks + 1} times. {cause}")
        return
    job.state, job.setback = JobState.QUEUED, cause
    job.retry_at = time.time() + RETRY_SECONDS[job.setbacks]
    job.setbacks += 1


def setback(session: Session, project: Project) -> str | None:
    """Why a job of the project waits to be tried again, if one does."""
    queued = select(Job.setback).where(Job.state == JobState.QUEUED, Job.project_id == project.id)
    return session.scalar(queued.where(Job.setback.is_not(None)).limit(1))


def finish(session: Session, job: Job, *, error: str | None = None) -> None:
    job.state = JobState.FAILED if error else JobState.DONE
    job.error, job.finished_at = error, time.time()
    job.progress = job.progress if error else 1.0
    freed = [job.kind, Kind.FINETUNE] if job.kind == Kind.ENCODE else [job.kind]
    freed = list(Kind) if job.kind == Kind.ERASE else [*freed, Kind.ERASE]
    following = CLAIMABLE.where(Job.project_id == job.project_id, Job.kind.in_(freed))
    for each in session.scalars(following):
        announce(session, each)


def cancel(session: Session, job_id: int) -> Job:
    job = session.get_one(Job, job_id, with_for_update=True)
    if job.state not in UNFINISHED:
        raise Conflict(f"Job {job.id} has already ended.")
    if job.kind == Kind.DELETE or (job.kind == Kind.ERASE and job.attempt):
        raise Conflict("What is deleted or erased cannot be brought back, so this job goes on.")
    if job.kind == Kind.UNPACK and job.attempt:
        raise Conflict("Unpacking cannot be stopped half-way.")
    finish(session, job, error=CANCELLED)
    return job


def resume(session: Session, job_id: int) -> Job:
    """Any other kind can be started anew, but what these are about can no longer be named."""
    job = session.get_one(Job, job_id, with_for_update=True)
    if job.kind not in (Kind.DELETE, Kind.ERASE) or job.error in (None, CANCELLED):
        raise Conflict("Only a deletion or an erasure that has failed can be resumed.")
    job.error, job.finished_at, job.crashes, job.setbacks = None, None, 0, 0
    requeue(session, job)
    return job


def recover(session: Session) -> None:
    """Give the jobs of dead workers to the living, but not for ever."""
    silent = select(Job).where(
        Job.state == JobState.RUNNING, Job.heartbeat_at < time.time() - SILENT_SECONDS
    )
    for job in session.scalars(silent.with_for_update(skip_locked=True)).all():
        job.crashes += 1
        if job.crashes < MAX_CRASHES:
            requeue(session, job)
        else:
            cause = f"Its worker died {MAX_CRASHES} times. It may be running out of memory."
            finish(session, job, error=cause)


def recent(
    session: Session, project: Project, limit: int = 100, kinds: Collection[Kind] = tuple(Kind)
) -> list[JobView]:
    """Newest first. Routine jobs that are done are left out: they would hide the rest.

    So are assistants, unless they fail: the job that they assist shows their progress.
    """
    routine = Job.kind.in_([Kind.JUDGE, Kind.INDEX, Kind.PRUNE]) & (Job.state == JobState.DONE)
    routine |= (Job.kind == Kind.ASSIST) & (Job.state != JobState.FAILED)
    mine = select(Job).where(Job.project_id == project.id, Job.kind.in_(kinds), ~routine)
    mine = mine.order_by(Job.id.desc()).limit(limit)
    return [JobView.model_validate(job) for job in session.scalars(mine)]


def live_workers(session: Session) -> list[WorkerView]:
    alive = select(Worker).where(Worker.heartbeat_at > time.time() - SILENT_SECONDS)
    return [
        WorkerView.model_validate(each) for each in session.scalars(alive.order_by(Worker.name))
    ]


def unserved_queues(session: Session) -> list[Queue]:
    served = {worker.queue for worker in live_workers(session) if not worker.fault}
    return [queue for queue in Queue if queue not in served]
