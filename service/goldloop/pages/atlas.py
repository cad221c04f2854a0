"""The map of the pool, and classes that may be missing."""

from flask import Blueprint, Response

from goldloop import jobs
from goldloop.pages.layout import render
from goldloop.people.access import Rule, allow, reading
from goldloop.store.states import JobState
from goldloop.workshop import suggestions

pages = Blueprint("atlas_pages", __name__, url_prefix="/projects/<project>")


@pages.get("/map")
@allow(Rule.MANAGE)
def pool_map(project: str) -> Response:
    with reading() as (session, row):
        latest = jobs.recent(session, row, 1, [jobs.Kind.ENCODE, jobs.Kind.MAP])
        found = suggestions.current(session, row)
        news = [job for job in latest if job.state != JobState.DONE or not found.drawn_at]
        unserved = jobs.unserved_queues(session) if news else []
        return render("map.html", project=row, found=found, jobs=news, unserved=unserved)
