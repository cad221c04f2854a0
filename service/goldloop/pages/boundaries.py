"""Pairs of classes that the model confuses."""

from flask import Blueprint, Response

from goldloop import jobs
from goldloop.pages.layout import query, render
from goldloop.people.access import Rule, allow, reading
from goldloop.scheme import classes
from goldloop.workshop import boundaries

pages = Blueprint("boundaries_pages", __name__, url_prefix="/projects/<project>")


@pages.get("/boundaries")
@allow(Rule.MANAGE)
def pairs(project: str) -> Response:
    with reading() as (session, row):
        return render(
            "boundaries.html",
            project=row,
            found=boundaries.ranked(session, row, query(boundaries.Query)),
            names=list(classes.scheme(session, row).names.values()),
            jobs=boundaries.recent(session, row),
            unserved=jobs.unserved_queues(session),
        )
