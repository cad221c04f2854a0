"""One attempt at a job: how its body writes, reports and ends."""

import logging
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from goldloop import jobs, projects
from goldloop.errors import Refusal
from goldloop.models import rounds
from goldloop.operating import deletion
from goldloop.operating.logs import facts
from goldloop.store import Store, outages
from goldloop.store.tables import Job, Project

RECONNECT_SECONDS = 2
# The rows in a chunk, and the gap after it as a multiple of the time it took.
ALONE, BESIDE_PEOPLE = (2_000, 0.1), (100, 3.0)
LONGEST_GAP_SECONDS = 0.15


log = logging.getLogger(__name__)


class Superseded(Exception):
    """The job was cancelled, or given to another worker."""


def _step(store: Store) -> AbstractContextManager[Session]:
    """PostgreSQL can crash while a worker lives on, which would not know that a step was undone."""
    return store.write(synced=store.engine.dialect.name != "sqlite")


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
        with _step(self.store) as session:
            project = projects.lock(session, self.project_id)
            yield session, project, self._held(session)

    @contextmanager
    def write_aside(self) -> Iterator[tuple[Session, Job]]:
        """The same without the project's lock, for rows that annotators' requests do not read."""
        with _step(self.store) as session:
            yield session, self._held(session)

    def _held(self, session: Session) -> Job:
        if (job := jobs.held(session, self.job_id, self.attempt)) is None:
            raise Superseded
        return job

    def file_stem(self) -> str:
        """For this attempt's files. A project that has moved may have some under the same id."""
        return f"{self.job_id}-{secrets.token_hex(4)}"

    def chunks[Row](self, rows: Sequence[Row]) -> Iterator[Sequence[Row]]:
        """A transaction's worth at a time. While people label, they have most of the time."""
        with self.read() as (session, project):
            size, gap = BESIDE_PEOPLE if rounds.open_assignments(session, project) else ALONE
        seconds = 0.0
        for start in range(0, len(rows), size):
            time.sleep(min(gap * seconds, LONGEST_GAP_SECONDS))
            started = time.monotonic()
            yield rows[start : start + size]
            seconds = time.monotonic() - started

    def report(self, progress: float) -> None:
        """Also the point at which a cancelled job stops."""
        with self.write_aside() as (_, job):
            job.progress = progress

    def remember(self, **arguments: Any) -> None:
        """For a later attempt, which finds them among its arguments."""
        with self.write() as (_, _, job):
            job.arguments = job.arguments | arguments

    def finish(self, summary: str, **result: Any) -> None:
        """For a job that has nothing else to write as it ends."""
        with self.write() as (session, _, job):
            finish(session, job, summary, **result)

    def others_wait(self) -> bool:
        with self.store.read() as session:
            return any(it.kind != jobs.Kind.ASSIST for it in jobs.waiting(session, self.queue))

    def give_way(self) -> None:
        """Go to the back of the queue if other jobs wait. For bodies that resume their work."""
        if self.others_wait():
            with self.write() as (session, _, job):
                jobs.requeue(session, job)
            raise Superseded


def finish(session: Session, job: Job, summary: str, **result: Any) -> None:
    job.result = {"summary": summary, **result}
    jobs.finish(session, job)


def claim(store: Store, job_id: int) -> Run | None:
    with _step(store) as session:
        if (job := session.get(Job, job_id)) is None:
            return None
        projects.lock(session, job.project_id)
        session.expire(job)
        if jobs.claim(session, job_id) is None:
            return None
    return Run(store, job.id, job.attempt, job.project_id, job.kind, job.queue, job.arguments)


def perform(run: Run, body: Callable[[Run], None]) -> None:
    """Run a body, which ends its job itself. If it raises, the job keeps the cause."""
    about: dict[str, object] = {"job": run.job_id, "kind": run.kind, "project": run.project_id}
    log.info("Job started", extra=facts(**about, attempt=run.attempt))
    started, outcome = time.monotonic(), "done"
    try:
        body(run)
    except Superseded:
        outcome = "handed over"
    except Exception as error:
        outage = outages.behind(error)
        cause, outcome = str(outage or error), "refused"
        if outage:
            outcome = "set back"
            log.warning("Job met an outage: %s", error, extra=facts(**about))
        elif not isinstance(error, Refusal):
            log.exception("Job failed", extra=facts(**about))
            cause, outcome = f"{type(error).__name__}: {cause[:500]}", "failed"
        _give_up(run, cause.replace("\0", "").encode(errors="replace").decode(), again=bool(outage))
    # A job that its project's deletion stopped may have written a file after the rest had gone.
    with suppress(OSError, SQLAlchemyError):
        deletion.remove_files(run.store, run.project_id)
    seconds = round(time.monotonic() - started, 3)
    log.info("Job ended", extra=facts(**about, outcome=outcome, seconds=seconds))


def _give_up(run: Run, cause: str, *, again: bool) -> None:
    """Waits out an outage. A job that was left running would count as one whose worker died."""
    while True:
        try:
            with suppress(Superseded), run.write() as (session, _, job):
                if again:
                    jobs.retry(session, job, cause)
                else:
                    jobs.finish(session, job, error=cause)
            return
        except Exception as error:
            if not outages.behind(error):
                raise
            time.sleep(RECONNECT_SECONDS)
