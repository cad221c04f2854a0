import json
import logging
import sqlite3
import subprocess
import sys

import httpx
import pytest
import redis
from sqlalchemy.exc import OperationalError

from goldloop import jobs
from goldloop.dashboard import progress
from goldloop.errors import Refusal
from goldloop.operating import logs
from goldloop.web import request_log
from goldloop_workers.jobs.bodies import BODIES
from tests.support import live, texts

MARK = "zanzibar"


@pytest.fixture
def lines(caplog):
    caplog.handler.setFormatter(logs.Lines("web", plain=False))
    caplog.set_level(logging.INFO, "goldloop")
    caplog.set_level(logging.INFO, "goldloop_workers")

    def read():
        assert MARK not in caplog.text
        return [json.loads(line) for line in caplog.text.splitlines()]

    yield read
    caplog.handler.setFormatter(None)


def fail(*_):
    try:
        int(MARK)
    except ValueError as error:
        raise KeyError(MARK) from error


def test_a_server_at_work_logs_json_with_no_secret_or_text(tmp_path, redis_url):
    with redis.Redis.from_url(redis_url) as connection:
        connection.config_set("requirepass", f"{MARK}-password")
    redis_url = redis_url.replace("://", f"://:{MARK}-password@")
    rows = [it | {"id": MARK + it["id"], "text": f"{MARK} {it['text']}"} for it in texts.rows(30)]
    with (
        (tmp_path / "log").open("w") as log,
        live.serving(tmp_path / "home", redis_url=redis_url, log=log) as server,
    ):
        api = server.api()
        api.post("/projects", name="p", classes=texts.CLASSES, encoders=[], test_size=0)
        api.follow(api.upload("p", texts.write(tmp_path / f"{MARK}.jsonl", rows, labels=True)))
        api.follow(api.post("/projects/p/rounds")["job"])
        assert api.post("/projects/p/predict", text=MARK)["predictions"]
        (faulty := tmp_path / "faulty.jsonl").write_text(f'{{"text": "{MARK}", "split": "{MARK}"}}')
        with pytest.raises(Refusal, match=MARK):
            api.follow(api.upload("p", faulty))
        assert api.http.put(f"/projects/p/items/{MARK}/gold", json={"label": MARK}).is_error
        assert api.http.get("/projects/p/items", params={"q": MARK, "limit": MARK}).is_error
        for path in (f"/link/{MARK}", f"/invitation/{MARK}", f"/{MARK}"):
            httpx.get(server.url + path, headers={"Authorization": f"Bearer {MARK}"})
        httpx.post(f"{server.url}/api/v1/session", json={"name": MARK, "password": MARK})
    written = (tmp_path / "log").read_text()
    assert MARK not in written
    assert "gl_" not in written
    logged = [json.loads(line) for line in written.splitlines()]
    ended = {(it["kind"], it["outcome"]) for it in logged if it["message"] == "Job ended"}
    assert ended >= {("import", "done"), ("import", "refused"), ("round", "done")}
    assert ("POST /api/v1/session", 401) in [(it.get("route"), it.get("status")) for it in logged]


def test_a_failed_request_is_logged_by_its_route_and_trace(sqlite_site, lines, monkeypatch):
    project = sqlite_site.project(0)
    sqlite_site.app.testing = False
    monkeypatch.setattr(progress, "report", fail)
    assert project.admin.http.get(project.path(f"/progress?q={MARK}")).status_code == 500
    [line] = [it for it in lines() if it["level"] == "error"]
    assert line["route"] == "GET /api/v1/projects/<project>/progress"
    assert [each for each in line["trace"] if ":" not in each] == ["ValueError", "KeyError"]
    assert line["trace"][-2].endswith("in fail")


def test_only_a_slow_request_of_those_that_succeed_is_logged(sqlite_site, lines, monkeypatch):
    api = sqlite_site.admin()
    monkeypatch.setattr(request_log, "SLOW_SECONDS", 1e9)
    api.get("/me")
    monkeypatch.setattr(request_log, "SLOW_SECONDS", 0)
    api.get("/me")
    assert [(it["message"], it["user"]) for it in lines()] == [("Request was slow", 1)]


def test_a_failed_job_is_logged_without_what_its_error_quotes(sqlite_site, lines, monkeypatch):
    project = sqlite_site.project(6)
    monkeypatch.setitem(BODIES, jobs.Kind.CHECK, fail)
    job = project.finished(project.admin.post(project.path("/checks"))["job"])
    assert MARK in job["error"]
    said = [it["message"] for it in lines() if it.get("job") == job["id"]]
    assert said == ["Job started", "Job failed", "Job ended"]


def test_libraries_and_connections_say_what_happened_but_not_to_what(lines):
    logging.getLogger("waitress").error(f"Exception while serving /link/a {MARK}")
    logging.getLogger("rq.worker").error("Job %s failed %d times\n%s", MARK, 3, MARK)
    ours = logging.getLogger("goldloop")
    ours.warning("%s", redis.ConnectionError(f"No way to redis://:{MARK}@localhost"))
    ours.warning("%s", OperationalError(MARK, [MARK], sqlite3.OperationalError("disk is full")))
    ours.warning("%s", PermissionError(13, MARK, MARK))
    assert [it["message"] for it in lines()] == [
        "Exception while serving …",
        "Job … failed 3 times",
        "ConnectionError: No way to redis://…localhost",
        "OperationalError: disk is full",
        "PermissionError: Permission denied",
    ]


def test_a_terminal_gets_plain_lines():
    record = logging.makeLogRecord(
        {"name": "goldloop", "levelname": "INFO", "msg": "Job ended"} | logs.facts(job=3, user=None)
    )
    assert logs.Lines("web", plain=True).format(record).endswith(" info Job ended job=3")


def test_warnings_and_crashes_are_logged_too_and_the_hub_is_told_nothing():
    script = f"""
import warnings
from goldloop.operating import logs
from goldloop_workers.learning.encoders import hub
from huggingface_hub import constants
logs.start("worker")
assert constants.HF_HUB_DISABLE_TELEMETRY
warnings.warn("{MARK}")
int("{MARK}")
"""
    written = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    warning, crash = map(json.loads, written.splitlines())
    assert (warning["level"], crash["trace"][-1]) == ("warning", "ValueError")
    assert MARK not in written
