"""Bringing a database's schema up to date."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy import Connection, text
from sqlalchemy.exc import OperationalError

from goldloop.errors import Refusal
from goldloop.store import triggers
from goldloop.store.database import make_engine

MIGRATION_LOCK = 0x601D1009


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
