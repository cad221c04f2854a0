"""Files out."""

import json
from collections.abc import Callable

from flask import Response

from goldloop.api.shared import ProjectPath, Routes, attachment
from goldloop.outputs import exports
from goldloop.people.access import Rule, caller, reading, store, writing
from goldloop.pool import items, seal
from goldloop.store.states import Split

route = Routes("exports")


@route("GET", "/projects/<project>/export", Rule.MANAGE)
def export_items(path: ProjectPath, query: exports.ExportQuery) -> Response:
    """Download the items that match, with their labels. Goldloop-Notes lists what was left out."""
    return under_seal(query, lambda: exports.of_project(store(), caller().project_id, query))


def under_seal(choice: exports.Choice, make: Callable[[], exports.Download]) -> Response:
    """Settle whether Test goes out. That is recorded before any of it does, unless refused."""
    user_id, role = caller().user.id, caller().role
    with reading() as (session, project):
        choice.test = seal.lets_test_out(project, role, choice.wants_test())
    download = make()
    if choice.test:
        with writing() as (session, project):
            if items.split_sizes(session, project)[Split.TEST]:
                seal.record_export(session, project, user_id)
    reply = attachment(download.name, download.blocks, download.media_type)
    reply.headers["Goldloop-Notes"] = json.dumps(download.notes)
    return reply
