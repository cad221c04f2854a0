"""What the benchmarks of the running service share."""

import http.client
import json
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from goldloop import jobs
from goldloop.people.accounts import TokenKind
from tests.support import live, services
from tests.support.services import eventually

BATCH = 77
# Far quicker than a person, but it leaves rounds the time to run beside the requests.
THINK_SECONDS = 0.03


def row(name, value):
    print(f"| {name} | {value} |", flush=True)


def percentiles(seconds):
    return "{:.1f} ms, p95 {:.1f} ms".format(*1000 * np.percentile(seconds, [50, 95]))


def timed(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


@contextmanager
def service(team, kept=None):
    """A server whose workers have started, and its folder, which is new unless one is kept."""

    def ready():
        with server.store.read() as session:
            return sum(each.device != "starting" for each in jobs.live_workers(session)) == 2

    with ExitStack() as stack:
        folder, parts = kept or Path(stack.enter_context(tempfile.TemporaryDirectory())), {}
        if team:
            (data := folder / "postgres").mkdir(parents=True, exist_ok=True)
            # As root, PostgreSQL runs as another user.
            folder.chmod(0o711)
            parts["database_url"] = stack.enter_context(services.postgres_service(data)).url
            parts["redis_url"] = stack.enter_context(services.redis_server())
        server = stack.enter_context(live.serving(folder / "home", **parts))
        eventually(ready)
        print("| measure | result |\n| --- | --- |")
        yield server, folder


def settle(api, project):
    def idle():
        listed = api.get(f"/projects/{project}/jobs")["jobs"]
        assert not any(job["error"] for job in listed), listed
        return all(job["state"] == "done" for job in listed)

    eventually(idle, seconds=3600, pause=0.5)


def play(api, project, truth, seed=0):
    """Start a round and answer its batch. Returns the time from the request to the first item."""
    path = f"/projects/{project}"
    started = time.perf_counter()
    api.wait(api.post(f"{path}/rounds", size=BATCH, seed=seed)["job"])
    first = api.post(f"{path}/assignments")["assignments"]
    seconds = time.perf_counter() - started
    for each in first + api.post(f"{path}/assignments", count=BATCH - 1)["assignments"]:
        api.put(f"/assignments/{each['id']}/answer", label=truth[each["item"]["id"]])
    return seconds


def answer_quickly(server, project, truth, count):
    """Times for the next item plus its answer, from a bare client, with automatic rounds on."""
    server.api().call("PATCH", f"/projects/{project}", {"auto_rounds": True})
    token = server.secret(TokenKind.API)
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def call(method, path, body):
        connection.request(method, f"/api/v1{path}", json.dumps(body).encode(), headers)
        response = connection.getresponse()
        assert response.status == 200, response.read()
        return json.load(response)

    times = []
    with closing(http.client.HTTPConnection(urlsplit(server.url).netloc)) as connection:
        while len(times) < count:
            started = time.perf_counter()
            for each in call("POST", f"/projects/{project}/assignments", {})["assignments"]:
                label = truth[each["item"]["id"]]
                call("PUT", f"/assignments/{each['id']}/answer", {"label": label})
                times.append(time.perf_counter() - started)
            time.sleep(THINK_SECONDS)
    return times


def time_reads(api, project):
    for name, path in (("dashboard data", "progress"), ("review queue", "reviews")):
        address = f"/projects/{project}/{path}"
        row(name, percentiles([timed(lambda at=address: api.get(at)) for _ in range(20)]))
