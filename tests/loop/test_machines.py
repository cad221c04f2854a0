"""Processes that share nothing but PostgreSQL, Redis and a bucket."""

import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from sqlalchemy import text

from goldloop import jobs
from goldloop.client import Client
from goldloop.operating import backups
from goldloop.people import accounts
from goldloop.settings import Settings
from goldloop.store import Store
from tests.browser import samples
from tests.support import live, texts
from tests.support.services import eventually, free_port


@pytest.fixture
def cluster(tmp_path, new_postgres, redis_url, s3_url):
    """A client for each of two web processes, and the store. Every process has its own home."""
    shared = {"database_url": new_postgres(), "store_url": s3_url, "redis_url": redis_url}
    with ExitStack() as stack:

        def start(home, *arguments):
            env = live.environment(tmp_path / home, **shared)
            return stack.enter_context(live.process(env, *arguments))

        ports = [str(free_port()) for _ in range(2)]
        servers = [start(f"web-{port}", "serve", "--port", port) for port in ports]
        for queue in jobs.Queue:
            start(queue, "worker", "--queue", queue)
        assert all(any("/link/" in line for line in each.stdout) for each in servers)
        store = stack.enter_context(closing(Store(Settings(tmp_path / "test", **shared))))
        with store.write() as session:
            user = accounts.operator(session)
            token = accounts.issue_token(session, user.id, accounts.TokenKind.API)
        clients = [Client(f"http://127.0.0.1:{port}", token) for port in ports]
        yield *(stack.enter_context(closing(each)) for each in clients), store


def settle(api, project):
    def idle():
        listed = api.get(f"/projects/{project}/jobs")["jobs"]
        assert not [job["error"] for job in listed if job["error"]]
        return all(job["state"] == "done" for job in listed)

    eventually(idle)


def fetched(api, path, **query):
    api.download(path, target := io.BytesIO(), **query)
    return target.getvalue()


def test_what_goes_in_on_one_machine_comes_out_on_another(cluster, tmp_path):
    one, two, store = cluster
    quiet = {"auto_rounds": False, "test_size": 0}
    one.post("/projects", name="news", classes=texts.CLASSES, encoders=[], **quiet)
    file = texts.write(tmp_path / "a.jsonl", records := texts.rows(60))
    two.wait(one.upload("news", file))
    truth = texts.truth(records)
    two.wait(two.post("/projects/news/rounds", size=30)["job"])
    for each in one.post("/projects/news/assignments", count=30)["assignments"]:
        two.put(f"/assignments/{each['id']}/answer", label=truth[each["item"]["id"]])
    one.wait(one.post("/projects/news/rounds", size=0)["job"])
    settle(two, "news")

    for api in (one, two):
        found = api.get("/projects/news/items", q="rain")
        assert found["total"] == sum("rain" in each["text"] for each in records) > 0
        assert found["unindexed"] == 0
    assert list(tmp_path.glob("web-*/cache/*"))
    assert two.get("/projects/news/similar", item=records[0]["id"])["similar"]
    [upload] = two.get("/projects/news/imports")["imports"]
    assert fetched(two, f"/projects/news/imports/{upload['id']}/file") == file.read_bytes()
    asked = two.post("/projects/news/predict", text=texts.TOPICS["sport"], wait=60)
    assert asked["predictions"][0]["label"] == "sport"
    one.wait(one.post("/projects/news/releases", name="v1")["job"])
    assert len(fetched(two, "/projects/news/releases/v1/export").splitlines()) == 60
    model = zipfile.ZipFile(io.BytesIO(fetched(one, "/projects/news/model/package")))
    assert any(name.endswith(".safetensors") for name in model.namelist())

    one.post("/projects", name="tiles", classes=samples.COLOURS, encoders=["pixels"], **quiet)
    one.wait(one.upload("tiles", samples.image_file(tmp_path, 12)))
    settle(one, "tiles")
    one.wait(one.post("/projects/tiles/rounds", size=3)["job"])
    one.wait(one.post("/projects/tiles/archive")["job"])
    archive = {"file": ("tiles.zip", fetched(two, "/projects/tiles/archive"))}
    two.wait(two.call("POST", "/archives", files=archive, data={"name": "copy"})["job"])
    [shown] = one.post("/projects/copy/assignments", count=1)["assignments"]
    image = fetched(two, shown["item"]["image"].removeprefix("/api/v1"))
    assert image.startswith(b"\x89PNG")
    assert len([json.loads(it) for it in fetched(one, "/projects/copy/export").splitlines()]) == 12

    backups.write(store, tmp_path / "backup")
    home = tmp_path / "restored"
    elsewhere = Settings(home, f"sqlite:///{home}/db", f"{store.settings.store_url}-restored")
    with closing(Store(elsewhere)) as restored:
        backups.restore(restored, tmp_path / "backup")
        images = store.files.inside("projects/2/images")
        assert images and restored.files.inside("projects/2/images") == images
    assert not list(tmp_path.glob("*/store"))


def test_web_processes_that_start_at_once_agree_on_the_admin(tmp_path, new_postgres):
    def second():
        with store.write() as session:
            return accounts.operator(session).id

    def it_waits():
        with store.read() as session:
            return session.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted"))

    settings = Settings(tmp_path, new_postgres(), str(tmp_path / "store"))
    with closing(Store(settings)) as store, ThreadPoolExecutor() as threads:
        with store.write() as session:
            first, other = accounts.operator(session).id, threads.submit(second)
            eventually(it_waits)
        assert other.result() == first
