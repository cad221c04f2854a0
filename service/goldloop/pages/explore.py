"""Finding items, and acting on many at once."""

from flask import Blueprint, Response

from goldloop.access import Rule, allow, reading
from goldloop.pages.layout import render

pages = Blueprint("explore_pages", __name__, url_prefix="/projects/<project>")


@pages.get("/explore")
@allow(Rule.MANAGE)
def items(project: str) -> Response:
    with reading() as (_, row):
        return render("explore.html", project=row)
