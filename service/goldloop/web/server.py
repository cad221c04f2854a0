"""Running the web service, with its own workers when there is no Redis."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode, urlsplit

from waitress import wasyncore
from waitress.server import create_server

from goldloop import jobs
from goldloop.api.shared import MAX_UPLOAD_BYTES
from goldloop.errors import Refusal
from goldloop.operating.processes import settle, stop_on_terminate, workers_running
from goldloop.people import accounts
from goldloop.store import Store
from goldloop.web import gate, local, nearby
from goldloop.web.app import create_app
from goldloop.web.lanes import Lanes

CONNECTIONS = 1_000
# Waitress closes idle connections between looks.
LOOK_SECONDS = 1.0


@dataclass(frozen=True)
class Server:
    store: Store
    url: str
    # Waitress's sockets, by their numbers.
    sockets: dict[int, Any]
    lanes: Lanes
    loopback_url: str | None = None

    def sign_in_link(self, path: str = "/") -> str:
        """A one-time link that signs the operator in."""
        with self.store.write() as session:
            user = accounts.operator(session)
            secret = accounts.issue_token(session, user.id, accounts.TokenKind.LINK)
        query = "" if path == "/" else "?" + urlencode({"next": path})
        return f"{self.url}/link/{secret}{query}"

    def run(self) -> None:
        settle()
        with ExitStack() as stack:
            # With Redis there may be no worker, and then a command must run its own job.
            if self.loopback_url and not self.store.dispatcher:
                token = stack.enter_context(local.token_for(self.store))
                stack.enter_context(nearby.published(self.store.settings, self.loopback_url, token))
            stack.callback(self.lanes.shutdown)
            while self.sockets:
                wasyncore.poll2(LOOK_SECONDS, self.sockets)
                self.lanes.serve_party()


def bind(app: Any, host: str, port: int, **options: Any) -> tuple[Any, str]:
    """A waitress server that has taken the port, and its URL."""
    try:
        server: Any = create_server(app, host=host, port=port, **options)
    except (OSError, ValueError) as error:
        cause = f"Cannot listen on {host}:{port}: {error}. Choose another with --port."
        raise Refusal(cause) from error
    name = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    return server, f"http://{name}:{port or server.effective_port}"


@contextmanager
def listening(store: Store, host: str, port: int) -> Iterator[Server]:
    """Take the port and start the workers. Requests are answered once `run` is called."""
    with stop_on_terminate(), workers_running([] if store.dispatcher else jobs.Queue):
        server, url = bind(
            app := create_app(store),
            host,
            port,
            map=(sockets := dict[int, Any]()),
            _dispatcher=(lanes := Lanes()),
            connection_limit=CONNECTIONS,
            max_request_body_size=MAX_UPLOAD_BYTES,
            ident="goldloop",
            # Only `access.address` reads one, and it keeps the true peer beside it.
            clear_untrusted_proxy_headers=False,
        )
        gate.guard(server, gate.allowance_of(app))
        store.settings.url_file.write_text(url, encoding="utf-8")
        loopback_url = url if urlsplit(url).hostname in ("127.0.0.1", "::1", "localhost") else None
        yield Server(store, store.settings.public_url or url, sockets, lanes, loopback_url)
