"""The audit log: who did what, and when. One hook covers every route, a new one included."""

import logging
import sqlite3
import time
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

from flask import Response, current_app, g, request
from pydantic import Field
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session
from werkzeug.exceptions import HTTPException

from goldloop.errors import Refusal
from goldloop.people import access
from goldloop.people.access import Rule
from goldloop.projects import ProjectSettings
from goldloop.store import Store
from goldloop.store.tables import Event
from goldloop.values import Input, Name, View

# Labelling and reviewing have records of their own.
ORDINARY = (Rule.LABEL, Rule.REVIEW)
# These change nothing, or are production's traffic. So are the views named `preview_…`.
QUIET = ("predict", "send_to_stream")
# Only these fields are kept. Any other may hold a secret or an item's text, as its id may.
VALUES = (
    *("role", "existing", "disabled", "copies", "format", "split", "tier", "test", "gold"),
    *("dry_run", "action", "size", "round", "number", "release", "job", "webhook"),
    *("answer_price", "hourly_price", "review_price", "quota", "paused", "set_aside"),
    *ProjectSettings.model_fields,
)
WITHOUT_VALUE = ("classes", "guidelines")
# The groups of routes in which `name` is a person's, a project's or a release's.
NAMING = ("people", "admin", "projects", "releases", "team")
MAX_CHARACTERS = 200
# Anyone can be refused without limit, so a refusal like one of the latest is not kept again.
REPEAT_SECONDS, REPEAT_EVENTS = 60, 100

log = logging.getLogger(__name__)


class Wanted(Input):
    person: Name | None = None
    project: Name | None = None
    action: Name | None = None
    before: Annotated[int, Field(ge=1, lt=2**63)] | None = None
    """The `next` of the page before."""
    limit: Annotated[int, Field(ge=1, le=1_000)] = 100


class EventView(View):
    id: int
    created_at: datetime
    person: str | None
    """Null for a command on the server's machine, and for a stranger."""
    action: str
    """For a request, its `operationId` in the API's description."""
    project: str | None
    details: dict[str, str]
    refused: bool
    address: str | None


class Page(View):
    events: list[EventView]
    """Newest first."""
    next: int | None


def page(session: Session, wanted: Wanted) -> Page:
    same = wanted.model_dump(include={"person", "project", "action"}, exclude_none=True)
    found = select(Event).filter_by(**same).order_by(Event.id.desc()).limit(wanted.limit + 1)
    rows = session.scalars(found.where(Event.id < wanted.before) if wanted.before else found).all()
    events = [EventView.model_validate(each) for each in rows[: wanted.limit]]
    return Page(events=events, next=events[-1].id if len(rows) > wanted.limit else None)


def note(store: Store, action: str, project: str | None = None, **details: object) -> None:
    """For a command that works on the store itself."""
    with store.write() as session:
        said = {name: str(value) for name, value in details.items()}
        session.add(Event(action=action, project=project, details=said))


def attribute(name: str) -> None:
    """Say whose account a request that has no credential is about."""
    g.person = name


def record(response: Response) -> Response:
    """Runs after each request, and keeps those that changed or downloaded something."""
    view = current_app.view_functions.get(request.endpoint or "")
    rule, status = getattr(view, "rule", None), response.status_code
    if view is None or rule is None or not _is_notable(view.__name__, rule, response):
        return response
    # Input that was turned down did nothing, but a missing right or a wrong password is of note.
    if status >= 400 and status not in ((401, 429) if rule == Rule.ANYONE else (403,)):
        return response
    details = _details(response)
    event = Event(
        action=view.__name__,
        person=g.caller.user.name if "caller" in g else g.get("person"),
        project=(request.view_args or {}).get("project"),
        details=details,
        refused=status >= 400,
        address=access.address(),
    )
    if view.__name__ == "create_project":
        event.project = details.pop("name", None)
    try:
        with access.store().write() as session:
            if not (event.refused and _is_repeat(session, event)):
                session.add(event)
    except SQLAlchemyError, sqlite3.Error:
        # What was done stays done, so the caller must still hear of it.
        log.exception("Cannot write to the audit log")
    return response


def _is_notable(action: str, rule: Rule, response: Response) -> bool:
    if "person" in g or response.headers.get("Content-Disposition", "").startswith("attachment"):
        return True
    if request.method in access.SAFE_METHODS:
        return response.status_code == 403 and "caller" in g
    quiet = rule in ORDINARY or action in QUIET or action.startswith("preview_")
    return not (quiet or "Idempotent-Replayed" in response.headers)


def _details(response: Response) -> dict[str, str]:
    given: dict[str, Any] = {}
    if response.status_code < 400:
        given = request.args.to_dict(flat=False) | _body()
    given |= request.view_args or {}
    if response.status_code == 202:
        given["job"] = (response.get_json().get("job") or {}).get("id")
    # People type their passwords into the field for a name.
    naming = request.blueprint in NAMING and "caller" in g
    return {
        name: "given" if name in WITHOUT_VALUE else _in_words(value)
        for name, value in given.items()
        if name in VALUES or (naming and name == "name")
    }


def _body() -> dict[str, Any]:
    """A view that takes no body has not looked at it, so it may be anything."""
    with suppress(Refusal, HTTPException):
        return request.form.to_dict() if request.form else dict(request.get_json())
    return {}


def _in_words(value: Any) -> str:
    words = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    words = words.lower() if value is None or isinstance(value, bool) else words
    return "".join(filter(str.isprintable, words[:MAX_CHARACTERS]))


def _is_repeat(session: Session, event: Event) -> bool:
    latest = select(Event).order_by(Event.id.desc()).limit(REPEAT_EVENTS)
    same = ("action", "person", "project", "refused", "address")
    return any(
        each.created_at > time.time() - REPEAT_SECONDS
        and all(getattr(each, name) == getattr(event, name) for name in same)
        for each in session.scalars(latest)
    )
