"""What the route modules share."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, NamedTuple

from flask import Response, current_app, request
from flask_openapi import APIBlueprint, FileStorage
from pydantic import BaseModel

from goldloop.addresses import API_PREFIX, segment
from goldloop.errors import Refusal
from goldloop.formats.rows import MAX_FILE_BYTES
from goldloop.jobs import JobView
from goldloop.people.access import Rule, allow, caller, store
from goldloop.pool import imports
from goldloop.store.tables import Job
from goldloop.values import ItemId, View
from goldloop.web import receipts

MAX_JSON_BYTES = 5_000_000
# A file's form has a few fields around it.
FORM_BYTES = 100_000
MAX_UPLOAD_BYTES = MAX_FILE_BYTES + FORM_BYTES


class Route(NamedTuple):
    group: str
    method: str
    path: str
    rule: Rule
    status: int
    view: Callable[..., Any]


ROUTES: list[Route] = []


class Problem(View):
    error: str


class Done(View):
    ok: bool = True


class Started(View):
    job: JobView


class ProjectPath(BaseModel):
    project: str


class ItemPath(ProjectPath):
    item: ItemId


def started(job: Job) -> Started:
    return Started(job=JobView.model_validate(job))


def uploaded(file: FileStorage) -> imports.Kept:
    if len(request.files.getlist("file")) != 1:
        raise Refusal("Attach one file as `file`. With curl, that is -F file=@PATH.")
    if request.args:
        raise Refusal("Send an import's options as form fields, not in the address.")
    return imports.keep(store(), caller().project_id, file.filename or "", file.stream)


def json_response(reply: BaseModel, status: int = 200) -> Response:
    return Response(reply.model_dump_json(), status, mimetype="application/json")


def attachment(name: str, content: Iterable[bytes], media_type: str) -> Response:
    """A download. Given a file, the server would read it in the thread that serves everyone."""
    # `curl -J` reads only the first form, which cannot hold every name.
    plain = f"filename={name}; " if segment(name) == name else ""
    disposition = f"attachment; {plain}filename*=UTF-8''{segment(name)}"
    return Response(content, content_type=media_type, headers={"Content-Disposition": disposition})


def csv_attachment(name: str, content: Iterable[bytes]) -> Response:
    return attachment(f"{name}.csv", content, "text/csv; charset=utf-8")


def limit_size() -> None:
    """Runs before each request."""
    view = current_app.view_functions.get(request.endpoint or "")
    request.max_content_length = getattr(view, "most_bytes", MAX_JSON_BYTES)


class Routes:
    """A group of routes. A view's return type is both its reply and that reply's documentation."""

    def __init__(self, name: str) -> None:
        self.blueprint = APIBlueprint(name, __name__, url_prefix=API_PREFIX, doc_ui=False)

    def __call__[ViewFunction: Callable[..., Any]](
        self,
        method: str,
        path: str,
        rule: Rule,
        status: int = 200,
        most_bytes: int = MAX_JSON_BYTES,
    ) -> Callable[[ViewFunction], ViewFunction]:
        def register(view: ViewFunction) -> ViewFunction:
            @wraps(view)
            def respond(**parts: Any) -> Response:
                reply = receipts.recognise() or view(**parts)
                return reply if isinstance(reply, Response) else json_response(reply, status)

            respond.most_bytes = most_bytes  # type: ignore[attr-defined]
            getattr(self.blueprint, method.lower())(path)(allow(rule)(respond))
            ROUTES.append(Route(self.blueprint.name, method, path, rule, status, view))
            return view

        return register
