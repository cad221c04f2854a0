"""The API inside this process, so that commands on the server's machine need no running server."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import httpx
from flask import Flask

from goldloop import jobs
from goldloop.client import Client, Json
from goldloop.operating.processes import workers_running
from goldloop.people import accounts
from goldloop.store import Store
from goldloop.store.tables import Job
from goldloop.values import DAY
from goldloop.web.app import create_app

URL = "http://localhost"
# For a token that a killed process could not revoke.
LONGEST_SECONDS = 3 * 365 * DAY


class _Working(Client):
    """Where no worker is there to take a job, one runs for as long as the job is followed."""

    def __init__(self, store: Store, *connection: Any, **options: Any) -> None:
        super().__init__(*connection, **options)
        self.store = store

    def follow(self, job: Json, timeout: float | None = None) -> Json:
        with self.store.read() as session:
            queue = session.get_one(Job, job["id"]).queue
            needed = {queue} & set(jobs.unserved_queues(session))
        with workers_running(needed):
            return super().follow(job, timeout)


def _transport(app: Flask) -> httpx.WSGITransport:
    def call(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        # WSGI wants the path's bytes as Latin-1, and httpx gives it decoded.
        environ["PATH_INFO"] = environ["PATH_INFO"].encode().decode("latin-1")
        return app(environ, start_response)

    return httpx.WSGITransport(call)


def in_process(app: Flask, token: str) -> Client:
    return Client(URL, token, _transport(app), retries=0)


@contextmanager
def token_for(store: Store, name: str | None = None) -> Iterator[str]:
    """A token of the named account, or of the operator, that lasts for the block."""
    with store.write(synced=False) as session:
        user = accounts.get(session, name) if name else accounts.operator(session)
        token = accounts.issue_token(session, user.id, accounts.TokenKind.API, LONGEST_SECONDS)
    try:
        yield token
    finally:
        with store.write(synced=False) as session:
            accounts.revoke(session, token)


@contextmanager
def client(store: Store, name: str | None = None, *, working: bool = False) -> Iterator[Client]:
    """With `working`, it runs the jobs that it follows if nothing else would."""
    kind = partial(_Working, store) if working else Client
    with (
        token_for(store, name) as token,
        kind(URL, token, _transport(create_app(store)), retries=0) as api,
    ):
        yield api
