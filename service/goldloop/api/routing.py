"""What the route modules share."""

from collections.abc import Callable
from functools import wraps
from typing import Any, get_type_hints

from flask import Response, request
from flask_openapi import APIBlueprint, FileStorage
from pydantic import BaseModel

from goldloop import imports
from goldloop.access import Rule, ViewFunction, allow, caller, store
from goldloop.errors import Refusal
from goldloop.jobs import JobView
from goldloop.settings import API_PREFIX
from goldloop.store.tables import Job
from goldloop.values import ItemId, View

PREFIX = API_PREFIX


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
        self.blueprint = APIBlueprint(
            name, __name__, url_prefix=PREFIX, abp_tags=[{"name": name.capitalize()}]
        )

    def __call__(
        self, method: str, path: str, rule: Rule, status: int = 200
    ) -> Callable[[ViewFunction], ViewFunction]:
        def register(view: ViewFunction) -> ViewFunction:
            @wraps(view)
            def respond(**parts: Any) -> Response:
                reply = view(**parts)
                return reply if isinstance(reply, Response) else json_response(reply, status)

            returned = get_type_hints(view)["return"]
            getattr(self.blueprint, method.lower())(
                path,
                operation_id=view.__name__,
                responses={status: None if returned is Response else returned, "4XX": Problem},
                security=None if rule == Rule.ANYONE else [{"token": []}],
            )(allow(rule)(respond))
            return view

        return register
