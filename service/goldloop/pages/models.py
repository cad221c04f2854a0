"""The model's page: trying it, calling it, taking it away, and its stream's drift."""

from flask import Blueprint, Response

from goldloop.models import packages, rounds, streams
from goldloop.pages.layout import render
from goldloop.people.access import Rule, allow, base_url, reading

pages = Blueprint("models_pages", __name__, url_prefix="/projects/<project>")


@pages.get("/model")
@allow(Rule.WATCH)
def model(project: str) -> Response:
    with reading() as (session, row):
        latest = [
            it for it in rounds.recorded(session, row, 1) if packages.has_model(row, it.labels)
        ]
        return render(
            "model.html",
            project=row,
            latest=next(iter(latest), None),
            stream=streams.view(session, row),
            server=base_url(),
        )
