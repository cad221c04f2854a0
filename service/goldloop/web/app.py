"""The Flask application: the API, the pages, and what every response has in common."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from flask import Request, Response, current_app, jsonify, request
from flask_openapi import OpenAPI
from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from werkzeug.exceptions import HTTPException, InternalServerError, RequestEntityTooLarge
from werkzeug.routing import PathConverter, Rule

import goldloop_ui
from goldloop import api, pages
from goldloop.addresses import API_PREFIX
from goldloop.api.shared import Problem, json_response, limit_size
from goldloop.api.spec import description
from goldloop.errors import Refusal
from goldloop.formats.rows import MAX_FILE_BYTES
from goldloop.languages import translate
from goldloop.pages.layout import POLICY, STRICT_POLICY
from goldloop.people import access, audit
from goldloop.pool import previews
from goldloop.store import Store, outages
from goldloop.values import describe
from goldloop.web import hosts, receipts, request_log
from goldloop.words import phrase

SECURITY_HEADERS = {
    POLICY: STRICT_POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class _AnyText(PathConverter):
    """An item's id may even start with a slash."""

    regex = "(?s:.+?)"
    part_isolating = False


class _Rule(Rule):
    def _compile_builder(self, append_unknown: bool = True) -> Callable[..., tuple[str, str]]:
        """On first use: compiling each route's link builders is most of making the application."""
        builder = cache(partial(super()._compile_builder, append_unknown))
        return lambda rule, /, **values: builder()(rule, **values)


class _Request(Request):
    def _load_form_data(self) -> None:
        """flask-openapi tries each field as JSON, and expects no other fault than bad syntax."""
        super()._load_form_data()
        for name, value in self.form.items(multi=True):
            try:
                with suppress(json.JSONDecodeError):
                    json.loads(value)
            except ValueError, RecursionError:
                raise Refusal(f"The field {name[:50]!r} is too long or too deep.") from None

    def get_json(self, *_: Any, **__: Any) -> Any:
        """No body is an empty object, and a broken one is refused with the place of its fault."""
        if not self.get_data():
            return {}
        # Another site's form can post without asking first, but never with this content type.
        if not self.is_json:
            raise Refusal("Send the body as JSON, with `Content-Type: application/json`.")
        try:
            body = json.loads(self.get_data())
        except (ValueError, RecursionError) as error:
            raise Refusal(f"The body is not valid JSON: {error}") from error
        if not isinstance(body, dict):
            raise Refusal("The body must be a JSON object.")
        return body


def create_app(store: Store) -> OpenAPI:
    ui = Path(goldloop_ui.__file__).parent
    app = OpenAPI(
        __name__,
        validation_error_callback=_invalid,
        doc_ui=False,
        template_folder=ui / "templates",
        static_folder=ui / "static",
    )
    app.request_class, app.url_rule_class = _Request, _Rule
    # No view or hook is a coroutine, and asking each is a tenth of Flask's work.
    app.ensure_sync = lambda func: func  # type: ignore[method-assign]
    app.extensions["goldloop"] = store
    app.url_map.merge_slashes = False
    app.url_map.converters["path"] = _AnyText
    request_log.register(app)
    app.before_request(hosts.check)
    app.before_request(limit_size)
    app.before_request(access.authorise)
    app.after_request(_secure)
    app.after_request(audit.record)
    app.after_request(receipts.record)
    app.register_error_handler(Exception, _failure)
    app.register_error_handler(IntegrityError, _collision)
    app.register_error_handler(HTTPException, _http_error)
    for blueprint in api.BLUEPRINTS:
        app.register_api(blueprint)
    pages.register(app)
    app.jinja_env.globals["upload_limits"] = {"file": MAX_FILE_BYTES, "preview": previews.MAX_BYTES}

    @access.allow(access.Rule.ANYONE)
    def health() -> Response:
        with store.read() as session:
            session.execute(select(1))
        return jsonify(status="ok")

    app.add_url_rule("/health", view_func=health)
    spec = access.allow(access.Rule.ANYONE)(lambda: description())
    app.add_url_rule(f"{API_PREFIX}/openapi.json", "openapi", spec)
    return app


def _secure(response: Response) -> Response:
    for name, value in SECURITY_HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _problem(message: str, status: int) -> Response:
    if request.path.startswith("/api/"):
        error = translate(message).encode(errors="replace").decode()
        return json_response(Problem(error=error), status)
    return pages.problem(message, status)


def _failure(error: Exception) -> Response:
    if outage := outages.behind(error):
        current_app.logger.warning("%s %s", str(outage), error)
    if not isinstance(refusal := outage or error, Refusal):
        raise error
    return _problem(str(refusal), refusal.status)


def _invalid(error: ValidationError) -> Response:
    return _problem(describe(error), 422)


def _collision(error: IntegrityError) -> Response:
    current_app.logger.warning("Two writes collided: %s", error.orig)
    return _problem("Someone else has just taken that name. Nothing was changed.", 409)


def _http_error(error: HTTPException) -> Response:
    message = error.description or error.name
    if isinstance(error, RequestEntityTooLarge):
        message = f"This request is over the limit of {request.max_content_length:,} bytes."
    elif error.code == 404:
        message = phrase("There is nothing at this address.")
    elif isinstance(error, InternalServerError):
        message = phrase("The server failed, and changed nothing. Its log has the cause.")
    response = _problem(message, error.code or 500)
    response.headers.extend(pair for pair in error.get_headers() if pair[0] == "Allow")
    return response
