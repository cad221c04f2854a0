"""Receiving an uploaded file. A worker reads it into items."""

import hashlib
import re
import secrets
from io import SEEK_END
from typing import IO, NamedTuple

from sqlalchemy.orm import Session

from goldloop import jobs, projects
from goldloop.errors import Refusal
from goldloop.formats import MAX_FILE_BYTES, ReadOptions
from goldloop.modalities import Modality
from goldloop.store import Store
from goldloop.store.states import Split
from goldloop.store.tables import Import, Job, Project
from goldloop.values import Input, Note

# A file this small takes about a second, and should not wait behind an hour of encoding.
QUICK_BYTES = 5_000_000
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

    def for_reading(self) -> ReadOptions:
        fields = set(ImportOptions.model_fields) - {"gold", "add_classes", "source"}
        given = self.model_dump(mode="json", include=fields, exclude_defaults=True)
        return ReadOptions(**given)


class Kept(NamedTuple):
    file_name: str
    path: str
    digest: str
    size: int


def keep(store: Store, project_id: int, file_name: str, file: IO[bytes]) -> Kept:
    """Put an upload in the store as it came."""
    # Some browsers send the whole path.
    file_name = re.sub(r".*[/\\]|[\x00-\x1f]", "", file_name)[-200:] or "upload"
    size = file.seek(0, SEEK_END)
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
        return jobs.submit(
            session, project, jobs.Kind.PREDICTIONS, jobs.Queue.HEAVY, message, **given
        )


def receive(store: Store, project_id: int, kept: Kept, options: ImportOptions) -> Job:
    """Queue a file's import."""
    with store.write() as session:
        return submit(session, projects.lock(session, project_id), kept, options)


def submit(
    session: Session,
    project: Project,
    kept: Kept,
    options: ImportOptions,
    queued_by: int | None = None,
) -> Job:
    """With the user who wants it so, the file's generated items go straight into the queue."""
    file_name, path, digest, size = kept
    row = Import(
        project_id=project.id,
        file_name=file_name,
        path=path,
        digest=digest,
        source=options.source or file_name,
        options=options.model_dump(mode="json", include=set(ImportOptions.model_fields)),
    )
    session.add(row)
    session.flush()
    queue = jobs.Queue.ROUNDS if size <= QUICK_BYTES else jobs.Queue.HEAVY
    given = {"import_id": row.id, "queued_by": queued_by}
    return jobs.submit(session, project, jobs.Kind.IMPORT, queue, f"Import {file_name}", **given)
