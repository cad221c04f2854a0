"""Items that a stream has kept, on their way into the queue: through imports, a batch at a time."""

import json
import time
import zipfile
from collections.abc import Sequence
from tempfile import TemporaryFile
from typing import IO

from sqlalchemy import ColumnElement, func, select, true, update
from sqlalchemy.orm import Session

from goldloop import projects
from goldloop.formats.files.pictures import picture_type
from goldloop.pool import imports, items
from goldloop.store import Store
from goldloop.store.states import UNFINISHED, JobState
from goldloop.store.tables import Arrival, Import, Item, Job, Project, Stream
from goldloop.workshop import bulk

# After a quiet spell, an item waits only so long for others to join it.
GATHER_SECONDS = 3
BATCH_BYTES = 200_000_000
MOST_FAILURES = 3
GIVEN_UP = Arrival.failures >= MOST_FAILURES
# Of the caller's id, so that one that is taken can be lengthened.
STEM_CHARACTERS = 180
# In an export's shape, nothing about a file's columns is guessed.
AS_EXPORTED = {"split": "train", "tier": None, "label": None}


def _waiting(project: Project) -> tuple[ColumnElement[bool], ...]:
    return Arrival.project_id == project.id, Arrival.waiting == true()


def count(session: Session, project: Project, *also: ColumnElement[bool]) -> int:
    return session.scalars(select(func.count()).where(*_waiting(project), *also)).one()


def _own_key(arrival: Arrival) -> str:
    stem = arrival.key.removesuffix(f"~{arrival.fingerprint}")[:STEM_CHARACTERS]
    return f"{stem or 'stream'}~{arrival.fingerprint}"


def add(session: Session, project: Project, stream: Stream, new: Sequence[Arrival]) -> None:
    """An item keeps the caller's id unless another has it."""
    if not new:
        return
    keys = [each.key for each in new]
    held = select(Arrival.key).where(Arrival.project_id == project.id, Arrival.key.in_(keys))
    taken = {"", *session.scalars(held), *items.by_key(session, project, keys)}
    for each in new:
        each.key = _own_key(each) if each.key in taken else each.key
        taken.add(each.key)
    session.add_all(new)
    schedule(stream)


def schedule(stream: Stream, *, sooner: bool = False) -> None:
    if sooner or stream.due_at is None:
        stream.due_at = max(time.time() + GATHER_SECONDS, stream.imported_at + 60 * stream.minutes)


def keep_up(store: Store) -> None:
    """Workers call this every few seconds."""
    with store.read() as session:
        due = session.scalars(select(Stream.project_id).where(Stream.due_at <= time.time())).all()
    for project_id in due:
        send(store, project_id)


def send(store: Store, project_id: int, *, again: bool = False) -> Job | None:
    """Start the import of the next batch, or return the one that is under way.

    With `again`, what imports have kept failing on is tried once more.
    """
    with store.write(synced=False) as session:
        project = projects.lock(session, project_id)
        running = _collect_failures(session, project)
        if again:
            session.execute(update(Arrival).where(*_waiting(project), GIVEN_UP).values(failures=1))
        batch = [] if running else _next_batch(session, project)
        if stream := session.get(Stream, project_id):
            stream.due_at = time.time() + GATHER_SECONDS if running or batch else None
    if not batch:
        return running
    # Images take a while to write, in which annotators should not wait.
    with store.read() as session, TemporaryFile(dir=store.settings.home) as file:
        name, ids = _write(session, batch, file)
        kept = imports.keep(store, project_id, name, file)
    with store.write() as session:
        project = projects.lock(session, project_id)
        unsent = (Arrival.id.in_(ids), Arrival.job_id.is_(None))
        if count(session, project, *unsent) < len(ids):  # Another process was quicker.
            store.files.remove(kept.path)
            return _collect_failures(session, project)
        options = imports.ImportOptions(source=batch[0].source, ignore_labels=True)
        job = imports.submit(session, project, kept, options)
        job.arguments = job.arguments | {"streamed": True}
        session.execute(update(Arrival).where(*unsent).values(job_id=job.id))
        stream = session.get_one(Stream, project_id)
        # A backlog does not wait out the pause.
        if not count(session, project, Arrival.job_id.is_(None), ~GIVEN_UP):
            stream.imported_at = time.time()
        schedule(stream, sooner=True)
    return job


def _collect_failures(session: Session, project: Project) -> Job | None:
    """Take items back from imports that failed. Returns the import that is unfinished."""
    sent = select(Arrival, Job).join(Job).where(*_waiting(project))
    running = None
    for arrival, job in session.execute(sent).all():
        if job.state in UNFINISHED:
            running = job
        elif job.state == JobState.FAILED:
            arrival.job_id, arrival.failures = None, arrival.failures + 1
            # A file may have brought the same id in the meantime.
            if items.by_key(session, project, [arrival.key]):
                arrival.key = _own_key(arrival)
        else:  # A file had brought the very same items.
            arrival.waiting, arrival.fields, arrival.image = False, None, None
    return running


def _next_batch(session: Session, project: Project) -> list[Arrival]:
    """Of one source. What has failed before goes apart, so that it holds nothing else back."""
    unsent = select(Arrival).where(*_waiting(project), Arrival.job_id.is_(None), ~GIVEN_UP)
    unsent = unsent.order_by(Arrival.failures, Arrival.id)
    if (first := session.scalar(unsent.limit(1))) is None:
        return []
    alike = unsent.filter_by(source=first.source, failures=first.failures)
    return list(session.scalars(alike.limit(bulk.CHUNK)))


def _write(session: Session, batch: Sequence[Arrival], file: IO[bytes]) -> tuple[str, list[int]]:
    """What a user would upload. Returns its name, and the arrivals that fitted."""
    rows = {each.id: {"id": each.key, **(each.fields or {})} for each in batch}
    if any("text" in row or "record" in row for row in rows.values()):
        file.write("\n".join(json.dumps(row | AS_EXPORTED) for row in rows.values()).encode())
        return "stream.jsonl", list(rows)
    with zipfile.ZipFile(file, "w") as archive:
        listed = {}
        for each in batch:
            image = session.scalar(select(Arrival.image).where(Arrival.id == each.id)) or b""
            name = f"{each.fingerprint}.{picture_type(image).removeprefix('image/')}"
            archive.writestr(name, image)
            listed[each.id] = json.dumps(rows[each.id] | {"file_name": name})
            if file.tell() > BATCH_BYTES:
                break
        archive.writestr("metadata.jsonl", "\n".join(listed.values()))
    return "stream.zip", list(listed)


def queue(session: Session, project: Project, job: Job, upload: Import) -> str:
    """As their import is published: queue its items, and let go of the copies here."""
    mine = select(Item.id).where(Item.import_id == upload.id).order_by(Item.id)
    action = bulk.Action(action="queue")
    outcome = bulk.apply(session, project, 0, action, session.scalars(mine).all())
    done = update(Arrival).where(*_waiting(project), Arrival.job_id == job.id)
    session.execute(done.values(waiting=False, fields=None, image=None, job_id=None))
    return bulk.summary(action, outcome)
