"""Everything on a server as one file, taken while it runs, and put back on an empty one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import is_zipfile

from sqlalchemy import Connection, Table, func, select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from goldloop.errors import Conflict, Refusal
from goldloop.jobs import Kind
from goldloop.operating import doctor
from goldloop.outputs import archives
from goldloop.outputs.archives import FILES
from goldloop.search import segments
from goldloop.store import Store, copies, scratch, triggers
from goldloop.store.copies import DATABASE
from goldloop.store.files import DRAFT
from goldloop.store.migrating import Newer
from goldloop.store.states import JobState
from goldloop.store.tables import Base, Job, Project, User
from goldloop.workshop import atlas

DISTURBED = (
    "No backup was written: an item was being erased or a project deleted, which takes files away. "
    "Run it again."
)


def _tables() -> list[Table]:
    left_out = (*copies.DERIVED_TABLES, "workers")
    return [table for table in Base.metadata.sorted_tables if table.name not in left_out]


def write(store: Store, path: Path) -> int:
    """Returns the number of rows. Files are written before the rows that name them, so go last."""
    _require_replaceable(path := path.resolve())
    with _blaming(path, "cannot be written"), TemporaryDirectory(dir=path.parent) as folder:
        database = Path(folder, DATABASE)
        with store.snapshot() as session, copies.opened(database) as target:
            _require_its_settings(store, session)
            removals = _removals(session)
            count = copies.copy_tables(session.connection(), target, _tables())
        with copies.packed(database, path) as archive:
            for name in (*store.files.inside("projects"), *store.files.inside("archives")):
                if set(name.split("/")[2:3]).isdisjoint(copies.DERIVED_FOLDERS):
                    copies.copy_file(store.files, name, archive, FILES + name)
            with store.read() as session:
                if _removals(session) != removals:
                    raise Conflict(DISTURBED)
    return count


def _require_replaceable(path: Path) -> None:
    if path.exists() and not (path.is_file() and (not path.stat().st_size or is_zipfile(path))):
        raise Refusal(f"{path} is not an earlier backup, and would be lost. Name another file.")


def _require_its_settings(store: Store, session: Session) -> None:
    """A shell or a cron job that lacks the server's settings would back up nothing, and succeed."""
    if _is_empty(session):
        raise Refusal(
            f"No backup was written: {store.engine.url} has no account or project. "
            "Run this as the server's user, with its GOLDLOOP_HOME and GOLDLOOP_DATABASE_URL."
        )
    if doctor.files_fault(store, session) and not store.files.inside("projects"):
        raise Refusal(
            "No backup was written: the store has none of the files that the database names. "
            "Run this with the server's GOLDLOOP_HOME and GOLDLOOP_STORE_URL."
        )


def _removals(session: Session) -> tuple[float | None, ...]:
    """Changes when files may have gone that rows named a moment before. Pruning waits an hour."""
    erasing = select(Job.id).filter_by(kind=Kind.ERASE, state=JobState.RUNNING)
    if session.scalar(erasing.limit(1)):
        raise Conflict(DISTURBED)
    erased = select(func.max(Job.heartbeat_at)).filter_by(kind=Kind.ERASE)
    return session.scalar(erased), session.scalar(select(func.max(Project.deleted_at)))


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
            scratch.folder(store.settings.home) as folder,
            copies.opened(Path(archive.extract(DATABASE, folder))) as source,
        ):
            names = [each for each in archive.namelist() if each.startswith(FILES)]
            # The backup before a migration has no files, and is meant for the store that it had.
            if names:
                _require_own_store(store, {each.removeprefix(FILES) for each in names})
            for name in names:
                with archive.open(name) as file:
                    store.files.put(name.removeprefix(FILES), file)
            return _restore_rows(store, source)
    except Newer as error:
        raise Refusal(f"{path.name} is from a newer Goldloop. Upgrade this one.") from error
    except archives.DAMAGE as error:
        raise Refusal(f"{path.name} is not a whole file from `goldloop backup`.") from error


def _is_empty(session: Session) -> bool:
    return not any(session.scalar(select(each.id).limit(1)) for each in (User, Project))


def _require_empty(session: Session) -> None:
    if not _is_empty(session):
        raise Conflict(
            "This server has accounts or projects already. Restore into a new GOLDLOOP_HOME "
            "or an empty database, before its first start."
        )


def _require_own_store(store: Store, paths: set[str]) -> None:
    """Two servers on one store would each prune the other's files. A failed try leaves its own."""
    found = {each for each in store.files.inside("projects") if not DRAFT.fullmatch(each)}
    if found - paths:
        raise Conflict(
            "The store has files that are not in this backup, and this server would delete them. "
            "Set GOLDLOOP_STORE_URL to an empty folder, on a disk or in a bucket."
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
