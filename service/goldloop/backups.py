"""Everything on a server as one file, taken while it runs, and put back on an empty one."""

from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from sqlalchemy import Connection, Table, func, select

from goldloop import jobs
from goldloop.errors import Conflict, Refusal
from goldloop.search import segments
from goldloop.store import Store, copies, triggers
from goldloop.store.tables import Base, Project, User

DATABASE, FILES = "server.db", "files/"


def _tables() -> list[Table]:
    left_out = (*copies.DERIVED_TABLES, "workers")
    return [table for table in Base.metadata.sorted_tables if table.name not in left_out]


def _copy_tables(source: Connection, target: Connection) -> int:
    chunks = (copies.copy_rows(source, select(it), it, target) for it in _tables())
    return sum(len(rows) for each in chunks for rows in each)


def write(store: Store, path: Path) -> int:
    """Returns the number of rows. Files are written before the rows that name them, so go last."""
    with TemporaryDirectory(dir=path.parent) as scratch:
        database, draft = Path(scratch, DATABASE), Path(scratch, "backup")
        with store.snapshot() as session, copies.opened(database) as target:
            count = _copy_tables(session.connection(), target)
        draft.touch(0o600)
        with ZipFile(draft, "w") as archive:
            archive.write(database, DATABASE, ZIP_DEFLATED, 1)
            for name in (*store.files.inside("projects"), *store.files.inside("archives")):
                if set(name.split("/")[2:3]).isdisjoint(copies.DERIVED_FOLDERS):
                    copies.copy_file(store.files, name, archive, FILES + name)
        draft.replace(path)
    return count


def restore(store: Store, path: Path) -> int:
    """The rows come in one transaction, after the files, so a failure can simply be tried again."""
    with store.read() as session:
        if session.scalar(select(User.id).limit(1)) or session.scalar(select(Project.id).limit(1)):
            raise Conflict(
                "This server has accounts or projects already. Restore into a new GOLDLOOP_HOME "
                "or an empty database, before its first start."
            )
    try:
        with (
            ZipFile(path) as archive,
            TemporaryDirectory(dir=store.settings.home) as scratch,
            copies.opened(Path(archive.extract(DATABASE, scratch))) as source,
        ):
            for name in (each for each in archive.namelist() if each.startswith(FILES)):
                with archive.open(name) as file:
                    store.files.put(name.removeprefix(FILES), file)
            return _restore_rows(store, source)
    except (BadZipFile, KeyError) as error:
        raise Refusal(f"{path.name} is not a whole file from `goldloop backup`.") from error


def _restore_rows(store: Store, source: Connection) -> int:
    with store.write() as session:
        triggers.drop(target := session.connection())
        count = _copy_tables(source, target)
        triggers.create(target)
        for table in _tables() if target.dialect.name == "postgresql" else ():
            if (column := table.autoincrement_column) is not None:
                sequence = func.pg_get_serial_sequence(table.name, column.name)
                target.execute(select(func.setval(sequence, func.max(column))))
        for project in session.scalars(select(Project).where(Project.last_item_id > 0)).all():
            segments.start(session, project)
            jobs.ensure(session, project, jobs.Kind.MAP, "Map the pool")
    return count
