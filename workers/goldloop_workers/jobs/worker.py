"""A worker process: it serves one queue, from RQ or straight from SQL."""

import logging
import os
import secrets
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

import rq
from redis import Redis
from rq.serializers import JSONSerializer
from sqlalchemy import delete

from goldloop import jobs, projects
from goldloop.dashboard import deliveries
from goldloop.labelling import assignments
from goldloop.models import arrivals, finetuning, rounds
from goldloop.operating.processes import settle
from goldloop.search import segments
from goldloop.store import Store, outages, tables
from goldloop.store.dispatch import ENTRY, Bell
from goldloop_workers.jobs import running
from goldloop_workers.jobs.imports import importing
from goldloop_workers.jobs.running import RECONNECT_SECONDS

# RQ asks Redis afresh 15 seconds sooner than this, and so notices one that has vanished.
RQ_WORKER_SECONDS = 25

log = logging.getLogger(__name__)


def _body(kind: str) -> Callable[[running.Run], None]:
    if kind == jobs.Kind.IMPORT:
        return importing.import_file
    from goldloop_workers.jobs.bodies import BODIES

    return BODIES[kind]


class Worker:
    def __init__(self, store: Store, queue: str) -> None:
        self.store, self.queue = store, queue
        self.name = f"{socket.gethostname()}-{queue}-{secrets.token_hex(3)}"
        self.device = "starting"
        self.run: running.Run | None = None
        self.rq_worker: rq.SimpleWorker | None = None
        self._leaving = threading.Lock()
        self._bell = Bell(store.settings.home, queue)
        self._last_beat: float | None = None
        self._trusting_until = 0.0

    def serve(self) -> NoReturn:
        # A beat holds SQLite's lock, and after each statement waits this long for the job's thread.
        sys.setswitchinterval(0.0005)
        threading.Thread(target=self._keep_beating, daemon=True).start()
        if self.queue == jobs.Queue.ROUNDS:
            threading.Thread(target=self._keep_notifying, daemon=True).start()
        with suppress(Exception):
            self._import_first()
        # Loading torch takes seconds, in which the worker should already be seen to exist.
        from goldloop_workers.jobs import bodies  # noqa: F401
        from goldloop_workers.jobs.removal import pruning
        from goldloop_workers.learning.device import best_device

        settle()
        offloads = self.store.settings.modal_app and self.queue == jobs.Queue.HEAVY
        self.device = finetuning.MODAL if offloads else best_device().type
        threading.Thread(target=pruning.keep_tidy, args=[self.store], daemon=True).start()
        while True:
            try:
                self.take()
            except Exception as error:
                log.warning("Cannot take jobs, and will try again: %s", error)
                time.sleep(RECONNECT_SECONDS)

    def _import_first(self) -> None:
        """A command may have started this worker for an import, which need not wait for torch."""
        with self.store.read() as session:
            waiting = jobs.waiting(session, self.queue)
        if waiting and waiting[0].kind == jobs.Kind.IMPORT:
            self.perform(waiting[0].id)

    def perform(self, job_id: int) -> None:
        self.run = running.claim(self.store, job_id)
        try:
            if self.run:
                running.perform(self.run, _body(self.run.kind))
        finally:
            self.run = None

    def take(self) -> None:
        (self._take_from_redis if self.store.dispatcher else self._take_from_sql)()

    def _take_from_sql(self) -> None:
        with self.store.read() as session:
            waiting = jobs.waiting(session, self.queue)
        if waiting:
            self.perform(waiting[0].id)
        else:
            # The bell does not reach a worker with another home, nor ring for a retry.
            self._bell.wait(jobs.HEARTBEAT_SECONDS)

    def _take_from_redis(self) -> None:
        perform = self.perform

        class Message(rq.job.Job):
            """RQ would import and call whatever a message names. This runs only a job by id."""

            def _execute(self) -> None:
                if self.func_name == ENTRY:
                    perform(int(self.args[0]))

            success_callback = failure_callback = stopped_callback = None

            def send_webhooks(self, *_: Any, **__: Any) -> None:
                pass

        # A forked job would hang once torch has run, and would lose the warm models.
        class RqWorker(rq.SimpleWorker):
            max_connection_wait_time = RECONNECT_SECONDS

            def _install_signal_handlers(self) -> None:
                """Stopping hands the job back at once, where RQ would wait for it to end."""

        with Redis.from_url(self.store.settings.redis_url or "") as redis:
            self.rq_worker = RqWorker(
                [self.queue],
                connection=redis,
                serializer=JSONSerializer,
                job_class=Message,
                worker_ttl=RQ_WORKER_SECONDS,
            )
            self.rq_worker.work(logging_level="WARNING")
        # RQ returns when it has lost Redis.
        time.sleep(RECONNECT_SECONDS)

    def _keep_beating(self) -> None:
        while True:
            try:
                with self._leaving:
                    self.beat()
            except Exception as error:
                log.warning("Missed a heartbeat: %s", error)
            time.sleep(jobs.HEARTBEAT_SECONDS)

    def _keep_notifying(self) -> None:
        while True:
            try:
                arrivals.keep_up(self.store)
                deliveries.queue_news(self.store)
                deliveries.send_due(self.store)
            except Exception as error:  # Nothing else would notice that this thread had ended.
                # The heartbeat already reports an outage.
                if not outages.behind(error):
                    log.exception("Cannot import streams or send webhooks, and will try again")
            time.sleep(jobs.HEARTBEAT_SECONDS)

    def beat(self) -> None:
        dispatcher = self.store.dispatcher
        now, fault = time.time(), dispatcher.fault() if dispatcher else None
        with self.store.write(synced=False) as session:
            row = tables.Worker(name=self.name, queue=self.queue, device=self.device)
            row.heartbeat_at, row.fault = now, fault
            session.merge(row)
            if (run := self.run) and (job := jobs.held(session, run.job_id, run.attempt)):
                job.heartbeat_at = now
            if self._may_judge(now):
                jobs.recover(session)
        with self.store.read() as session:
            waiting = jobs.waiting(session, self.queue)
            overdue = assignments.overdue_projects(session)
        self._last_beat = now
        # After the last tab has closed, no request comes to take its leases back.
        for project_id in overdue:
            with self.store.write(synced=False) as session:
                assignments.expire(session, project := projects.lock(session, project_id))
                rounds.keep_up(session, project)
        if self.queue == jobs.Queue.HEAVY:
            segments.keep_up(self.store)
        if self.run and self.rq_worker:
            self.rq_worker.heartbeat()
        # Jobs wait in SQL while Redis has none: their messages were lost.
        if dispatcher and not fault and waiting and dispatcher.queue(self.queue).is_empty():
            for each in waiting:
                dispatcher.send(self.queue, each.id)

    def _may_judge(self, began: float) -> bool:
        """What silenced this worker, an outage or a machine asleep, may have silenced the rest."""
        if time.time() - (self._last_beat or began) > jobs.SILENT_SECONDS / 2:
            self._trusting_until = time.time() + 1.5 * jobs.HEARTBEAT_SECONDS
        return time.time() > self._trusting_until

    def leave(self) -> NoReturn:
        """Hand the running job back, so that it resumes at once elsewhere, and end the process."""
        try:
            self._leaving.acquire()
            with self.store.write(synced=False) as session:
                if (run := self.run) and (job := jobs.held(session, run.job_id, run.attempt)):
                    jobs.requeue(session, job)
                session.execute(delete(tables.Worker).where(tables.Worker.name == self.name))
            if self.rq_worker:
                self.rq_worker.register_death()  # type: ignore[no-untyped-call]
        finally:
            os._exit(0)
