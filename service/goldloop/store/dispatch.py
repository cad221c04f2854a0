"""Tells workers that a job row waits. A lost message costs only time: SQL has the job."""

import logging
import os
import select
import stat
import time
from contextlib import suppress
from pathlib import Path

from redis import Redis, RedisError
from rq import Queue
from rq.serializers import JSONSerializer

from goldloop.errors import Refusal

# The one name that our workers answer to. It is never imported.
ENTRY = "goldloop.job"
CONNECT_SECONDS = 2
# How often a worker looks for jobs where the home cannot hold a pipe.
POLL_SECONDS = 0.25

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, url: str) -> None:
        try:
            self.redis = Redis.from_url(
                url, socket_connect_timeout=CONNECT_SECONDS, socket_timeout=CONNECT_SECONDS
            )
        except ValueError as error:
            raise Refusal(f"GOLDLOOP_REDIS_URL: {error}") from error

    def queue(self, name: str) -> Queue:
        return Queue(name, connection=self.redis, serializer=JSONSerializer)

    def fault(self) -> str | None:
        try:
            self.redis.ping()
        except RedisError as error:
            return f"Redis cannot be reached: {error}"
        return None

    def send(self, queue: str, job_id: int) -> None:
        try:
            self.queue(queue).enqueue_call(
                ENTRY, args=(job_id,), timeout=-1, result_ttl=0, failure_ttl=3600
            )
        except RedisError as error:
            log.warning("Job %d will be sent again when Redis is back: %s", job_id, error)


class Bell:
    """With no Redis, a named pipe in the home wakes a queue's idle workers."""

    def __init__(self, home: Path, queue: str) -> None:
        self.path = home / f"bell-{queue}"
        self._pipe: int | None = None

    def _open(self, mode: int) -> int | None:
        with suppress(OSError):
            if stat.S_ISFIFO(self.path.lstat().st_mode):
                return os.open(self.path, mode | os.O_NONBLOCK)
        return None

    def ring(self) -> None:
        if (pipe := self._open(os.O_WRONLY)) is not None:
            with suppress(OSError):
                os.write(pipe, b".")
            os.close(pipe)

    def wait(self, seconds: float) -> None:
        """Returns once for each ring, and at once on its first call, from which on rings count."""
        if self._pipe is None:
            with suppress(OSError):
                os.mkfifo(self.path, 0o600)
            # Open for writing too, it does not signal an end each time that a ringer has gone.
            if (pipe := self._open(os.O_RDWR)) is None:
                time.sleep(POLL_SECONDS)
            self._pipe = pipe
        elif select.select([self._pipe], [], [], seconds)[0]:
            with suppress(BlockingIOError):
                os.read(self._pipe, 1)
