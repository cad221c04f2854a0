"""Requests to the HTTP API: where they go, how they are retried, and how they fail."""

import ipaddress
import json
import os
import random
import shutil
import ssl
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, Self

import httpx

from goldloop.addresses import API_PREFIX, project_path
from goldloop.client.bars import Update, bar
from goldloop.errors import (
    Conflict,
    DiskFull,
    Forbidden,
    JobFailed,
    NotFound,
    NotSignedIn,
    Refusal,
    Unavailable,
    Unreachable,
)

TIMEOUT_SECONDS = 120
CONNECT_SECONDS = 10
RETRIES = 6
FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 60
POLL_SECONDS = (0.02, 1.0)
PASSING_STATUSES = (429, 502, 503, 504, 507)
# A repeat of any other method needs a key, by which the server knows it for a repeat.
REPEATABLE_METHODS = ("GET", "HEAD", "PUT")
_REFUSALS = {
    kind.status: kind
    for kind in (NotSignedIn, Forbidden, NotFound, Conflict, Unavailable, DiskFull)
}

Json = dict[str, Any]


class ClearTextWarning(UserWarning):
    """The token crosses a network unencrypted."""


class Connection:
    """Each call returns the reply's JSON, or raises a `Refusal` with the server's message."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        transport: httpx.BaseTransport | None = None,
        *,
        retries: int = RETRIES,
        timeout: float = TIMEOUT_SECONDS,
        progress: bool | None = None,
    ) -> None:
        """`progress` turns bars on or off. Left out, they show in a terminal or a notebook."""
        address = _address(_setting(url, "URL", "the server's address"))
        token = _setting(token, "TOKEN", "an API token")
        if not (token.isascii() and token.isprintable()):
            raise NotSignedIn("That is not an API token. One starts with gl_.")
        secure, nearby = address.scheme == "https", _is_loopback(address.host)
        if not (secure or nearby):
            message = f"Your token goes to {address.host} unencrypted. Use an https:// address."
            warnings.warn(message, ClearTextWarning, stacklevel=2)
        self.url = str(address).rstrip("/").removesuffix(API_PREFIX)
        self.retries, self.progress = max(retries, 0), progress
        self.http = httpx.Client(
            base_url=self.url + API_PREFIX,
            headers={"Authorization": f"Bearer {token}"},
            timeout=httpx.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS)),
            transport=transport,
            # Reading the trusted certificates takes longer than most commands do.
            verify=secure or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            # What is meant for this machine must not go to the environment's proxy.
            trust_env=secure or not nearby,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Goldloop at {self.url}>"

    def close(self) -> None:
        self.http.close()

    def call(self, method: str, path: str, body: Json | None = None, **request: Any) -> Json:
        return self._exchange(method, path, self._json, json=body, **request)

    def get(self, path: str, **query: Any) -> Json:
        return self.call("GET", path, params=_given(query))

    def post(self, path: str, **body: Any) -> Json:
        return self.call("POST", path, body)

    def put(self, path: str, **body: Any) -> Json:
        return self.call("PUT", path, body)

    def upload(self, project: str, path: Path, to: str = "/items", **options: Any) -> Json:
        """Start the import of a file, or a folder of images, and return its job."""
        with attachment(path) as (name, file), bar(f"Upload {name}", self.progress) as update:
            files = {"file": (name, _Watched(file, update))}
            reply = self.call("POST", project_path(project, to), data=_given(options), files=files)
        job: Json = reply["job"]
        return job

    def wait(self, job: Json, watch: Callable[[Json], None] = lambda job: None) -> Json:
        """Return the job once it is done, or raise the cause of its failure."""
        began, (shortest, longest) = time.monotonic(), POLL_SECONDS
        while (job := self.get(f"/jobs/{job['id']}"))["state"] != "done":
            if job["state"] == "failed":
                raise JobFailed(job["error"])
            watch(job)
            # A long job is asked after less often, and is still seen to end within 2% of its time.
            time.sleep(min(max(shortest, (time.monotonic() - began) / 50), longest))
        return job

    def follow(self, job: Json, timeout: float | None = None) -> Json:
        """`wait`, with a progress bar."""
        began = time.monotonic()

        def watch(job: Json) -> None:
            update(job["progress"], "waits for a worker" if job["state"] == "queued" else "")
            if timeout is not None and time.monotonic() - began > timeout:
                raise TimeoutError(f"Job {job['id']} ({job['message']}) is still {job['state']}.")

        with bar(job["message"], self.progress) as update:
            return self.wait(job, watch)

    def download(self, path: str, target: IO[bytes], **query: Any) -> httpx.Headers:
        """`target` is not touched until the server has agreed, as that may be what opens a file."""
        written = 0

        def save(response: httpx.Response) -> httpx.Headers:
            nonlocal written
            if written:
                if not target.seekable():
                    raise Unreachable("The download broke off, and what was written is partial.")
                target.seek(-written, os.SEEK_CUR)
                target.truncate()
                written = 0
            target.write(b"")
            size = int(response.headers.get("Content-Length", 0))
            for chunk in response.iter_bytes():
                target.write(chunk)
                written += len(chunk)
                update(written / size if size else None, f"{written / 1e6:,.1f} MB")
            return response.headers

        with bar("Download", self.progress) as update:
            return self._exchange("GET", path, save, params=_given(query))

    def export(
        self, project: str, target: IO[bytes], format: str = "jsonl", **query: Any
    ) -> list[str]:
        """Returns a sentence for each thing that was left out."""
        headers = self.download(project_path(project, "/export"), target, format=format, **query)
        notes: list[str] = json.loads(headers["Goldloop-Notes"])
        return notes

    def _exchange[Outcome](
        self, method: str, path: str, read: Callable[[httpx.Response], Outcome], **request: Any
    ) -> Outcome:
        if self.retries and method.upper() not in REPEATABLE_METHODS:
            key = {"Idempotency-Key": os.urandom(16).hex()}
            request["headers"] = key | dict(request.get("headers", ()))
        # Files are read again from their start each time that this is sent.
        try:
            prepared, arrived = self.http.build_request(method, path, **request), False
        except ValueError as error:  # Such as NaN, or text that is not Unicode.
            raise Refusal(f"That cannot be sent: {error}.") from None
        for attempt in range(self.retries + 1):
            pause = FIRST_PAUSE_SECONDS * 2**attempt * random.uniform(0.5, 1)
            try:
                with closing(self.http.send(prepared, stream=True)) as response:
                    if response.is_success:
                        return read(response)
                    refusal = self._refusal(response)
                if response.status_code not in PASSING_STATUSES:
                    raise refusal
                if isinstance(refusal, Unavailable) and attempt == self.retries:
                    raise refusal
                cause, arrived = str(refusal), True
                with suppress(KeyError, ValueError):
                    pause = max(pause, int(response.headers["Retry-After"]))
            except httpx.TransportError as error:
                cause = f"No reply from {self.url}: {str(error).rstrip('.') or repr(error)}."
                arrived |= not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                if isinstance(error, httpx.ConnectError) and "SSL" in cause:
                    break
            if attempt < self.retries:
                time.sleep(min(pause, LONGEST_PAUSE_SECONDS))
        if not arrived:
            raise Unreachable(f"{cause} Check the address, and that the server is running.")
        doubt = "" if prepared.method == "GET" else " The change may or may not have been made."
        raise Unreachable(cause + doubt)

    def _json(self, response: httpx.Response) -> Json:
        try:
            reply: Json = json.loads(response.read())
        except ValueError:
            raise Unreachable(f"What replies at {self.url} is not Goldloop.") from None
        return reply

    def _refusal(self, response: httpx.Response) -> Refusal:
        status, kind = response.status_code, Refusal
        message = f"{self.url} replied {status} {response.reason_phrase}."
        if response.has_redirect_location:
            elsewhere = response.headers["Location"].partition(API_PREFIX)[0]
            message += f" A token never follows a redirect. If you trust {elsewhere}, use that."
        with suppress(ValueError, LookupError, TypeError):
            message = json.loads(response.read())["error"]
            kind = _REFUSALS.get(status, Refusal)
        refusal = kind(message)
        refusal.status = status
        return refusal


def _given(values: Json) -> Json:
    """An address or a form has no null, so what is None is left out."""
    return {name: value for name, value in values.items() if value is not None}


class _Watched:
    """A file that says how much of it has been read."""

    def __init__(self, file: IO[bytes], update: Update) -> None:
        self.file, self.update, self.size = file, update, os.fstat(file.fileno()).st_size

    def read(self, size: int = -1) -> bytes:
        self.update(self.file.tell() / max(self.size, 1), "")
        return self.file.read(size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.file, name)


@contextmanager
def attachment(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """A file's name and content for a form. A folder goes as a zip."""
    if path.is_file():
        with path.open("rb") as file:
            yield path.name, file
        return
    with TemporaryFile() as copy:
        if path.is_dir():
            from goldloop.formats.files.archives import zip_folder

            zip_folder(path, copy)
        else:
            # A pipe has no size, and could not be read again for a retry.
            with path.open("rb") as pipe:
                shutil.copyfileobj(pipe, copy)
        copy.flush()
        yield f"{path.resolve().name}.zip" if path.is_dir() else path.name, copy


def _setting(given: str | None, name: str, meaning: str) -> str:
    if value := (given or os.environ.get(f"GOLDLOOP_{name}", "")).strip():
        return value
    raise Refusal(f"Give {meaning} as `{name.lower()}`, or set GOLDLOOP_{name}.")


def _address(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        address = httpx.URL(url)
        is_bare = not (address.userinfo or address.query or address.fragment)
        if address.scheme in ("http", "https") and address.host and is_bare:
            return address
    raise Refusal("Give the server's address as https://goldloop.example or http://127.0.0.1:8000.")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
