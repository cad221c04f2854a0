"""Finding items, and acting on many at once."""

from typing import Self

from pydantic import model_validator

from goldloop.api.shared import ProjectPath, Routes, Started, started
from goldloop.people.access import Rule, caller, reading, store, writing
from goldloop.search import segments
from goldloop.workshop import bulk, explore, selection

route = Routes("explore")


class Actions(bulk.Action):
    items: bulk.Keys | None = None
    filter: selection.Filter | None = None
    """In place of `items`: everything that matches. An empty filter matches every item."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.items is None) == (self.filter is None):
            raise ValueError("give either items or filter")
        return self


@route("GET", "/projects/<project>/items", Rule.MANAGE)
def list_items(path: ProjectPath, query: explore.ItemsQuery) -> explore.Items:
    """Search and filter the items. A sealed Test is left out."""
    with reading() as (session, project):
        return explore.page(store(), session, project, query)


@route("POST", "/projects/<project>/actions", Rule.MANAGE)
def post_action(path: ProjectPath, body: Actions) -> bulk.Acted:
    """Tag, queue, send to review, exclude or describe items. For many, the reply has a job."""
    action, user_id = bulk.Action(**body.model_dump(exclude={"items", "filter"})), caller().user.id
    with reading() as (session, project):
        found = body.filter and selection.select_items(store(), session, project, body.filter)
        ids = found.ids.tolist() if found else bulk.ids_of(session, project, body.items or [])
    with writing() as (session, project):
        if found and found.behind:
            bulk.check(action, None)
            wanted = body.model_dump(mode="json", include={"filter"})
            return bulk.pending(bulk.submit(session, project, user_id, action, **wanted))
        return bulk.act(store(), session, project, user_id, action, ids)


@route("POST", "/projects/<project>/index", Rule.MANAGE, 202)
def start_indexing(path: ProjectPath) -> Started:
    """Bring the search index up to date. Workers also do so by themselves."""
    with writing() as (session, project):
        return started(segments.start(session, project))
