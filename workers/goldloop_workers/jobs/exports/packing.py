"""The job that packs a project: its rows as a SQLite database, and its files."""

from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from rich import filesize
from sqlalchemy import Connection, Table, insert, select
from sqlalchemy.orm import Session

from goldloop.jobs import Kind
from goldloop.outputs import archives
from goldloop.store import copies, ownership, scratch
from goldloop.store.tables import Job, Project, User
from goldloop_workers.jobs.running import Run

# A webhook's address and secret are credentials. The rest is made again on arrival.
LEFT_BEHIND = (
    *("webhooks", "deliveries"),
    *copies.DERIVED_TABLES,
    *("checkups", "findings", "finding_items", "scores"),
)
FOLDERS_LEFT_BEHIND = (*copies.DERIVED_FOLDERS, "bulk")


def carried() -> list[Table]:
    return [table for table in ownership.tables() if table.name not in LEFT_BEHIND]


def pack(run: Run) -> None:
    files, home = run.store.files, f"projects/{run.project_id}/"
    with scratch.folder(run.store.settings.home) as folder:
        database, packed = Path(folder, archives.DATABASE), Path(folder, "archive.zip")
        with run.store.snapshot() as session, copies.opened(database) as target:
            project = session.get_one(Project, run.project_id)
            archives.require_settled(session, project)
            _copy_rows(run, session, target)
        paths = [path.removeprefix(home) for path in files.inside(home.rstrip("/"))]
        paths = [path for path in paths if path.partition("/")[0] not in FOLDERS_LEFT_BEHIND]
        with ZipFile(packed, "w") as archive:
            manifest = archives.Manifest(name=project.name, task=project.task)
            archive.writestr(archives.MANIFEST, manifest.model_dump_json())
            archive.write(database, archives.DATABASE, ZIP_DEFLATED, 1)
            for done, path in enumerate(paths):
                copies.copy_file(files, home + path, archive, archives.FILES + path)
                if not done % 100:
                    run.report(0.5 + done / len(paths) / 2)
        files.remove(archives.folder(project.id))
        with packed.open("rb") as file:
            files.put(f"{archives.folder(project.id)}/{run.job_id}.zip", file)
        size = packed.stat().st_size
    run.finish(f"Packed {project.name} into {filesize.decimal(size)}.", bytes=size)


def _copy_rows(run: Run, session: Session, target: Connection) -> None:
    people: set[int | None] = set()
    for done, table in enumerate(tables := carried()):
        theirs = select(table).where(ownership.owned(table, run.project_id))
        if table is Job.__table__:
            theirs = theirs.where(Job.kind.not_in([Kind.PACK, Kind.UNPACK]))
        named = [it.name for it in table.c if it.references(User.metadata.tables["users"].c.id)]
        for chunk in copies.copy_rows(session.connection(), theirs, table, target):
            people.update(row[name] for row in chunk for name in named)
            if table is Job.__table__:
                people.update(row["arguments"].get("user_id") for row in chunk)
            run.report(done / len(tables) / 2)
    # Of an account, only its name travels.
    for user in session.execute(select(User.id, User.name).where(User.id.in_(people - {None}))):
        target.execute(insert(User).values(id=user.id, name=user.name))
