"""What each process does as it starts: migrate the database, after a backup of it."""

import logging
import sqlite3
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy.exc import DBAPIError

from goldloop.errors import Refusal
from goldloop.settings import Settings
from goldloop.store import copies
from goldloop.store.database import make_engine
from goldloop.store.migrating import migrate

FOLDER = "backups"

log = logging.getLogger(__name__)


def upgrade(settings: Settings) -> None:
    while True:
        try:
            return migrate(settings.database_url, first=partial(_back_up, settings))
        except (DBAPIError, sqlite3.Error) as error:
            cause = getattr(error, "orig", error)
            if not getattr(cause, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                address = make_engine(settings.database_url).url
                raise Refusal(f"Cannot open the database {address}: {cause}") from error
            log.warning("Waiting for another process, which may be migrating the database.")


def backups_left(settings: Settings) -> str:
    """A sentence, if this machine has any. Nobody asked for them, so they are easily forgotten."""
    left = any((settings.home / FOLDER).glob("schema-*.zip"))
    return f"Backups from before upgrades remain in GOLDLOOP_HOME/{FOLDER}." if left else ""


def _back_up(settings: Settings, schema: str) -> None:
    """The rows alone, in their own schema, as the version that wrote them would restore them."""
    path = settings.home / FOLDER / f"schema-{schema}-{time.strftime('%Y%m%d-%H%M%S')}.zip"
    engine = make_engine(settings.database_url, migrating=True)
    if engine.dialect.name == "postgresql":
        engine = engine.execution_options(isolation_level="REPEATABLE READ")
    try:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as scratch, engine.connect() as source:
            with copies.opened(database := Path(scratch, copies.DATABASE), schema) as target:
                copies.copy_tables(source, target, copies.tables_in(target))
            with copies.packed(database, path):
                pass
    except (OSError, DBAPIError) as error:
        raise Refusal(
            f"The database was not migrated, because its backup could not be written to "
            f"{path.parent}: {getattr(error, 'orig', error)}"
        ) from error
    log.warning(
        "Migrating the database, whose backup is %s. To go back, stop everything, set the "
        "database aside, and run the earlier version's `goldloop restore` on that file.",
        str(path),
    )
