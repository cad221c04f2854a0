"""Production items, and their drift."""

from goldloop.api.serving import read_form, with_form
from goldloop.api.shared import ProjectPath, Routes
from goldloop.jobs import JobView
from goldloop.models import arrivals, streams
from goldloop.models.inquiries import MAX_REQUEST_BYTES
from goldloop.people.access import Rule, caller, reading, store, writing
from goldloop.values import View

route = Routes("streams")
route.blueprint.before_request(read_form)


class Sent(View):
    job: JobView | None
    """Null if nothing waits."""


@route("POST", "/projects/<project>/stream", Rule.MANAGE, most_bytes=MAX_REQUEST_BYTES)
def send_to_stream(path: ProjectPath, body: streams.Delivery) -> streams.Streamed:
    """Predict production items, and keep those that are worth a label. The rest are not stored."""
    return streams.receive(store(), caller().project_id, with_form(body))


@route("GET", "/projects/<project>/stream", Rule.WATCH)
def get_stream(path: ProjectPath) -> streams.StreamView:
    """Read the stream's limits, its counts, and its drift from the pool."""
    with reading() as (session, project):
        return streams.view(session, project)


@route("PATCH", "/projects/<project>/stream", Rule.MANAGE)
def limit_stream(path: ProjectPath, body: streams.Limits) -> streams.StreamView:
    """Set how much of the stream is kept."""
    with writing() as (session, project):
        streams.change(session, project, body)
        return streams.view(session, project)


@route("POST", "/projects/<project>/stream/import", Rule.MANAGE, 202)
def import_kept(path: ProjectPath) -> Sent:
    """Import and queue the next batch of kept items now. Workers otherwise do it when it is due."""
    job = arrivals.send(store(), caller().project_id, again=True)
    return Sent(job=job and JobView.model_validate(job))
