"""Whole projects, as archives."""

from flask import Response
from flask_openapi import FileStorage

from goldloop.api.shared import MAX_UPLOAD_BYTES, ProjectPath, Routes, Started, attachment, started
from goldloop.outputs import archives
from goldloop.people.access import Rule, caller, store, writing
from goldloop.values import AddressName, Input

route = Routes("archives")


class Upload(Input):
    file: FileStorage
    name: AddressName = ""
    """The project's name here. Its own if left out."""


class Unpacking(Started):
    project: str


@route("POST", "/projects/<project>/archive", Rule.ADMIN, 202)
def pack_project(path: ProjectPath) -> Started:
    """Pack the whole project into one archive, which has no credentials in it."""
    with writing() as (session, project):
        return started(archives.pack(session, project))


@route("GET", "/projects/<project>/archive", Rule.ADMIN)
def download_archive(path: ProjectPath) -> Response:
    """Download the latest archive. It holds Test, so this is recorded."""
    with writing() as (session, project):
        stored = archives.hand_over(session, project, caller().user.id)
    reply = attachment(
        f"{path.project}.goldloop.zip", store().files.blocks(stored), "application/zip"
    )
    reply.content_length = store().files.size(stored)
    return reply


@route("POST", "/archives", Rule.SERVER, 202, most_bytes=MAX_UPLOAD_BYTES)
def unpack_project(form: Upload) -> Unpacking:
    """Make a project from another server's archive. It makes that server's accounts too."""
    job, name = archives.receive(store(), caller().user, form.file.stream, form.name)
    return Unpacking(job=started(job).job, project=name)
