"""The API inside this process, so that commands on the server's machine need no running server."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import httpx
from flask import Flask

from goldloop import accounts
from goldloop.app import create_app
from goldloop.client import Client
from goldloop.store import Store
from goldloop.values import DAY

# For a token that a killed process could not revoke.
LONGEST_SECONDS = 3 * 365 * DAY


def in_process(app: Flask, token: str) -> Client:
    def call(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        # WSGI wants the path's bytes as Latin-1, and httpx gives it decoded.
        environ["PATH_INFO"] = environ["PATH_INFO"].encode().decode("latin-1")
        return app(environ, start_response)

    return Client("http://localhost", token, httpx.WSGITransport(call), retries=0)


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
def client(store: Store, name: str | None = None) -> Iterator[Client]:
    with token_for(store, name) as token, in_process(create_app(store), token) as api:
        yield api
