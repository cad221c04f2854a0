"""The API inside this process, so that commands on the server's machine need no running server."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import httpx

from goldloop import accounts
from goldloop.app import create_app
from goldloop.client import Client
from goldloop.store import Store


@contextmanager
def client(store: Store, name: str | None = None) -> Iterator[Client]:
    """Act as the named account, or as the operator, with a token that lasts for the block."""
    with store.write() as session:
        user = accounts.get(session, name) if name else accounts.operator(session)
        token = accounts.issue_token(session, user.id, accounts.TokenKind.API)
    try:
        transport = httpx.WSGITransport(create_app(store))
        with closing(Client("http://localhost", token, transport)) as api:
            yield api
    finally:
        with store.write() as session:
            accounts.revoke(session, token)
