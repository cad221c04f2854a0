"""One attempt at a job: how its body writes, reports and ends."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy.orm import Session

from goldloop import jobs, projects
from goldloop.errors import Refusal
from goldloop.store import Store
from goldloop.store.tables import Job, Project

log = logging.getLogger(__name__)


class Superseded(Exception):
    """The job was cancelled, or given to another worker."""


@dataclass(frozen=True)
class Run:
    store: Store
    job_id: int
    attempt: int
    project_id: int
    kind: str
    queue: str
    arguments: dict[str, Any]

    @contextmanager
    def read(self) -> Iterator[tuple[Session, Project]]:
        with self.store.read() as session:
            yield session, session.get_one(Project, self.project_id)

    @contextmanager
    def write(self) -> Iterator[tuple[Session, Project, Job]]:
        """A transaction that happens only while this attempt still owns the job."""
        with self.store.write(synced=False) as session:
            project = projects.lock(session, self.project_id)
            if (job := jobs.held(session, self.job_id, self.attempt)) is None:
                raise Superseded
            yield session, project, job

    def report(self, progress: float) -> None:
        """Also the point at which a cancelled job stops."""
        with self.write() as (_, _, job):
            job.progress = progress

    def give_way(self) -> None:
        """Go to the back of the queue if other jobs wait. For bodies that resume their work."""
        with self.store.read() as session:
            others = jobs.waiting(session, self.queue)
        if others:
            with self.write() as (session, _, job):
                jobs.requeue(session, job)
            raise Superseded


def finish(session: Session, job: Job, summary: str, **result: Any) -> None:
    job.result = {"summary": summary, **result}
    jobs.finish(session, job)


def claim(store: Store, job_id: int) -> Run | None:
    with store.write(synced=False) as session:
        if (job := session.get(Job, job_id)) is None:
            return None
        projects.lock(session, job.project_id)
        session.expire(job)
        if jobs.claim(session, job_id) is None:
            return None
    return Run(store, job.id, job.attempt, job.project_id, job.kind, job.queue, job.arguments)


def perform(run: Run, body: Callable[[Run], None]) -> None:
    """Run a body, which ends its job itself. If it raises, the job keeps the cause."""
    try:
        body(run)
    except Superseded:
        pass
    except Exception as error:
        cause = str(error)
        if not isinstance(error, Refusal):
            log.exception("Job %d (%s) failed", run.job_id, run.kind)
            cause = f"{type(error).__name__}: {cause[:500]}"
        cause = cause.replace("\0", "").encode(errors="replace").decode()
        with suppress(Superseded), run.write() as (session, _, job):
            jobs.finish(session, job, error=cause)
