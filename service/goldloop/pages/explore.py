"""Finding items, and acting on many at once."""

from typing import Any, get_origin
from urllib.parse import urlencode

from flask import Blueprint, Response, request
from pydantic import ValidationError

from goldloop import jobs
from goldloop.crowd import sources
from goldloop.errors import Refusal
from goldloop.pages.layout import render
from goldloop.people.access import Rule, allow, reading, store
from goldloop.scheme import classes
from goldloop.store.states import ItemState, Split
from goldloop.values import describe
from goldloop.workshop import explore, selection

pages = Blueprint("explore_pages", __name__, url_prefix="/projects/<project>")

FIELDS = {each.alias or name: each for name, each in explore.ItemsQuery.model_fields.items()}
PAGING = ("order", "count", "offset")


def _address(asked: dict[str, Any], **changed: Any) -> str:
    kept = {name: value for name, value in (asked | {"offset": 0} | changed).items() if value}
    return f"?{urlencode(kept, doseq=True)}"


@pages.get("/explore")
@allow(Rule.MANAGE)
def items(project: str) -> Response:
    """A filter that cannot be used is explained beside the form, so that it can be put right."""
    asked = {name: list(filter(None, request.args.getlist(name))) for name in FIELDS}
    asked["class"] += request.args.getlist("label")
    given = {
        name: values if get_origin(FIELDS[name].annotation) is list else values[0]
        for name, values in asked.items()
        if values
    }
    found, query, problem, status = None, None, "", 200
    with reading() as (session, row):
        try:
            query = explore.ItemsQuery.model_validate(given)
            found = explore.page(store(), session, row, query)
        except ValidationError as error:
            problem, status = describe(error), Refusal.status
        except Refusal as refusal:
            problem, status = str(refusal), refusal.status
        return render(
            "explore.html",
            status,
            project=row,
            found=found,
            query=query,
            problem=problem,
            asked=asked,
            filter={name: value for name, value in given.items() if name not in PAGING},
            address=lambda **changed: _address(asked, **changed),
            nearest=selection.NEAREST,
            splits=[each for each in Split if row.unsealed or each != Split.TEST],
            states=list(ItemState),
            classes=list(classes.scheme(session, row).names.values()),
            annotators=sorted({each.name for each in sources.voices(session, row).values()}),
            suggestions=explore.suggestions(session, row),
            jobs=jobs.recent(session, row, 3, [jobs.Kind.BULK]),
            unserved=jobs.unserved_queues(session),
        )
