"""A small client for the HTTP API."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any
from urllib.parse import quote

import httpx

from goldloop.errors import Refusal
from goldloop.formats import zip_folder

POLL_SECONDS = 0.05
TIMEOUT_SECONDS = 120

Json = dict[str, Any]


def project_path(name: str, rest: str = "") -> str:
    return f"/projects/{quote(name, safe='')}{rest}"


class Client:
    """Each call returns the reply's JSON, or raises a `Refusal` with the server's message."""

    def __init__(self, url: str, token: str, transport: httpx.BaseTransport | None = None) -> None:
        self.http = httpx.Client(
            base_url=f"{url.rstrip('/')}/api/v1",
            headers={"Authorization": f"Bearer {token}"},
            timeout=TIMEOUT_SECONDS,
            transport=transport,
        )

    def close(self) -> None:
        self.http.close()

    def call(self, method: str, path: str, body: Json | None = None, **request: Any) -> Json:
        reply: Json = _checked(self.http.request(method, path, json=body, **request)).json()
        return reply

    def get(self, path: str, **query: Any) -> Json:
        return self.call("GET", path, params=query)

    def post(self, path: str, **body: Any) -> Json:
        return self.call("POST", path, body)

    def put(self, path: str, **body: Any) -> Json:
        return self.call("PUT", path, body)

    def upload(self, project: str, path: Path, to: str = "/items", **options: Any) -> Json:
        """Start the import of a file, or a folder of images, and return its job."""
        form = {name: value for name, value in options.items() if value is not None}
        with TemporaryFile() if path.is_dir() else path.open("rb") as file:
            if path.is_dir():
                zip_folder(path, file)
            files = {"file": (f"{path.resolve().name}.zip" if path.is_dir() else path.name, file)}
            reply = self.call("POST", project_path(project, to), data=form, files=files)
        job: Json = reply["job"]
        return job

    def wait(self, job: Json, watch: Callable[[Json], None] = lambda job: None) -> Json:
        """Return the job once it is done, or raise the cause of its failure."""
        while (job := self.get(f"/jobs/{job['id']}"))["state"] != "done":
            if job["state"] == "failed":
                raise Refusal(job["error"])
            watch(job)
            time.sleep(POLL_SECONDS)
        return job

    def download(self, path: str, target: IO[bytes], **query: Any) -> httpx.Headers:
        with self.http.stream("GET", path, params=query) as response:
            # Before `target` is touched, since that may be what opens a file.
            chunks = _checked(response).iter_bytes()
            target.writelines(chunks)
        return response.headers

    def export(
        self, project: str, target: IO[bytes], format: str = "jsonl", **query: Any
    ) -> list[str]:
        """Returns a sentence for each thing that was left out."""
        headers = self.download(project_path(project, "/export"), target, format=format, **query)
        notes: list[str] = json.loads(headers["Goldloop-Notes"])
        return notes


def _checked(response: httpx.Response) -> httpx.Response:
    if response.is_success:
        return response
    response.read()
    is_ours = response.headers.get("Content-Type") == "application/json"
    refusal = Refusal(response.json()["error"] if is_ours else response.reason_phrase)
    refusal.status = response.status_code
    raise refusal
