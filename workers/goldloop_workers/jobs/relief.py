"""A worker that one job holds for long starts a stand-in, for what other projects' rounds need.

Training, the checks and preparing a pool cannot stop half-way. The stand-in is a process, not a
thread, because torch's seeds and the tokenizers belong to the whole process.
"""

import logging
import subprocess
import time
from typing import NoReturn

from goldloop import jobs
from goldloop.jobs import Kind, Queue
from goldloop.operating import processes
from goldloop.store import Store
from goldloop.store.states import JobState
from goldloop.store.tables import Job
from goldloop_workers.jobs.worker import Worker

# Rounds, and whatever brings them items, embeddings or labels.
URGENT = {
    *(Kind.ROUND, Kind.IMPORT, Kind.ENCODE, Kind.JUDGE, Kind.RULES),
    *(Kind.PREDICTIONS, Kind.RELABEL, Kind.RECLASS, Kind.BULK),
}
# How long a job waits behind one other. Most end or give way sooner than a stand-in would start.
PATIENCE_SECONDS: dict[str, float] = {Queue.ROUNDS: 5, Queue.HEAVY: 15}
LOOK_SECONDS = 1
POLL_SECONDS = 0.2
IDLE_SECONDS = 600

log = logging.getLogger(__name__)


def held_up(store: Store, job_id: int) -> list[Job] | None:
    """Other projects' urgent jobs that wait behind this one, or None if it is not running."""
    with store.read() as session:
        if (job := session.get(Job, job_id)) is None or job.state != JobState.RUNNING:
            return None
        waiting = jobs.waiting(session, job.queue)
        return [it for it in waiting if it.kind in URGENT and it.project_id != job.project_id]


class Relief:
    """Watches one worker, and has at most one stand-in for it."""

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.stand_in: subprocess.Popen[bytes] | None = None
        self._seen, self._since = worker.run, time.time()

    def keep_watching(self) -> NoReturn:
        while True:
            time.sleep(LOOK_SECONDS)
            try:
                self.look()
            except Exception as error:
                log.warning("Cannot look for jobs that are held up: %s", error)

    def look(self) -> None:
        run, now = self.worker.run, time.time()
        if self.stand_in and self.stand_in.poll() is not None:
            processes.stop(self.stand_in)
            self.stand_in, self._since = None, now
        if run is not self._seen:
            self._seen, self._since = run, now
        long_ago = now - PATIENCE_SECONDS[self.worker.queue]
        if self.stand_in or run is None or self._since > long_ago:
            return
        if any(it.queued_at <= long_ago for it in held_up(run.store, run.job_id) or ()):
            arguments = ["--queue", run.queue, "--supervised", "--beside", str(run.job_id)]
            self.stand_in = processes.start(["worker", *arguments])


class StandIn(Worker):
    """It reads SQL, since a message from RQ may be for a job that it would not take."""

    def __init__(self, store: Store, queue: str, beside: int) -> None:
        super().__init__(store, queue)
        self.beside, self._worked_at = beside, time.time()

    def take(self) -> None:
        waiting = held_up(self.store, self.beside)
        if waiting:
            self.perform(waiting[0].id)
            self._worked_at = time.time()
        elif waiting is None or time.time() - self._worked_at > IDLE_SECONDS:
            self.leave()
        else:
            time.sleep(POLL_SECONDS)

    def _import_first(self) -> None:
        """That import may be the project's own."""
