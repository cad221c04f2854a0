"""Whole projects, as archives."""

from io import BytesIO

from flask import Response, send_file
from flask_openapi import FileStorage

from goldloop import archives
from goldloop.access import Rule, caller, store, writing
from goldloop.api.routing import ProjectPath, Routes, Started, started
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
    name = f"{path.project}.goldloop.zip"
    reply = send_file(BytesIO(), "application/zip", as_attachment=True, download_name=name)
    # Given a file, the server would read it in the one thread that serves every connection.
    reply.response, reply.content_length = store().files.blocks(stored), store().files.size(stored)
    return reply


@route("POST", "/archives", Rule.SIGNED_IN, 202)
def unpack_project(form: Upload) -> Unpacking:
    """Make a project from another server's archive. Admins only."""
    job, name = archives.receive(store(), caller().user, form.file.stream, form.name)
    return Unpacking(job=started(job).job, project=name)
