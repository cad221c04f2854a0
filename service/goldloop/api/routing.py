"""What the route modules share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from flask import Response, request
from flask_openapi import APIBlueprint, FileStorage
from pydantic import BaseModel

from goldloop import imports, receipts
from goldloop.access import Rule, ViewFunction, allow, caller, store
from goldloop.addresses import API_PREFIX
from goldloop.errors import Refusal
from goldloop.jobs import JobView
from goldloop.store.tables import Job
from goldloop.values import ItemId, View

ROUTES: list[tuple[str, str, str, Rule, int, Callable[..., Any]]] = []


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


class Routes:
    """A group of routes. A view's return type is both its reply and that reply's documentation."""

    def __init__(self, name: str) -> None:
        self.blueprint = APIBlueprint(name, __name__, url_prefix=API_PREFIX, doc_ui=False)

    def __call__(
        self, method: str, path: str, rule: Rule, status: int = 200
    ) -> Callable[[ViewFunction], ViewFunction]:
        def register(view: ViewFunction) -> ViewFunction:
            @wraps(view)
            def respond(**parts: Any) -> Response:
                reply = receipts.recognise() or view(**parts)
                return reply if isinstance(reply, Response) else json_response(reply, status)

            getattr(self.blueprint, method.lower())(path)(allow(rule)(respond))
            ROUTES.append((self.blueprint.name, method, path, rule, status, view))
            return view

        return register
