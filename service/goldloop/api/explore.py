"""Finding items, and acting on many at once."""

from goldloop import bulk
from goldloop.access import Rule, caller, store, writing
from goldloop.api.routing import ProjectPath, Routes

route = Routes("explore")


class Actions(bulk.Action):
    items: bulk.Keys


@route("POST", "/projects/<project>/actions", Rule.MANAGE)
def post_action(path: ProjectPath, body: Actions) -> bulk.Acted:
    """Tag, queue, send to review, exclude or describe items. For many, the reply has a job."""
    action = bulk.Action(**body.model_dump(exclude={"items"}))
    with writing() as (session, project):
        ids = bulk.ids_of(session, project, body.items)
        return bulk.act(store(), session, project, caller().user.id, action, ids)
