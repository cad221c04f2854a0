"""Rows and files copied out of a store. The rows go to SQLite, so migrations keep them readable."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from sqlalchemy import JSON, Connection, Integer, MetaData, Select, Table, func, insert, select

from goldloop.store import triggers
from goldloop.store.database import make_engine
from goldloop.store.files import Files
from goldloop.store.migrating import migrate
from goldloop.store.tables.base import Json, WideInteger

CHUNK = 5_000
DATABASE = "server.db"
# Their files are replaced as work goes on, so a copy leaves them out, and jobs make them again.
DERIVED_TABLES = ("segments", "stale_items", "atlases")
DERIVED_FOLDERS = ("search", "atlas")


@contextmanager
def opened(database: Path, schema: str | None = None) -> Iterator[Connection]:
    """A copy's database, brought to today's schema or the given one."""
    migrate(url := f"sqlite:///{database}", schema)
    with make_engine(url, migrating=True).begin() as connection:
        triggers.drop(connection)
        yield connection


@contextmanager
def packed(database: Path, path: Path) -> Iterator[ZipFile]:
    """A backup that only its owner reads. It gets its name once all of it is on the disk."""
    (draft := database.with_name("backup")).touch(0o600)
    with draft.open("r+b") as file:
        with ZipFile(file, "w") as archive:
            archive.write(database, DATABASE, ZIP_DEFLATED, 1)
            yield archive
        file.flush()
        os.fsync(file)
    draft.replace(path)


def tables_in(copy: Connection) -> list[Table]:
    """As they are there, whatever its schema, each after those that it names."""
    (found := MetaData()).reflect(copy, only=lambda name, _: name != "alembic_version")
    for column in (each for table in found.tables.values() for each in table.columns):
        if isinstance(column.type, JSON):
            column.type = Json
        elif isinstance(column.type, Integer):
            column.type = WideInteger
    return found.sorted_tables


def copy_tables(source: Connection, target: Connection, tables: Iterable[Table]) -> int:
    """Into empty tables. Returns the number of rows."""
    count = 0
    for table in tables:
        count += sum(map(len, copy_rows(source, select(table), table, target)))
        if target.dialect.name == "postgresql" and (ids := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, ids.name)
            target.execute(select(func.setval(sequence, func.max(ids))))
    return count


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
