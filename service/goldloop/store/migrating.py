"""Bringing a database's schema up to date."""

from collections.abc import Callable
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, text

from goldloop.errors import Refusal
from goldloop.store import triggers
from goldloop.store.database import make_engine

MIGRATION_LOCK = 0x601D1009


class Newer(Refusal):
    """A schema that only a later version knows."""


def alembic_config(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    folder = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def schemas() -> list[str]:
    """Oldest first."""
    newest_first = ScriptDirectory.from_config(alembic_config()).walk_revisions()
    return [each.revision for each in newest_first][::-1]


def schema_of(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


def migrate(url: str, to: str | None = None, first: Callable[[str], None] | None = None) -> None:
    """Several processes may call this at once. One migrates, whole or not at all.

    If the database has an earlier schema, that one calls `first` with it, before any change.
    """
    engine, known = make_engine(url, migrating=True), schemas()
    to = to or known[-1]
    # The usual start takes no lock, and so works on a busy database or a full disk.
    with engine.connect() as connection:
        if schema_of(connection) == to:
            return
    with engine.execution_options(writes=True).begin() as connection:
        if engine.dialect.name == "postgresql":
            connection.execute(text(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})"))
        if (found := schema_of(connection)) == to:
            return
        if found and found not in known:
            raise Newer(
                f"The database {engine.url} was written by a newer Goldloop. Upgrade this one."
            )
        if found and first:
            first(found)
        triggers.drop(connection)
        command.upgrade(alembic_config(connection), to)
        if to == known[-1]:
            triggers.create(connection)
