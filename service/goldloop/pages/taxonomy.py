"""Editing and changing the classes."""

from flask import Blueprint, Response

from goldloop import jobs
from goldloop.pages.layout import render
from goldloop.people.access import Rule, allow, reading
from goldloop.scheme import revisions, taxonomy, taxonomy_yaml
from goldloop.tasks import TASKS

pages = Blueprint("taxonomy_pages", __name__, url_prefix="/projects/<project>")


@pages.get("/classes")
@allow(Rule.MANAGE)
def editor(project: str) -> Response:
    with reading() as (session, row):
        found = taxonomy.view(session, row)
        return render(
            "classes.html",
            project=row,
            task=TASKS[row.task],
            taxonomy=found,
            tree=list(taxonomy_yaml.in_tree_order(found.classes)),
            versions=revisions.history(session, row),
            jobs=jobs.recent(session, row, 1, [jobs.Kind.RECLASS]),
            unserved=jobs.unserved_queues(session),
        )
