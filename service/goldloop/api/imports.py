"""Files in."""

from flask_openapi import FileStorage

from goldloop import (
    imports,
)
from goldloop.access import Rule, caller, store
from goldloop.api.routing import ProjectPath, Routes, Started, started, uploaded

route = Routes("imports")


class Upload(imports.ImportOptions):
    file: FileStorage


@route("POST", "/projects/<project>/items", Rule.MANAGE, 202)
def upload_items(path: ProjectPath, form: Upload) -> Started:
    """Import a file of texts or records, or a zip of images."""
    return started(imports.receive(store(), caller().project_id, uploaded(form.file), form))
