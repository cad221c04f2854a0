"""The job that clears away a deleted project, in steps so short that no annotator waits long."""

import time

from sqlalchemy import ColumnElement, Table, bindparam, delete, select

from goldloop.jobs import Kind
from goldloop.operating import deletion
from goldloop.store import ownership, scratch, upgrading
from goldloop.store.tables import Job, Member
from goldloop_workers.jobs.encoders import weights
from goldloop_workers.jobs.running import Run, finish

READ_AT_ONCE = 20_000
# A transaction takes as many rows as fit into about this time.
STEP_SECONDS = 0.02
FIRST_STEP = 16


def delete_project(run: Run) -> None:
    """It finds its own work, and so resumes wherever it stopped."""
    _remove_files(run)
    scratch.sweep(run.store.settings.home)
    kept = (ownership.PROJECTS, Member.__table__)
    tables = [each for each in reversed(ownership.tables()) if each not in kept]
    for done, table in enumerate(tables):
        # The latest job stays, or SQLite would give the ids of stopped jobs to new ones.
        spared = [Job.id < run.job_id] * (table is Job.__table__)
        while remove_some(run, table, *spared):
            run.report(done / len(tables))
            run.give_way()
    with run.write() as (session, project, job):
        project.spent = project.reserved = 0
        left = upgrading.backups_left(run.store.settings)
        finish(session, job, f"Deleted the project's rows and files. {left}".strip())


def _remove_files(run: Run) -> None:
    with run.read() as (session, _):
        unpacking = select(Job.arguments).filter_by(project_id=run.project_id, kind=Kind.UNPACK)
        incoming = [each["path"] for each in session.scalars(unpacking)]
    for path in incoming:
        run.store.files.remove(path)
    stored = run.store.files.inside(f"projects/{run.project_id}/models")
    for folder in {path.rpartition("/")[0] for path in stored}:
        weights.remove(run.store, weights.PREFIX + folder)
    deletion.remove_files(run.store, run.project_id)


def remove_some(run: Run, table: Table, *also: ColumnElement[bool]) -> bool:
    """Delete some of the project's rows of a table, and say whether there were any."""
    theirs = select(*table.primary_key).where(ownership.owned(table, run.project_id), *also)
    with run.read() as (session, _):
        rows = [dict(row) for row in session.execute(theirs.limit(READ_AT_ONCE)).mappings()]
    one = delete(table).where(*(column == bindparam(column.name) for column in table.primary_key))
    done, step = 0, FIRST_STEP
    while chunk := rows[done : done + step]:
        with run.write() as (session, _, _):
            started = time.monotonic()
            session.connection().execute(one, chunk)
        seconds = time.monotonic() - started
        done += step
        step = step * 2 if seconds < STEP_SECONDS else max(step // 2, 1)
        # Other writers take their turn.
        time.sleep(seconds)
    return bool(rows)
