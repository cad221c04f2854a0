"""Files out."""

import json
from collections.abc import Callable
from urllib.parse import quote

from flask import Response

from goldloop import exports, splits
from goldloop.access import Rule, caller, reading, store, writing
from goldloop.api.routing import ProjectPath, Routes

route = Routes("exports")


@route("GET", "/projects/<project>/export", Rule.MANAGE)
def export_items(path: ProjectPath, query: exports.ExportQuery) -> Response:
    """Download the items that match, with their labels. Goldloop-Notes lists what was left out."""
    return under_seal(query, lambda: exports.of_project(store(), caller().project_id, query))


def under_seal(choice: exports.Choice, make: Callable[[], exports.Download]) -> Response:
    """Settle whether Test goes out. That is recorded before any of it does, unless refused."""
    user_id, role = caller().user.id, caller().role
    with reading() as (session, project):
        choice.test = splits.lets_test_out(project, role, choice.wants_test())
    download = make()
    if choice.test:
        with writing() as (session, project):
            splits.may_export_test(session, project, user_id, role, True)
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(download.name, safe='')}",
        "Goldloop-Notes": json.dumps(download.notes),
    }
    return Response(download.blocks, content_type=download.media_type, headers=headers)
