"""Faults that pass: a database or store that is away, and a disk that is full."""

import errno

from goldloop.errors import DiskFull, Unavailable
from goldloop.store.files import StoreUnavailable
from goldloop.words import phrase

_DATABASE_FULL = DiskFull, phrase("The database's disk is full. Work goes on once there is room.")
_AWAY = Unavailable, phrase("The database cannot be reached. Work goes on once it is back.")
_BUSY = Unavailable, phrase("The database is too busy. Try again in a moment.")
_UNWRITTEN = (
    Unavailable,
    phrase("The database's file cannot be read or written. Its disk may be full."),
)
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
            return DiskFull(phrase("The server's disk is full. Work goes on once there is room."))
        code = getattr(error, "sqlite_errorname", None) or getattr(error, "sqlstate", None)
        code = code or f"{type(error).__module__}.{type(error).__name__}"
        for starts, (kind, message) in _OUTAGES.items():
            if code.startswith(starts):
                return kind(message)
        error = error.__cause__
    return None
