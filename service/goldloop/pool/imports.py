"""Receiving an uploaded file. A worker reads it into items."""

import hashlib
import re
import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from datetime import datetime
from io import SEEK_END
from pathlib import Path
from typing import IO, Any, NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop import jobs, projects
from goldloop.errors import NotFound, Refusal
from goldloop.formats.fields.context import with_context
from goldloop.formats.reading import read_rows
from goldloop.formats.rows import MAX_FILE_BYTES, ReadOptions, Row, refusing
from goldloop.pool import items, seal
from goldloop.pool.modalities import Modality
from goldloop.scheme.classes import Scheme
from goldloop.store import Store
from goldloop.store.states import EVALUATION, Role, Split
from goldloop.store.tables import Import, Job, Project
from goldloop.values import Input, Note, View

# A file this small takes about a second, and should not wait behind an hour of encoding.
QUICK_BYTES = 5_000_000
# An addition below this share of a pool of this size starts no round, and waits for the next.
SLIGHT_SHARE, LARGE_POOL = 0.01, 50_000
# Not optional, because the form parser would then read `1` or `2020` as a number.
Option = Note


class ImportOptions(Input):
    split: Split | None = None
    """Put every row in this split. `test` makes the file the project's test set."""
    modality: Modality | None = None
    """What the file holds, where a project's first import leaves that unclear."""
    source: Option = ""
    """Where the items come from, unless a `source` column says. The file's name if left out."""
    gold: bool = False
    """The file's labels are checked. Otherwise they are Silver."""
    ignore_labels: bool = False
    add_classes: bool = False
    """Make a class of each label that the project does not have."""
    text_column: Option = ""
    label_column: Option = ""
    id_column: Option = ""
    encoding: Option = ""
    sheet: Option = ""
    """Of a workbook with several, by name or by number from 1."""

    context_columns: Option = ""
    """Columns to show on the card beside each item, with commas between them."""
    group_column: Option = ""
    """Items with the same value in this column always share a split."""

    def for_reading(self) -> ReadOptions:
        read = {each.name for each in fields(ReadOptions)} & set(ImportOptions.model_fields)
        return ReadOptions(**self.model_dump(mode="json", include=read, exclude_defaults=True))

    def for_project(self, project: Project, scheme: Scheme) -> ReadOptions:
        """How to read the file, given what the project already is."""
        modality = project.modality or self.modality
        if self.modality not in (None, modality):
            raise Refusal(f"This project's modality is {modality}, not {self.modality}.")
        names, slotted = tuple(scheme.names.values()), bool(scheme.slotted)
        reading = replace(self.for_reading(), task=project.task, modality=modality)
        return replace(reading, classes=names, slotted=slotted)

    def rows(
        self,
        path: Path,
        reading: ReadOptions,
        name: str,
        notes: list[str],
        faults: list[tuple[Row, str]] | None = None,
    ) -> Iterator[Row]:
        """The file's rows, with their context and group."""
        rows = read_rows(path, reading, name=name, notes=notes, faults=faults)
        if self.context_columns or self.group_column:
            rows = with_context(rows, reading, self.context_columns, self.group_column)
        with refusing(name):
            yield from rows


class ImportView(View):
    id: int
    file_name: str
    items: int
    sealed: bool
    """Whether the file holds rows of a sealed Test, so that only an admin can download it."""
    erased: bool
    """Whether the file is gone, because it may have held an erased item."""
    created_at: datetime


class Kept(NamedTuple):
    file_name: str
    path: str
    digest: str
    size: int


def plain_name(file_name: str | None) -> str:
    """Some browsers send the whole path."""
    return re.sub(r".*[/\\]|[\x00-\x1f]", "", file_name or "")[-200:] or "upload"


def keep(store: Store, project_id: int, file_name: str, file: IO[bytes]) -> Kept:
    """Put an upload in the store as it came."""
    file_name, size = plain_name(file_name), file.seek(0, SEEK_END)
    if size > MAX_FILE_BYTES:
        raise Refusal(f"{file_name} is over the limit of {MAX_FILE_BYTES:,} bytes. Split it.")
    file.seek(0)
    digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    file.seek(0)
    path = f"projects/{project_id}/uploads/{secrets.token_hex(8)}"
    store.files.put(path, file)
    return Kept(file_name, path, digest, size)


def receive_predictions(store: Store, project_id: int, kept: Kept, name: str) -> Job:
    """Queue a file of answers that something else made for the project's items."""
    given = {"path": kept.path, "file_name": kept.file_name, "name": name or kept.file_name}
    given |= {"digest": kept.digest}
    with store.write() as session:
        project, message = projects.lock(session, project_id), f"Import {kept.file_name}"
        return jobs.submit(session, project, jobs.Kind.PREDICTIONS, message, **given)


def receive(store: Store, project_id: int, kept: Kept, options: ImportOptions) -> Job:
    """Queue a file's import. One that is sent again is kept once, and joins its waiting job."""
    with store.write() as session:
        project = projects.lock(session, project_id)
        same = select(Import).filter_by(project_id=project_id, digest=kept.digest)
        earlier = session.scalar(same.order_by(Import.id.desc()).limit(1))
        if earlier is None or not store.files.exists(earlier.path):
            return submit(session, project, kept, options)
        job = jobs.under_way(session, project, jobs.Kind.IMPORT)
        waits = job and job.arguments.get("import_id") == earlier.id
        if not (job and waits and earlier.options == _columns(kept, options)["options"]):
            job = submit(session, project, kept._replace(path=earlier.path), options)
    store.files.remove(kept.path)
    return job


def try_out(store: Store, project_id: int, kept: Kept, options: ImportOptions) -> Job:
    """Queue a dry run, whose job reports what the import would do and then removes the file."""
    with store.write() as session:
        project, message = projects.lock(session, project_id), f"Dry run of {kept.file_name}"
        given = _columns(kept, options)
        return jobs.submit(session, project, jobs.Kind.IMPORT, message, _queue(kept), dry_run=given)


def discard_trial(store: Store, arguments: dict[str, Any]) -> None:
    """Remove the file of a job that has ended, if it was a dry run."""
    if trial := arguments.get("dry_run"):
        store.files.remove(trial["path"])


def submit(
    session: Session,
    project: Project,
    kept: Kept,
    options: ImportOptions,
    queued_by: int | None = None,
) -> Job:
    """With the user who wants it so, the file's generated items go straight into the queue."""
    session.add(row := Import(project_id=project.id, **_columns(kept, options)))
    session.flush()
    given, message = {"import_id": row.id, "queued_by": queued_by}, f"Import {kept.file_name}"
    return jobs.submit(session, project, jobs.Kind.IMPORT, message, _queue(kept), **given)


def _columns(kept: Kept, options: ImportOptions) -> dict[str, Any]:
    return {
        "file_name": kept.file_name,
        "path": kept.path,
        "digest": kept.digest,
        "source": options.source or kept.file_name,
        "options": options.model_dump(mode="json", include=set(ImportOptions.model_fields)),
    }


def _queue(kept: Kept) -> jobs.Queue:
    return jobs.Queue.ROUNDS if kept.size <= QUICK_BYTES else jobs.Queue.HEAVY


def is_slight(session: Session, project: Project, added: Sequence[Import]) -> bool:
    """Whether these imports add too little to a large pool to be worth reading all of it again."""
    size, new = items.split_sizes(session, project).total(), Counter[str]()
    for each in added:
        new.update(each.counts)
    for_scoring = any(new[split] for split in EVALUATION if split != Split.TEST) or (
        project.test_supplied and new[Split.TEST]
    )
    return size >= LARGE_POOL and new.total() < SLIGHT_SHARE * size and not for_scoring


def listed(session: Session, project: Project, limit: int | None = None) -> list[ImportView]:
    """The imports that added items, newest first."""
    mine = select(Import).where(items.imported(project))
    return [
        ImportView(
            id=each.id,
            file_name=each.file_name,
            items=sum(each.counts.values()),
            sealed=_is_sealed(project, each),
            erased=bool(each.erased_at),
            created_at=each.created_at,
        )
        for each in session.scalars(mine.order_by(Import.id.desc()).limit(limit))
    ]


def _is_sealed(project: Project, upload: Import) -> bool:
    return not project.unsealed and bool(upload.counts.get(Split.TEST) or upload.repeats_test)


def original(
    session: Session, project: Project, import_id: int, user_id: int, role: Role
) -> Import:
    """An import whose file may be downloaded. If that breaks the seal on Test, it is recorded."""
    upload = session.get(Import, import_id)
    if upload is None or upload.project_id != project.id or not upload.published:
        raise NotFound(f"This project has no import {import_id}.")
    if upload.erased_at:
        raise NotFound("That file was removed when an item was erased. Export the items instead.")
    if _is_sealed(project, upload) and seal.lets_test_out(project, role, wanted=True):
        seal.record_export(session, project, user_id)
    return upload
