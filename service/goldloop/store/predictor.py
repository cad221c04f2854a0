"""The line to the predictor, which is started on first use unless the operator runs one."""

import os
import secrets
import socket
import threading
from contextlib import ExitStack
from tempfile import TemporaryDirectory

import httpx

from goldloop.errors import Refusal, Unavailable
from goldloop.operating import processes
from goldloop.settings import Settings

TIMEOUT = httpx.Timeout(600, connect=5)


def _client(url: str, secret: str, path: str | None = None) -> httpx.Client:
    """With a transport of its own, it goes through no proxy."""
    headers = {"Authorization": f"Bearer {secret}", "Content-Type": "application/json"}
    transport = httpx.HTTPTransport(uds=path)
    return httpx.Client(base_url=url, headers=headers, timeout=TIMEOUT, transport=transport)


class Predictor:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._http: httpx.Client | None = None
        self._open = ExitStack()
        self._lock = threading.Lock()

    def ask(self, question: str) -> bytes:
        """Asking changes nothing, so a question that the predictor died on is asked once more."""
        broken = None
        for _ in range(2):
            http = self._connect(broken)
            try:
                return _content(http.post("/predict", content=question))
            except httpx.TimeoutException as error:
                cause = repr(error)
                break
            # A client that another thread has just closed raises RuntimeError.
            except (httpx.TransportError, RuntimeError) as error:
                broken, cause = http, repr(error)
        if self.settings.predictor_url:
            raise Unavailable(
                f"The predictor cannot be reached: {cause}. Run `goldloop predictor` at the "
                "address in GOLDLOOP_PREDICTOR_URL."
            )
        raise Unavailable(
            f"The predictor stopped before it answered: {cause}. It may be running out of memory; "
            "the server's log says more."
        )

    def close(self) -> None:
        with self._lock:
            self._http = None
            self._open.close()

    def _connect(self, broken: httpx.Client | None) -> httpx.Client:
        with self._lock:
            if self._http is None or self._http is broken:
                self._http = None
                self._open.close()
                url, secret = self.settings.predictor_url, self.settings.predictor_secret
                self._http = self._open.enter_context(
                    _client(url, secret) if url else self._start()
                )
            return self._http

    def _start(self) -> httpx.Client:
        """The socket listens before the process exists, so a question simply waits for it."""
        folder = self._open.enter_context(TemporaryDirectory(prefix="goldloop-"))
        path, secret = f"{folder}/socket", secrets.token_urlsafe()
        variables = {
            "GOLDLOOP_HOME": str(self.settings.home),
            "GOLDLOOP_DATABASE_URL": self.settings.database_url,
            "GOLDLOOP_STORE_URL": self.settings.store_url,
            "GOLDLOOP_PREDICTOR_SECRET": secret,
        }
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(path)
            listener.listen()
            process = processes.start(
                ["predictor", "--supervised", str(listener.fileno())],
                env=os.environ | variables,
                pass_fds=[listener.fileno()],
            )
        self._open.callback(processes.stop, process)
        return _client("http://predictor", secret, path)


def _content(response: httpx.Response) -> bytes:
    if response.is_success:
        return response.content
    try:
        message = response.json()["error"]
    except ValueError, KeyError, TypeError:
        message = f"The predictor answered {response.status_code} {response.reason_phrase}."
    refusal = Refusal(message)
    # The caller's own token is not what is wrong.
    refusal.status = 502 if response.status_code == 401 else response.status_code
    raise refusal
