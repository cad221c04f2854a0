import threading

import httpx
import pytest
from waitress.buffers import OverflowableBuffer

from goldloop.api.shared import MAX_JSON_BYTES
from goldloop.web import gate
from goldloop.web.server import bind

ROWS = b"text\n" + b"rain and snow\n" * 100_000


@pytest.fixture
def send(sqlite_site, monkeypatch):
    """Posts to a real server. Gives the reply, and whether the body went to the disk."""
    spooled, spool = [], OverflowableBuffer._set_large_buffer
    monkeypatch.setattr(
        OverflowableBuffer, "_set_large_buffer", lambda it: (spooled.append(it), spool(it))
    )
    server, url = bind(sqlite_site.app, "127.0.0.1", 0)
    gate.guard(server, gate.allowance_of(sqlite_site.app))
    thread = threading.Thread(target=server.run)
    thread.start()

    def post(api, path, **body):
        spooled.clear()
        headers = {"Authorization": api.http.headers["Authorization"]} if api else {}
        headers |= body.pop("headers", {})
        reply = httpx.post(f"{url}/api/v1{path}", headers=headers, timeout=60, **body)
        return reply.status_code, bool(spooled)

    yield post
    server.task_dispatcher.shutdown()
    server.trigger.pull_trigger(lambda: server.asyncore.close_all(server._map))
    thread.join()


def test_only_someone_who_may_upload_gets_a_body_onto_the_disk(sqlite_site, send):
    project = sqlite_site.project(0)
    path, files = project.path("/items"), {"file": ("a.csv", ROWS)}
    assert send(None, path, files=files) == (401, False)
    assert send(sqlite_site.client("gl_guess"), path, files=files) == (401, False)
    assert send(project.person("a"), path, files=files) == (403, False)
    assert send(project.person("b"), "/archives", files=files) == (403, False)
    assert send(project.admin, path, files=files) == (202, True)


def test_a_body_of_no_stated_length_or_past_its_route_s_limit_is_not_kept(sqlite_site, send):
    json = {"headers": {"Content-Type": "application/json"}}
    assert send(None, "/projects", content=iter([ROWS]), **json) == (401, False)
    assert send(None, "/session", content=iter([ROWS]), **json) == (413, False)
    assert send(None, "/nowhere", content=ROWS) == (404, False)
    large = b" " * (MAX_JSON_BYTES + 1)
    assert send(sqlite_site.admin(), "/projects", content=large, **json) == (413, False)
