"""The job that fills an empty project from an archive. It is unseen until one last update."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from sqlalchemy import Connection, Table, func, insert, select, text, update
from sqlalchemy.orm import Session

from goldloop.errors import Refusal
from goldloop.models import rounds
from goldloop.outputs import archives
from goldloop.people import accounts
from goldloop.search import segments
from goldloop.store import copies, outages, ownership, scratch
from goldloop.store.states import UNFINISHED, JobState
from goldloop.store.tables import Assignment, Features, Job, Member, Round, User
from goldloop_workers.jobs.encoders import features, weights
from goldloop_workers.jobs.exports import packing
from goldloop_workers.jobs.exports.renumbering import MENDED, Numbers, Row
from goldloop_workers.jobs.removal import deleting
from goldloop_workers.jobs.running import Run, Superseded, finish
from goldloop_workers.learning.encoders import images, sentences
from goldloop_workers.learning.spans import encoder as tokens

CHUNK = 2_000
# Assignments are numbered by the clock, in microseconds. Those that arrive go before any such id.
CLOCK_IDS = 10**14
BUILT_IN = (
    *(sentences.MINILM, sentences.E5, sentences.MULTILINGUAL, tokens.MPNET, tokens.MULTILINGUAL),
    *(images.DINOV2, images.PIXELS, features.OWN.name),
)


def unpack(run: Run) -> None:
    try:
        _empty(run)
        with scratch.folder(run.store.settings.home) as folder:
            run.store.files.download(run.arguments["path"], path := Path(folder, "archive.zip"))
            with (
                ZipFile(path) as archive,
                copies.opened(Path(archive.extract(archives.DATABASE, folder))) as source,
            ):
                _fill(run, archive, source)
    except Superseded:
        raise
    except Exception as error:
        _empty(run)
        if outages.behind(error):
            raise
        run.store.files.remove(run.arguments["path"])
        if isinstance(error, archives.DAMAGE):
            raise Refusal(f"The archive is damaged: {getattr(error, 'orig', error)}") from error
        raise
    run.store.files.remove(run.arguments["path"])


def _empty(run: Run) -> None:
    """Clear away the new project's first version, and whatever an earlier attempt wrote."""
    for table in (it for it in reversed(ownership.tables()) if it is not ownership.PROJECTS):
        spared = [Job.id != run.job_id] * (table is Job.__table__)
        while deleting.remove_some(run, table, *spared):
            pass
    run.store.files.remove(f"projects/{run.project_id}")


def _fill(run: Run, archive: ZipFile, source: Connection) -> None:
    project = dict(source.execute(select(ownership.PROJECTS)).mappings().one())
    _require_encoders(run, source, project)
    with run.write() as (session, _, _):
        names = dict(source.execute(select(User.id, User.name)).all())
        here = {name: accounts.find(session, name) for name in names.values()}
        users = {old: (here[it] or accounts.create(session, it)).id for old, it in names.items()}
    numbers = Numbers(project["id"], run.project_id, users)
    tables = [it for it in packing.carried() if it not in (ownership.PROJECTS, Member.__table__)]
    for done, table in enumerate(tables):
        _insert(run, source, table, numbers, done / len(tables))
    for each in source.execute(select(Features.encoder, Features.revision)):
        numbers.note_features(*each)
    _copy_files(run, archive, numbers)
    for table in (each for each in tables if each.name in MENDED):
        _mend(run, source, table, numbers)

    with run.write() as (session, row, job):
        for name, value in (project | numbers.mended("projects", project)).items():
            if name not in ("id", "name"):
                setattr(row, name, value)
        strangers = []
        for user_id, role in source.execute(select(Member.user_id, Member.role)):
            # An account that can be signed in to may be someone else's, under the same name.
            if (user := here[names[user_id]]) and accounts.has_access(session, user):
                strangers.append(user.name)
            else:
                session.add(Member(project_id=row.id, user_id=users[user_id], role=role))
        summary = (
            f"Unpacked {row.name}. Its members need new invitations, from `goldloop user link`."
        )
        if strangers:
            summary += (
                f" These have accounts here, and are not members yet: {', '.join(strangers)}."
            )
        finish(session, job, summary, project=row.name)
        if row.last_item_id:
            segments.start(session, row)
            rounds.encode(session, row)


def _require_encoders(run: Run, source: Connection, project: Row) -> None:
    """Only the operator names the models that a server loads."""
    names = {*source.scalars(select(Features.encoder)), *project["active_encoders"]}
    names.update(project["encoders"] or ())
    names.update(it for each in source.scalars(select(Round.inputs)) for it, _ in each["encoders"])
    for name in sorted(names - {*BUILT_IN, *run.store.settings.encoders}):
        if not name.startswith(f"{weights.PREFIX}projects/{project['id']}/"):
            raise Refusal(f"The project uses the encoder {name!r}. Add it to GOLDLOOP_ENCODERS.")


def _chunks(source: Connection, table: Table) -> Iterator[list[Row]]:
    """Highest ids first."""
    ordered = select(table).order_by(*(column.desc() for column in table.primary_key))
    for chunk in source.execute(ordered).mappings().partitions(CHUNK):
        yield [dict(row) for row in chunk]


def _insert(run: Run, source: Connection, table: Table, numbers: Numbers, progress: float) -> None:
    if table.primary_key.columns.keys() == ["id"]:
        ids = source.scalars(select(table.c.id).order_by(table.c.id))
        numbers.old[table.name], numbers.firsts[table.name] = np.fromiter(ids, np.int64), 0
    for number, rows in enumerate(_chunks(source, table)):
        for row in rows:
            row |= {it: numbers.pointer(row[it]) for it in ("path", "encoder") if row.get(it)}
            if row.get("path") and not row["path"].startswith(f"projects/{run.project_id}/"):
                raise Refusal("The archive is damaged: it names a file outside the project.")
            if table is Job.__table__ and row["state"] in UNFINISHED:
                row |= {"state": JobState.FAILED, "error": "The project was moved."}
        with run.write() as (session, _, job):
            if table.name in numbers.old and not number:
                numbers.firsts[table.name] = _reserve(session, table, len(numbers.old[table.name]))
            numbers.keys(table, rows)
            session.connection().execute(insert(table), rows)
            job.progress = progress


def _reserve(session: Session, table: Table, count: int) -> int:
    """The first of so many free ids. The highest must be inserted in this transaction."""
    is_postgresql = session.get_bind().dialect.name == "postgresql"
    if is_postgresql:
        session.execute(text(f"LOCK TABLE {table.name} IN SHARE ROW EXCLUSIVE MODE"))
    if is_postgresql and table is not Assignment.__table__:
        sequence = func.pg_get_serial_sequence(table.name, "id")
        last = session.scalars(select(func.setval(sequence, func.nextval(sequence) + count))).one()
        return int(last) - count
    return (session.scalar(select(func.max(table.c.id)).where(table.c.id < CLOCK_IDS)) or 0) + 1


def _mend(run: Run, source: Connection, table: Table, numbers: Numbers) -> None:
    for rows in _chunks(source, table):
        changes = [numbers.mended(table.name, row) for row in rows]
        numbers.keys(table, rows)
        with run.write() as (session, _, _):
            for row, new in zip(rows, changes, strict=True):
                same = (it == numbers.pointer(row[it.name]) for it in table.primary_key)
                if new:
                    session.connection().execute(update(table).where(*same).values(new))


def _copy_files(run: Run, archive: ZipFile, numbers: Numbers) -> None:
    names = [name for name in archive.namelist() if name.startswith(archives.FILES)]
    for done, name in enumerate(names):
        if path := numbers.file(within := name.removeprefix(archives.FILES)):
            with archive.open(name) as file:
                if rewrite := numbers.rewriter(within):
                    # A round that began after the rows were read may name items that came after.
                    try:
                        data = rewrite(file.read())
                    except Refusal:
                        continue
                    run.store.files.put(path, BytesIO(data))
                else:
                    run.store.files.put(path, file)
        if not done % 100:
            run.report(done / len(names))
