"""Tells RQ workers that a job row waits. A lost message costs only time: SQL has the job."""

import logging

from redis import Redis, RedisError
from rq import Queue
from rq.serializers import JSONSerializer

from goldloop.errors import Refusal

# The one name that our workers answer to. It is never imported.
ENTRY = "goldloop.job"
CONNECT_SECONDS = 2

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
