"""Predictions."""

import base64

from flask import request
from pydantic import ValidationError

from goldloop.api.shared import ProjectPath, Routes
from goldloop.errors import Refusal
from goldloop.models import serving
from goldloop.models.inquiries import MAX_ITEMS, MAX_REQUEST_BYTES, Batch, Inquiry, Predictions
from goldloop.people.access import Rule, caller, store
from goldloop.values import describe

route = Routes("serving")


@route.blueprint.before_request
def read_form() -> None:
    """Once a form has been read, the JSON body is an empty one."""
    if request.method == "POST" and request.mimetype == "multipart/form-data":
        request.max_form_parts = 2 * MAX_ITEMS
        request.get_data(parse_form_data=True)


def with_form[Body: Batch](body: Body) -> Body:
    """The body, or what came as a form in its place."""
    if not (request.files or request.form):
        return body
    images = [
        {"id": file.filename or None, "image": base64.b64encode(file.read()).decode()}
        for file in request.files.getlist("file")
    ]
    try:
        return body.model_validate(request.form.to_dict() | {"items": images or None})
    except ValidationError as error:
        raise Refusal(describe(error)) from error


@route("POST", "/projects/<project>/predict", Rule.PREDICT, most_bytes=MAX_REQUEST_BYTES)
def predict(path: ProjectPath, body: Inquiry) -> Predictions:
    """Ask the model about texts, records or images. Nothing is stored."""
    body = with_form(body)
    given = serving.items_of(body)
    return serving.ask(store(), caller().project_id, given, body.wait, body.round)[1]
