"""Named releases."""

from flask import Blueprint, Response

from goldloop import jobs
from goldloop.outputs import comparisons, exports, releases
from goldloop.pages.layout import render
from goldloop.people.access import Rule, allow, reading, store
from goldloop.store.states import JobState

pages = Blueprint("releases_pages", __name__, url_prefix="/projects/<project>")


@pages.get("/releases")
@allow(Rule.MANAGE)
def overview(project: str) -> Response:
    with reading() as (session, row):
        comparing = jobs.recent(session, row, 1, [jobs.Kind.COMPARE])
        done = [job.id for job in comparing if job.state == JobState.DONE]
        return render(
            "releases.html",
            project=row,
            releases=releases.listed(session, row),
            formats=exports.formats(row),
            jobs=jobs.recent(session, row, 1, [jobs.Kind.RELEASE]),
            comparing=comparing,
            found=comparisons.get(store(), session, row, done[0]) if done else None,
            unserved=jobs.unserved_queues(session),
        )
