"""Files out."""

import json
from urllib.parse import quote

from flask import Response

from goldloop import (
    exports,
    splits,
)
from goldloop.access import Rule, caller, store, writing
from goldloop.api.routing import ProjectPath, Routes
from goldloop.formats import WRITERS

route = Routes("exports")


@route("GET", "/projects/<project>/export", Rule.MANAGE)
def export_items(path: ProjectPath, query: exports.ExportQuery) -> Response:
    """Download every item with its label. The header Goldloop-Notes lists what was left out."""
    file_name = quote(f"{path.project}.{query.format}", safe="")
    with writing() as (session, project):
        exports.require_format(project, query)
        query.test = splits.may_export_test(
            session, project, caller().user.id, caller().role, query.test
        )
    blocks, notes = exports.stream(store(), caller().project_id, query)
    return Response(
        blocks,
        content_type=WRITERS[query.format].media_type,
        headers={
            "Content-Disposition": f"attachment; filename*=UTF-8''{file_name}",
            "Goldloop-Notes": json.dumps(notes),
        },
    )
