import base64
import json
import random
import time
import zipfile

import pytest
from click.testing import CliRunner
from sqlalchemy import select, update

from goldloop.cli import main
from goldloop.dashboard import evaluation
from goldloop.errors import Refusal
from goldloop.models import arrivals, drift, streams
from goldloop.pool import items
from goldloop.store.tables import Arrival, Import, Item, Project, Stream
from tests.browser import samples
from tests.support import texts
from tests.support.models import taught
from tests.support.predicting import in_this_process

pytestmark = pytest.mark.no_exploring


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    in_this_process(monkeypatch)


def usual(count, seed=5):
    return [each["text"] for each in texts.rows(count, seed)]


def strange(count, seed=0):
    rng = random.Random(seed)
    return [" ".join("".join(rng.choices("qxzjvwk", k=6)) for _ in range(5)) for _ in range(count)]


def send(project, given, **body):
    return project.admin.post(project.path("/stream"), items=given, **body)


def limit(project, **limits):
    return project.admin.call("PATCH", project.path("/stream"), limits)


def flush(project):
    while job := project.admin.post(project.path("/stream/import"))["job"]:
        assert project.finished(job)["error"] is None


def rows_of(project, table, *where):
    with project.site.store.read() as session:
        return session.scalars(select(table).where(*where)).all()


def test_the_valuable_few_reach_the_queue_in_one_import_and_the_rest_are_not_stored(site):
    project, _ = taught(site)
    given = usual(190) + (odd := strange(10))
    random.Random(0).shuffle(given)
    replies = [send(project, given[at : at + 50], source="shop") for at in range(0, 200, 50)]
    said = [each for reply in replies for each in reply["predictions"]]
    kept = {text for text, each in zip(given, said, strict=True) if each["kept"]}
    assert all(each["label"] in texts.CLASSES for each in said)
    assert 7 <= len(kept) <= 10
    assert len(kept & set(odd)) >= 0.7 * len(kept)
    assert project.get("/stream")["waiting"] == len(kept)

    with site.store.write() as session:
        session.execute(update(Stream).values(due_at=time.time()))
    arrivals.keep_up(site.store)
    site.run_jobs()
    assert len(rows_of(project, Import, Import.source == "shop")) == 1
    assert {each["item"]["text"] for each in project.take(project.person("a"), 50)} == kept
    assert project.get("/stream")["waiting"] == 0
    assert not any(each.fields for each in rows_of(project, Arrival))
    stored = b"".join(each.read_bytes() for each in site.folder.rglob("*") if each.is_file())
    assert not [text for text in set(given) - kept if text.encode() in stored]


def test_kept_items_leave_the_test_sample_and_its_weights_alone(sqlite_site):
    project = sqlite_site.project(0, test_size=500)
    project.add(texts.rows(100), labels=True)
    project.round(0)

    def sample():
        with sqlite_site.store.read() as session:
            row = session.query(Project).one()
            test = evaluation.of(session, row)
            return test.members, test.draws, test.labelled.covers, items.count_real(session, row)

    before = sample()
    limit(project, share=1)
    assert send(project, strange(80))["kept"] == 80
    flush(project)
    assert sample() == before
    assert len(rows_of(project, Item, Item.split == "train", Item.state == "queued")) == 80
    project.round(0)


def test_copies_and_retries_keep_nothing_twice_and_a_taken_id_is_lengthened(site):
    project, test = taught(site)
    limit(project, share=1)
    given = [
        {"id": "mine", "text": "Order 123 is late"},
        "order 77 is LATE!",
        test[0]["text"].upper(),
        {"id": "t0", "text": "under an id that the pool has"},
        {"id": "mine", "text": "under an id that was just used"},
    ]
    first, second = (send(project, given)["predictions"] for _ in range(2))
    assert [each["kept"] for each in first] == [True, False, False, True, True]
    assert all(each["duplicate"] and not each["kept"] for each in second)
    assert [each["item"] for each in first] == [each["item"] for each in second]
    flush(project)
    assert send(project, given)["kept"] == 0
    keys = {each["item"] for each in first if each["kept"]}
    assert {each.key for each in rows_of(project, Item, Item.state == "queued")} == keys
    assert sorted(key.partition("~")[0] for key in keys) == ["mine", "mine", "t0"]


def test_a_repeat_with_the_same_key_gets_the_first_reply_and_counts_once(sqlite_site):
    project, _ = taught(sqlite_site)
    request = {"json": {"items": strange(40)}, "headers": {"Idempotency-Key": "k"}}
    first, second = (project.admin.http.post(project.path("/stream"), **request) for _ in range(2))
    assert first.json() == second.json()
    assert [project.get("/stream")[name] for name in ("seen", "kept")] == [40, first.json()["kept"]]


def test_no_limit_and_no_budget_is_passed(sqlite_site, monkeypatch):
    project, _ = taught(sqlite_site, answer_price=1, budget=12)
    limit(project, share=1, per_day=5, total=8)
    reply = send(project, strange(5))
    assert (reply["kept"], reply["limit_reached"]) == (5, streams.REACHED["per_day"])
    assert send(project, strange(20, 1))["kept"] == 0
    monkeypatch.setattr(streams, "_today", lambda: 1)
    assert send(project, strange(25, 2))["kept"] == 3
    flush(project)
    assert limit(project, total=None, per_day=None)["limits"]["share"] == 1
    reply = send(project, strange(20, 3))
    assert (reply["kept"], reply["limit_reached"]) == (4, streams.REACHED["budget"])


def test_items_whose_import_failed_are_sent_again(sqlite_site):
    project, _ = taught(sqlite_site)
    limit(project, share=1)
    send(project, [{"id": "new", "text": "from the stream"}, "another one"])
    project.add([{"id": "new", "text": "from a file"}])
    job = project.admin.post(project.path("/stream/import"))["job"]
    assert project.finished(job)["state"] == "failed"
    flush(project)
    queued = rows_of(project, Item, Item.state == "queued")
    assert {each.text for each in queued} == {"from the stream", "another one"}


def test_the_dashboard_warns_only_while_the_stream_is_unlike_the_pool(sqlite_site, monkeypatch):
    monkeypatch.setattr(drift, "MOST_PERIODS", 14)
    project, _ = taught(sqlite_site)
    limit(project, share=0)

    def verdict(given):
        assert send(project, given)["kept"] == 0
        notices = [each["message"] for each in project.get("/progress")["notices"]]
        found = project.get("/stream")["drift"]
        assert (found["message"] in notices) == (found["verdict"] in ("stale", "shifted"))
        return found["verdict"]

    assert verdict(strange(5)) == "too_few"
    assert verdict(usual(495)) == "steady"
    assert verdict(strange(300)) == "stale"
    assert 'verdict="stale"} 1' in project.admin.http.get("/metrics").text
    assert verdict(usual(1000, 6)) == "steady"
    assert verdict(usual(3000, 7)[::3]) == "shifted"
    history = project.get("/stream")["history"]
    assert (len(history), sum(each["unfamiliar"]["n"] for each in history)) == (14, 2800)


@pytest.mark.parametrize("task", ["multilabel", "spans"])
def test_every_task_streams(sqlite_site, task):
    project, _ = taught(sqlite_site, task=task)
    limit(project, share=0.2)
    given = [each["text"] for each in texts.MAKERS[task](120, 9)]
    reply = send(project, [{"text": it, "predicate": [0, 1]} for it in given[:60]] + given[60:])
    assert all(each[project.field] is not None for each in reply["predictions"])
    flush(project)
    assert 10 < reply["kept"] == len(rows_of(project, Item, Item.state == "queued")) <= 24
    assert project.get("/stream")["drift"]["verdict"] != "stale"


def learned(site, file, classes, truth, **settings):
    project = site.project(0, classes=classes, **settings)
    project.finished(project.admin.upload(project.name, file))
    for key in list(project.export())[::3]:
        project.gold(key, label=truth(key))
    project.round(0)
    limit(project, share=1)
    return project


def test_a_record_is_kept_with_the_pools_columns(sqlite_site, tmp_path):
    file = samples.table_file(tmp_path, 40)
    project = learned(sqlite_site, file, samples.SIZES, lambda key: samples.SIZES[int(key[1:]) % 2])
    old = json.loads(rows_of(project, Item)[1].text)
    new = {"weight": 95, "width": 7, "depot": "east"}
    given = [{"record": old | {"weight": int(old["weight"])}}, {"record": new | {"label": "x"}}]
    said = send(project, given)["predictions"]
    assert [(each["label"], each["kept"]) for each in said] == [("large", False), ("large", True)]
    flush(project)
    [queued] = project.take(project.person("a"), 5)
    assert queued["item"]["record"] == new


def test_an_image_comes_in_base64_or_as_a_file_and_is_kept(sqlite_site, tmp_path):
    with zipfile.ZipFile(samples.image_file(tmp_path, 32)) as archive:
        old, *_, red, green = map(archive.read, archive.namelist())
    file = samples.image_file(tmp_path, 30)
    project = learned(
        sqlite_site, file, samples.COLOURS, lambda key: key.split("-")[0], encoders=["pixels"]
    )
    files = [("file", ("old.png", old)), ("file", ("new.png", red))]
    said = project.admin.call("POST", project.path("/stream"), files=files)["predictions"]
    said += send(project, [{"image": base64.b64encode(green).decode()}])["predictions"]
    assert [each["label"] for each in said] == ["red", "red", "green"]
    assert [each["kept"] for each in said] == [False, True, True]
    with pytest.raises(Refusal, match="Item 1 is not an image"):
        send(project, [{"image": "AAAA"}])
    flush(project)
    taken = project.take(project.person("a"), 5)
    assert [each["item"]["id"] for each in taken] == ["new.png", said[2]["item"]]


def test_the_command_sets_limits_sends_a_file_and_queues_what_is_kept(sqlite_site, tmp_path):
    project, _ = taught(sqlite_site)
    file = texts.write(tmp_path / "live.jsonl", [{"text": each} for each in strange(150)])
    arguments = ["stream", "p", str(file), "--share", "0.1", "--per-day", "none"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("goldloop.web.local._Working.follow", lambda *_: sqlite_site.run_jobs())
        done = CliRunner().invoke(main, arguments, env={"GOLDLOOP_HOME": str(tmp_path)})
    assert done.exit_code == 0, done.output
    assert "It keeps at most 10% of items." in done.output
    assert "The data has gone stale" in done.output
    assert 10 < len(rows_of(project, Item, Item.state == "queued")) <= 15
