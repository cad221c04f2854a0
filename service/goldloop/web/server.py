"""Running the web service, with its own workers when there is no Redis."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode, urlsplit

from waitress.server import create_server
from waitress.task import ThreadedTaskDispatcher

from goldloop import jobs
from goldloop.api.shared import MAX_UPLOAD_BYTES
from goldloop.errors import Refusal
from goldloop.operating.processes import settle, stop_on_terminate, workers_running
from goldloop.people import accounts
from goldloop.store import Store
from goldloop.web import gate, local, nearby
from goldloop.web.app import create_app

THREADS = 8
# By how their addresses end. Annotators' threads mostly wait at the desk, to be served together.
LANES = {("/predict", "/stream"): THREADS, ("/assignments", "/answer"): 32}
CONNECTIONS = 1_000


@dataclass(frozen=True)
class Server:
    store: Store
    url: str
    waitress: Any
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
            self.waitress.run()


class _Lanes(ThreadedTaskDispatcher):
    """Annotators have threads of their own, as do requests that wait for the predictor."""

    def __init__(self) -> None:
        super().__init__()
        self.set_thread_count(THREADS)
        self.lanes = {endings: ThreadedTaskDispatcher() for endings in LANES}
        for endings, lane in self.lanes.items():
            lane.set_thread_count(LANES[endings])

    def add_task(self, task: Any) -> None:
        path = getattr(task.requests[0], "path", "")
        for endings, lane in self.lanes.items():
            if path.endswith(endings):
                return lane.add_task(task)
        return super().add_task(task)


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
            _dispatcher=_Lanes(),
            connection_limit=CONNECTIONS,
            asyncore_use_poll=True,
            max_request_body_size=MAX_UPLOAD_BYTES,
            ident="goldloop",
            # Only `access.address` reads one, and it keeps the true peer beside it.
            clear_untrusted_proxy_headers=False,
        )
        gate.guard(server, gate.allowance_of(app))
        store.settings.url_file.write_text(url, encoding="utf-8")
        loopback_url = url if urlsplit(url).hostname in ("127.0.0.1", "::1", "localhost") else None
        yield Server(store, store.settings.public_url or url, server, loopback_url)
