"""Engines for SQLite and PostgreSQL."""

import json
import select
import sqlite3
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from sqlalchemy import Connection, Engine, NullPool, create_engine, event, make_url
from sqlalchemy.engine.interfaces import DBAPICursor
from sqlalchemy.exc import ArgumentError, DisconnectionError

from goldloop.errors import Refusal

SQLITE_BUSY_SECONDS = 30
# The request that triggers a checkpoint waits for it, so they should be rare.
SQLITE_CHECKPOINT_PAGES = 8_000
# For each connection: enough to hold what one chunk of an import changes.
SQLITE_CACHE_KILOBYTES = 16_000
# The connection that was used last has the warmest caches.
POOL = {"pool_size": 12, "pool_use_lifo": True}
# For libpq, unless the URL says otherwise. By itself it waits minutes for a machine that is gone.
TIMEOUTS = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
}


def make_engine(url: str, pool: Mapping[str, Any] = POOL, *, migrating: bool = False) -> Engine:
    try:
        address = make_url(url.replace("postgres://", "postgresql://", 1))
    except ArgumentError as error:
        raise Refusal("GOLDLOOP_DATABASE_URL is not a sqlite:// or postgresql:// URL.") from error
    engine = create_engine(
        address,
        json_serializer=partial(json.dumps, ensure_ascii=False, separators=(",", ":")),
        # Errors reach logs and pages, where item text does not belong.
        hide_parameters=True,
        **({"poolclass": NullPool} if migrating else pool),
    )
    if engine.dialect.name == "sqlite":
        # A batch migration drops and recreates tables, which foreign keys would turn into deletes.
        _configure_sqlite(engine, foreign_keys=not migrating)
    else:
        _configure_postgresql(engine)
    return engine


def _configure_sqlite(engine: Engine, *, foreign_keys: bool) -> None:
    @event.listens_for(engine, "connect")
    def connect(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None
        connection.execute(f"PRAGMA busy_timeout = {SQLITE_BUSY_SECONDS * 1000}")
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute(f"PRAGMA wal_autocheckpoint = {SQLITE_CHECKPOINT_PAGES}")
        connection.execute(f"PRAGMA cache_size = -{SQLITE_CACHE_KILOBYTES}")
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute(f"PRAGMA foreign_keys = {int(foreign_keys)}")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        options, cursor = connection.get_execution_options(), connection.connection.cursor()
        if options.get("writes"):
            cursor.execute(
                f"PRAGMA synchronous = {'NORMAL' if options.get('unsynced') else 'FULL'}"
            )
            # A transaction that starts by reading cannot wait for the write lock later.
            _take_write_lock(cursor)
        else:
            cursor.execute("BEGIN")


def _take_write_lock(cursor: DBAPICursor) -> None:
    """SQLite would wait ever longer between tries, and miss the gaps between a job's chunks."""
    deadline = time.monotonic() + SQLITE_BUSY_SECONDS
    cursor.execute("PRAGMA busy_timeout = 1")
    try:
        while True:
            try:
                cursor.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                busy = error.sqlite_errorname.startswith("SQLITE_BUSY")
                if not busy or time.monotonic() > deadline:
                    raise
    finally:
        cursor.execute(f"PRAGMA busy_timeout = {SQLITE_BUSY_SECONDS * 1000}")


def _configure_postgresql(engine: Engine) -> None:
    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        if connection.get_execution_options().get("unsynced"):
            connection.exec_driver_sql("SET LOCAL synchronous_commit = off")

    @event.listens_for(engine, "do_connect")
    def connect(_: object, __: object, ___: object, parameters: dict[str, Any]) -> None:
        parameters.update(TIMEOUTS | parameters)

    @event.listens_for(engine, "checkout")
    def checkout(connection: Any, *_: object) -> None:
        # All that an idle connection is ever sent is its end, so no round trip is needed.
        (poll := select.poll()).register(connection.fileno(), select.POLLIN)
        if poll.poll(0):
            raise DisconnectionError
