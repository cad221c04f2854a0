"""Faults that pass: a database or store that is away, and a disk that is full."""

import errno
import select
from typing import Any

from sqlalchemy import Engine, event
from sqlalchemy.exc import DisconnectionError

from goldloop.errors import DiskFull, Unavailable
from goldloop.store.files import StoreUnavailable

# For libpq, unless the URL says otherwise. By itself it waits minutes for a machine that is gone.
TIMEOUTS = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
}
_FULL = DiskFull, "The server's disk is full. Work goes on once there is room."
_DATABASE_FULL = DiskFull, "The database's disk is full. Work goes on once there is room."
_AWAY = Unavailable, "The database cannot be reached. Work goes on once it is back."
_BUSY = Unavailable, "The database is too busy. Try again in a moment."
_UNWRITTEN = Unavailable, "The database's file cannot be read or written. Its disk may be full."
# By how SQLite's name for an error, PostgreSQL's code for it, or the name of its class starts.
_OUTAGES = {
    ("SQLITE_FULL", "53100"): _DATABASE_FULL,
    ("SQLITE_IOERR", "SQLITE_CANTOPEN", "58030"): _UNWRITTEN,
    ("SQLITE_BUSY", "40001", "40P01", "53300", "sqlalchemy.exc.TimeoutError"): _BUSY,
    ("08", "57P", "psycopg.OperationalError", "psycopg.errors.ConnectionTimeout"): _AWAY,
}


def behind(error: BaseException | None) -> Unavailable | None:
    """The outage that caused an error, if one did."""
    while error is not None:
        if isinstance(error, StoreUnavailable):
            return error
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return _FULL[0](_FULL[1])
        code = getattr(error, "sqlite_errorname", None) or getattr(error, "sqlstate", None)
        code = code or f"{type(error).__module__}.{type(error).__name__}"
        for starts, (kind, message) in _OUTAGES.items():
            if code.startswith(starts):
                return kind(message)
        error = error.__cause__
    return None


def withstand(engine: Engine) -> None:
    """Have a pool give up soon on a PostgreSQL that is gone, and drop what a restart has closed."""
    if engine.dialect.name != "postgresql":
        return

    @event.listens_for(engine, "do_connect")
    def connect(_: object, __: object, ___: object, parameters: dict[str, Any]) -> None:
        parameters.update(TIMEOUTS | parameters)

    @event.listens_for(engine, "checkout")
    def checkout(connection: Any, *_: object) -> None:
        # All that an idle connection is ever sent is its end, so no round trip is needed.
        (poll := select.poll()).register(connection.fileno(), select.POLLIN)
        if poll.poll(0):
            raise DisconnectionError
