"""Rows and files copied out of a store. The rows go to SQLite, so migrations keep them readable."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from sqlalchemy import Connection, Select, Table, insert

from goldloop.store import triggers
from goldloop.store.database import make_engine
from goldloop.store.files import Files
from goldloop.store.migrating import migrate

CHUNK = 5_000
# Their files are replaced as work goes on, so a copy leaves them out, and jobs make them again.
DERIVED_TABLES = ("segments", "stale_items", "atlases")
DERIVED_FOLDERS = ("search", "atlas")


@contextmanager
def opened(database: Path) -> Iterator[Connection]:
    """A copy's database, brought to today's schema."""
    migrate(url := f"sqlite:///{database}")
    with make_engine(url, migrating=True).begin() as connection:
        triggers.drop(connection)
        yield connection


def copy_rows(
    source: Connection, wanted: Select[*tuple[Any, ...]], table: Table, target: Connection
) -> Iterator[list[dict[str, Any]]]:
    """Yields each chunk once it is copied."""
    for chunk in source.execute(wanted.execution_options(yield_per=CHUNK)).mappings().partitions():
        target.execute(insert(table), rows := [dict(row) for row in chunk])
        yield rows


def copy_file(files: Files, path: str, archive: ZipFile, name: str) -> None:
    # It may be a job's draft, which has since got its final name.
    with (
        suppress(FileNotFoundError),
        files.open(path) as source,
        archive.open(name, "w", force_zip64=True) as target,
    ):
        shutil.copyfileobj(source, target)
