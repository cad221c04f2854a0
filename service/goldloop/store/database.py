"""Engines and migrations."""

import json
import sqlite3
import time
from functools import partial
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy import Connection, Engine, NullPool, create_engine, event, make_url, text
from sqlalchemy.engine.interfaces import DBAPICursor
from sqlalchemy.exc import ArgumentError, OperationalError

from goldloop.errors import Refusal
from goldloop.store import triggers

SQLITE_BUSY_SECONDS = 30
# The request that triggers a checkpoint waits for it, so they should be rare.
SQLITE_CHECKPOINT_PAGES = 8_000
# For each connection: enough to hold what one chunk of an import changes.
SQLITE_CACHE_KILOBYTES = 16_000
POOL_SIZE = 12
MIGRATION_LOCK = 0x601D1009


def make_engine(url: str, *, migrating: bool = False) -> Engine:
    try:
        address = make_url(url.replace("postgres://", "postgresql://", 1))
    except ArgumentError as error:
        raise Refusal("GOLDLOOP_DATABASE_URL is not a sqlite:// or postgresql:// URL.") from error
    engine = create_engine(
        address,
        json_serializer=partial(json.dumps, ensure_ascii=False, separators=(",", ":")),
        # Errors reach logs and pages, where item text does not belong.
        hide_parameters=True,
        **({"poolclass": NullPool} if migrating else {"pool_size": POOL_SIZE}),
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


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    folder = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def migrate(url: str) -> None:
    """Bring the schema up to date. Several processes may call this at once."""
    engine = make_engine(url, migrating=True)
    try:
        with engine.execution_options(writes=True).begin() as connection:
            if engine.dialect.name == "postgresql":
                connection.execute(text(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})"))
            config = alembic_config(connection)
            head = ScriptDirectory.from_config(config).get_current_head()
            if MigrationContext.configure(connection).get_current_revision() != head:
                triggers.drop(connection)
                command.upgrade(config, "head")
                triggers.create(connection)
    except OperationalError as error:
        raise Refusal(f"Cannot open the database {engine.url}: {error.orig}") from error
    except CommandError as error:
        raise Refusal(
            f"The database {engine.url} was written by a newer Goldloop. Upgrade this one."
        ) from error
