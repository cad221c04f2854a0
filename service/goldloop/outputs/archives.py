"""A whole project as one archive, to move it between servers. Workers pack and unpack it."""

import secrets
import sqlite3
from pathlib import Path
from typing import IO, Literal
from zipfile import BadZipFile, ZipFile

from pydantic import BaseModel
from safetensors import SafetensorError
from sqlalchemy import select
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from goldloop import jobs, projects
from goldloop.errors import Conflict, NotFound, Refusal
from goldloop.formats.files import archives as zips
from goldloop.pool import seal
from goldloop.store import Store
from goldloop.store.states import UNFINISHED, JobState
from goldloop.store.tables import Job, Project, User
from goldloop.values import AddressName

MANIFEST, DATABASE = "goldloop.json", "project.db"
# The folder of the store's files, in an archive and in a backup.
FILES = "files/"
MAX_MANIFEST_BYTES = 10_000
MAX_UNPACKED_BYTES = 200_000_000_000
# What reading a damaged archive or backup raises.
DAMAGE = (*zips.DAMAGE, KeyError, ValueError, DatabaseError, sqlite3.DatabaseError, SafetensorError)
# Half-way through one of these, the project's rows would not make sense without the job.
UNSETTLING = (jobs.Kind.IMPORT, jobs.Kind.RECLASS, jobs.Kind.RELABEL, jobs.Kind.UNPACK)


class Manifest(BaseModel):
    format: Literal["goldloop project 1"] = "goldloop project 1"
    name: AddressName
    task: str


def folder(project_id: int) -> str:
    return f"archives/{project_id}"


def require_settled(session: Session, project: Project) -> None:
    busy = (Job.project_id == project.id, Job.state.in_(UNFINISHED), Job.kind.in_(UNSETTLING))
    if job := session.scalar(select(Job).where(*busy).limit(1)):
        raise Conflict(f"Job {job.id} ({job.message}) is under way. Pack the project after it.")


def pack(session: Session, project: Project) -> Job:
    require_settled(session, project)
    return jobs.ensure(session, project, jobs.Kind.PACK, "Pack the project")


def packed(session: Session, project: Project) -> Job | None:
    """The job that made the archive, if the latest one did."""
    job = jobs.latest(session, project, jobs.Kind.PACK)
    return job if job and job.state == JobState.DONE else None


def hand_over(session: Session, project: Project, user_id: int) -> str:
    """The archive's path. It holds Test, so taking it is recorded."""
    if (job := packed(session, project)) is None:
        raise NotFound("This project has no archive. Pack it first, and wait for that job.")
    seal.record_export(session, project, user_id)
    return f"{folder(project.id)}/{job.id}.zip"


def opened(file: IO[bytes] | Path) -> ZipFile:
    """An archive or a backup, unless its directory says what we never write."""
    archive = ZipFile(file)
    if not all(map(zips.is_plain, archive.infolist())):
        archive.close()
        raise BadZipFile("its directory is broken")
    return archive


def read_manifest(file: IO[bytes]) -> Manifest:
    try:
        with opened(file) as archive, archive.open(MANIFEST) as member:
            if sum(each.file_size for each in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise Refusal(f"The archive unpacks to over {MAX_UNPACKED_BYTES:,} bytes.")
            return Manifest.model_validate_json(member.read(MAX_MANIFEST_BYTES))
    except DAMAGE as error:
        cause = "This is not a project's archive, or it is from a newer Goldloop."
        raise Refusal(f"{cause} Make one with `goldloop pack`.") from error


def receive(store: Store, user: User, file: IO[bytes], name: str = "") -> tuple[Job, str]:
    """Make an empty project, and queue the job that fills it."""
    manifest, path = read_manifest(file), f"archives/incoming/{secrets.token_hex(8)}"
    new = projects.NewProject(name=name or manifest.name, task=manifest.task)
    file.seek(0)
    store.files.put(path, file)
    try:
        with store.write() as session:
            project = _left_empty(session, new.name) or projects.create(
                session, store.settings, user, new
            )
            job = jobs.submit(session, project, jobs.Kind.UNPACK, "Unpack the project", path=path)
            return job, new.name
    except Refusal:
        store.files.remove(path)
        raise


def _left_empty(session: Session, name: str) -> Project | None:
    """The project of that name, if unpacking it failed and it has had no items since."""
    if (project := projects.find(session, name)) and not project.last_item_id:
        job = jobs.latest(session, project, jobs.Kind.UNPACK)
        if job and job.state == JobState.FAILED:
            return projects.lock(session, project.id)
    return None
