"""Everything on a server as one file, taken while it runs, and put back on an empty one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection, Table, select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from goldloop import archives, atlas
from goldloop.archives import FILES
from goldloop.errors import Conflict, Refusal
from goldloop.search import segments
from goldloop.store import Store, copies, triggers
from goldloop.store.copies import DATABASE
from goldloop.store.migrating import Newer
from goldloop.store.tables import Base, Project, User


def _tables() -> list[Table]:
    left_out = (*copies.DERIVED_TABLES, "workers")
    return [table for table in Base.metadata.sorted_tables if table.name not in left_out]


def write(store: Store, path: Path) -> int:
    """Returns the number of rows. Files are written before the rows that name them, so go last."""
    with _blaming(path, "cannot be written"), TemporaryDirectory(dir=path.parent) as scratch:
        database = Path(scratch, DATABASE)
        with store.snapshot() as session, copies.opened(database) as target:
            count = copies.copy_tables(session.connection(), target, _tables())
        with copies.packed(database, path) as archive:
            for name in (*store.files.inside("projects"), *store.files.inside("archives")):
                if set(name.split("/")[2:3]).isdisjoint(copies.DERIVED_FOLDERS):
                    copies.copy_file(store.files, name, archive, FILES + name)
    return count


@contextmanager
def _blaming(path: Path, failure: str) -> Iterator[None]:
    try:
        yield
    except (OSError, OperationalError) as error:
        raise Refusal(f"{path} {failure}: {getattr(error, 'orig', error)}") from error


def restore(store: Store, path: Path) -> int:
    """The rows come in one transaction, after the files, so a failure can simply be tried again."""
    with store.read() as session:
        _require_empty(session)
    try:
        with (
            _blaming(path, "cannot be restored"),
            archives.opened(path) as archive,
            TemporaryDirectory(dir=store.settings.home) as scratch,
            copies.opened(Path(archive.extract(DATABASE, scratch))) as source,
        ):
            for name in (each for each in archive.namelist() if each.startswith(FILES)):
                with archive.open(name) as file:
                    store.files.put(name.removeprefix(FILES), file)
            return _restore_rows(store, source)
    except Newer as error:
        raise Refusal(f"{path.name} is from a newer Goldloop. Upgrade this one.") from error
    except archives.DAMAGE as error:
        raise Refusal(f"{path.name} is not a whole file from `goldloop backup`.") from error


def _require_empty(session: Session) -> None:
    if session.scalar(select(User.id).limit(1)) or session.scalar(select(Project.id).limit(1)):
        raise Conflict(
            "This server has accounts or projects already. Restore into a new GOLDLOOP_HOME "
            "or an empty database, before its first start."
        )


def _restore_rows(store: Store, source: Connection) -> int:
    with store.write() as session:
        triggers.drop(target := session.connection())
        _require_empty(session)
        count = copies.copy_tables(source, target, _tables())
        triggers.create(target)
        for project in session.scalars(select(Project).where(Project.last_item_id > 0)).all():
            segments.start(session, project)
            atlas.start(session, project)
    return count
