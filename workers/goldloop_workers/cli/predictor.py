"""`goldloop predictor`."""

import os
import socket
import sys
import threading
from typing import Any

import click

from goldloop.cli.shared import DEFAULT_PORT, open_store
from goldloop_workers.cli.worker import NICENESS

THREADS = 16
SECRET_CHARACTERS = 16


@click.command()
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", default=DEFAULT_PORT + 1, type=click.IntRange(0, 65535))
@click.option("--supervised", "descriptor", type=int, hidden=True)
def predictor(host: str, port: int, descriptor: int | None) -> None:
    """Answer the service's predictions on another machine."""
    from werkzeug import Request

    from goldloop.models.inquiries import MAX_REQUEST_BYTES
    from goldloop.operating import logs
    from goldloop.operating.processes import settle, stop_on_terminate
    from goldloop.web import gate
    from goldloop.web.server import bind
    from goldloop_workers.predictor.app import Predictor

    def leave_with_parent() -> None:
        sys.stdin.read()
        os._exit(0)

    if descriptor is None:
        logs.say_more()
    store = open_store("predictor")
    if len(store.settings.predictor_secret) < SECRET_CHARACTERS:
        raise click.ClickException(
            f"Set GOLDLOOP_PREDICTOR_SECRET to at least {SECRET_CHARACTERS} random characters, "
            "here and for the service. On one machine, `goldloop serve` runs a predictor itself."
        )
    os.nice(NICENESS["rounds"])
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    answerer = Predictor(store)
    app = Request.application(answerer.respond)
    # A form's images grow by a third in base64.
    most = 2 * MAX_REQUEST_BYTES
    limits: dict[str, Any] = {"threads": THREADS, "max_request_body_size": most}
    if descriptor is None:
        server, url = bind(app, host, port, **limits)
        gate.guard(
            server, lambda _, __, sent: most * answerer.admits(sent.get("AUTHORIZATION", ""))
        )
        click.echo(f"The predictor is at {url}. Give the service that as GOLDLOOP_PREDICTOR_URL.")
    else:
        from waitress.server import create_server

        threading.Thread(target=leave_with_parent, daemon=True).start()
        server = create_server(app, sockets=[socket.socket(fileno=descriptor)], **limits)
    settle()
    with stop_on_terminate():
        server.run()
    # A model that is being loaded would hold up an ordinary exit.
    os._exit(0)
