"""Logs the requests that are refused, slow or fail. The others cost two readings of the clock."""

import logging
import time
from typing import Any

from flask import Flask, Response, g, request

from goldloop.operating.logs import facts
from goldloop.people import access

SLOW_SECONDS = 1.0

log = logging.getLogger(__name__)


def register(app: Flask) -> None:
    """Call this before adding other hooks, so that their time counts."""
    app.before_request(_start)
    app.after_request(_end)
    # Flask's own line holds the address.
    app.log_exception = _failed  # type: ignore[method-assign]


def _start() -> None:
    g.started = time.monotonic()


def _end(response: Response) -> Response:
    status = response.status_code
    if status >= 400 and status != 500:
        log.info("Request refused", extra=_facts(status))
    elif status < 400 and time.monotonic() - g.started >= SLOW_SECONDS:
        log.info("Request was slow", extra=_facts(status))
    return response


def _failed(exc_info: Any) -> None:
    log.error("Request failed", exc_info=exc_info, extra=_facts(500))


def _facts(status: int) -> dict[str, Any]:
    caller = g.get("caller")
    return facts(
        route=request.url_rule and f"{request.method} {request.url_rule.rule}",
        status=status,
        seconds=round(time.monotonic() - g.started, 3),
        user=caller and caller.user.id,
        project=(caller and caller.project_id) or None,
        peer=access.address(),
    )
