"""Files in."""

from dataclasses import replace
from typing import Annotated

from flask import Response
from flask_openapi import FileStorage

from goldloop.api.shared import (
    FORM_BYTES,
    MAX_UPLOAD_BYTES,
    ProjectPath,
    Routes,
    Started,
    attachment,
    started,
    uploaded,
)
from goldloop.people import accounts
from goldloop.people.access import Rule, caller, reading, store, writing
from goldloop.pool import imports, previews
from goldloop.scheme import classes
from goldloop.tasks import TASKS
from goldloop.values import RowId, View, one_of

PREVIEW_BYTES = previews.MAX_BYTES + FORM_BYTES

route = Routes("imports")


class Upload(imports.ImportOptions):
    file: FileStorage
    dry_run: bool = False
    """Store nothing. The job's result says what would be added, skipped and refused."""


class Start(previews.PreviewOptions):
    file: FileStorage


class StartForNewProject(Start):
    task: Annotated[str, one_of(TASKS)] | None = None
    """If left out, the file's labels tell."""


class ImportPath(ProjectPath):
    number: RowId


class Imports(View):
    imports: list[imports.ImportView]


@route("POST", "/projects/<project>/items", Rule.MANAGE, 202, most_bytes=MAX_UPLOAD_BYTES)
def upload_items(path: ProjectPath, form: Upload) -> Started:
    """Import a file of texts or records, or a zip of images."""
    start = imports.try_out if form.dry_run else imports.receive
    return started(start(store(), caller().project_id, uploaded(form.file), form))


@route("POST", "/projects/<project>/preview", Rule.MANAGE, most_bytes=PREVIEW_BYTES)
def preview_items(path: ProjectPath, form: Start) -> previews.Preview:
    """See the columns and first rows that an import would find in a file, or in its start."""
    with reading() as (session, project):
        options = form.for_project(project, classes.scheme(session, project))
    return previews.of(form.file.stream, imports.plain_name(form.file.filename), form, options)


@route("POST", "/preview", Rule.SIGNED_IN, most_bytes=PREVIEW_BYTES)
def preview_file(form: StartForNewProject) -> previews.Preview:
    """The same before there is a project, for those who may create one."""
    accounts.require_creator(caller().user)
    options = replace(form.for_reading(), task=form.task)
    return previews.of(form.file.stream, imports.plain_name(form.file.filename), form, options)


@route("GET", "/projects/<project>/imports", Rule.MANAGE)
def list_imports(path: ProjectPath) -> Imports:
    """List the imports that added items, newest first."""
    with reading() as (session, project):
        return Imports(imports=imports.listed(session, project))


@route("GET", "/projects/<project>/imports/<int:number>/file", Rule.MANAGE)
def download_original(path: ImportPath) -> Response:
    """Download a file as it was imported. With rows of a sealed Test, that is like exporting it."""
    with writing() as (session, project):
        upload = imports.original(session, project, path.number, caller().user.id, caller().role)
    content = store().files.blocks(upload.path)
    return attachment(upload.file_name, content, "application/octet-stream")
