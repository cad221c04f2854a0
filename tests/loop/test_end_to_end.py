"""The whole loop through the public API, with real processes and a real encoder."""

import json

import pytest
import redis
from rq import Worker

from tests.support import live, texts
from tests.support.services import eventually


@pytest.fixture(params=["sqlite", "postgresql and rq"])
def running(request, tmp_path):
    team = {}
    if request.param != "sqlite":
        team["database_url"] = request.getfixturevalue("new_postgres")()
        team["redis_url"] = request.getfixturevalue("redis_url")
    with live.serving(tmp_path / "home", **team) as server:
        yield server


def idle(api):
    jobs = api.get("/projects/news/jobs")["jobs"]
    assert not [job["error"] for job in jobs if job["error"]]
    return all(job["state"] == "done" for job in jobs)


def test_a_file_goes_in_and_gold_labels_and_a_curve_come_out(running, tmp_path):
    records = texts.rows(200)
    truth = texts.truth(records)
    engineer = running.client(running.cli("user", "add", "eng", "--role", "engineer")["token"])
    engineer.post("/projects", name="news", task="single", classes=texts.CLASSES, test_share=0.3)
    added = running.cli("user", "add", "ann", "--role", "annotator", "--project", "news")
    annotator = running.client(added["token"])

    imported = engineer.wait(engineer.upload("news", texts.write(tmp_path / "a.jsonl", records)))
    assert imported["result"]["splits"] == {"train": 160, "test": 40}
    eventually(lambda: idle(engineer))
    engineer.wait(engineer.post("/projects/news/rounds", size=30)["job"])
    assignments = annotator.post("/projects/news/assignments", count=30)["assignments"]
    for assignment in assignments:
        annotator.put(
            f"/assignments/{assignment['id']}/answer", label=truth[assignment["item"]["id"]]
        )
    progress = engineer.get("/projects/news/progress")
    assert (progress["spent"], progress["counts"]["silver"], progress["curve"]) == (30, 30, [])

    for case in engineer.get("/projects/news/reviews", count=30)["cases"]:
        item = case["item"]["id"]
        engineer.put(f"/projects/news/items/{item}/gold", label=truth[item])
    engineer.wait(engineer.post("/projects/news/rounds", size=10)["job"])
    progress = engineer.get("/projects/news/progress")
    point, latest = progress["curve"][-1], progress["rounds"][0]
    assert point["spent"] == progress["spent"] == 60
    assert point["labels"] + point["n"] == 30
    assert point["low"] < 0.8 <= point["score"] <= point["high"]
    assert "MiniLM" in json.dumps(latest["model"]) or "e5" in json.dumps(latest["model"])
    assert progress["annotators"][0]["accuracy"]["n"] == 30
    assert {worker["queue"] for worker in progress["workers"]} == {"rounds", "heavy"}

    lines = running.api().http.get("/projects/news/export", params={"format": "jsonl"}).text
    exported = [json.loads(line) for line in lines.splitlines()]
    gold = {row["id"]: row["label"] for row in exported if row["tier"] == "gold_verified"}
    assert [row["text"] for row in exported] == [record["text"] for record in records]
    assert gold == {each["item"]["id"]: truth[each["item"]["id"]] for each in assignments}

    if url := running.env.get("GOLDLOOP_REDIS_URL"):
        with redis.Redis.from_url(url) as connection:
            assert sum(each.successful_job_count for each in Worker.all(connection)) >= 4
            # Redis holds nothing that SQL cannot give back.
            job = engineer.post("/projects/news/rounds", size=5)["job"]
            connection.flushall()
        assert engineer.wait(job)["result"]["queued"] == 5
