import hashlib
import io
import zipfile

import numpy as np
import pytest
from PIL import Image
from sqlalchemy import select

from goldloop import jobs, projects
from goldloop.crowd import sources
from goldloop.errors import Refusal
from goldloop.formats.rows import Kind
from goldloop.outputs import exports
from goldloop.store.tables import Charge
from goldloop_workers.jobs.removal import erasing_files
from goldloop_workers.jobs.worker import Worker
from goldloop_workers.learning.items import Ragged, to_arrays
from tests.support import models, texts
from tests.support.exports import fetch, rows
from tests.support.predicting import in_this_process
from tests.support.traces import traces

MARK = "zqxjkvwmark"
KEY = f"{MARK}@example.org"
TEXT = f"{MARK} says rain and thunder with some soup today"


def done(project, rest, **body):
    job = project.finished(project.admin.post(project.path(rest), **body)["job"])
    assert job["state"] == "done", job["error"]
    return job


def erase(project, item=KEY, **body):
    return done(project, "/erasures", item=item, **body)["result"]


def act(project, action, *items, **body):
    return project.admin.post(project.path("/actions"), action=action, items=items, **body)


def upload(project, name, content):
    (path := project.site.folder / name).write_bytes(content)
    return project.finished(project.admin.upload(project.name, path))


def make_everything(project, release):
    project.round(0)
    done(project, "/checks")
    done(project, "/map")
    done(project, "/releases", name=release)
    done(project, "/comparisons", old=release)
    done(project, "/archive")
    project.check_books()


def still_works(project, task="single", modality="text"):
    project.admin.download(project.path("/releases/v1/model"), io.BytesIO())
    make_everything(project, "v2")
    for name in exports.formats(Kind(modality, task)):
        assert MARK.encode() not in fetch(project, name) + fetch(project, name, "v1")


def ledger(site):
    with site.store.read() as session:
        return session.execute(select(Charge.__table__).order_by(Charge.id)).all()


def test_no_table_or_file_keeps_a_trace_of_an_item_that_every_feature_has_touched(site):
    project = site.project(0)
    project.add(texts.rows(40), labels=True)
    item = {"id": KEY, "text": TEXT, "tags": MARK, "source": f"https://{MARK}", "to": MARK}
    project.add([item, {"id": "copy", "text": TEXT}], context_columns="to")
    assert project.add([item, *texts.rows(3, 1, "u")])["result"]["skipped"] == 1
    assert MARK in project.add([{"id": "bad", "text": "a", "label": f"{MARK}s"}], True)["error"]
    project.add([item | {"text": "other"}], dry_run=True)
    project.add(texts.rows(3, 2, "w"))
    guesses = texts.write(site.folder / "guesses.jsonl", [item | {"label": "sport"}], True)
    project.finished(project.admin.upload("p", guesses, "/predictions"))

    annotator = project.person("a")
    project.round(0)
    act(project, "queue", KEY)
    once = {"json": {"count": 1}, "headers": {"Idempotency-Key": "1"}}
    asked = annotator.http.post(project.path("/assignments"), **once).json()["assignments"]
    assert asked[0]["item"]["id"] == KEY
    annotator.put(f"/assignments/{asked[0]['id']}/answer", label="cooking")
    act(project, "review", KEY, note=f"About {MARK}.")
    act(project, "review", "t1", note=f"Compare: {TEXT}.")
    project.gold(KEY, label="weather", reply=f"{MARK} is clear.")
    act(project, "exclude", KEY, note=MARK)
    act(project, "restore", KEY, note=MARK)
    act(project, "tag", "t2", value="kept")
    examples = [{"name": name, "examples": [TEXT, TEXT[:20], "fog"]} for name in texts.CLASSES]
    project.change(classes=examples, guidelines=f"Such as “{TEXT}”, which is {KEY}.")
    made = done(project, "/hard-cases", item=KEY, phrase=f"{MARK} says rain", keep=3)
    make_everything(project, "v1")
    charges, found = ledger(site), traces(site, MARK)
    assert {"items.text", "jobs.error", "classes.examples", "reviews.note"} <= found
    for folder in ("uploads", "releases", "archives", "search"):
        assert any(f"/{folder}/" in each for each in found), folder

    assert erase(project)["items"] == 2 + len(made["result"]["kept"])

    assert traces(site, MARK) == set()
    assert ledger(site) == charges != []
    assert "reply is lost" in annotator.http.post(project.path("/assignments"), **once).text
    assert [each["examples"] for each in project.get("")["classes"]] == [["fog"]] * 3
    assert project.get("/items", q="says")["total"] == 0
    assert project.get("/hard-cases")
    imported = project.get("/imports")["imports"]
    assert [each["erased"] for each in imported] == [True, False, True, True, False]
    for gone in (f"/imports/{imported[0]['id']}/file", "/archive"):
        assert project.admin.http.get(project.path(gone)).status_code == 404
    assert rows(project, release="v1").keys() == project.export().keys()
    assert rows(project, release="v1")["t2"] == rows(project)["t2"]
    still_works(project)
    assert traces(site, MARK) == set()


@pytest.mark.parametrize("task", ["multilabel", "spans"])
def test_other_tasks_go_on_after_a_labelled_item_is_erased(sqlite_site, task):
    def make(count, seed=0, prefix="t"):
        made = texts.MAKERS[task](count, seed, prefix)
        made[2]["text"] += f" {MARK}"
        return made

    project, _ = models.taught(sqlite_site, make, task=task)
    done(project, "/releases", name="v1")
    erase(project, "t2")
    erase(project, "x2")
    assert traces(sqlite_site, MARK) == set()
    still_works(project, task)
    done(project, "/team/judge")
    assert traces(sqlite_site, MARK) == set()


def test_a_records_cells_leave_the_models_that_had_them_as_categories(sqlite_site):
    project = sqlite_site.project(0, classes=["a", "b"], modality="table")
    lines = [f"r{n},{n},{'ab'[n % 2]}town,{'ab'[n % 2]}" for n in range(40)]
    lines += [f"m{n},7,{MARK},a" for n in range(8)]
    upload(project, "rows.csv", "\n".join(["id,age,town,label", *lines]).encode())
    make_everything(project, "v1")
    assert any("/packages/" in each for each in traces(sqlite_site, MARK))
    assert erase(project, "m0")["items"] == 8
    assert traces(sqlite_site, MARK) == set()
    still_works(project, modality="table")
    assert traces(sqlite_site, MARK) == set()


def test_an_image_goes_with_its_thumbnail_once_no_other_item_shows_it(sqlite_site):
    project = sqlite_site.project(0, classes=["a", "b"], encoders=["pixels"])
    rng = np.random.default_rng(0)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for n in range(20):
            pixels = rng.integers(0, 99, (16, 16, 3), np.uint8) + 150 * (n % 2)
            Image.fromarray(pixels).save(picture := io.BytesIO(), "PNG")
            archive.writestr(f"{'ab'[n % 2]}/{n}.png", picture.getvalue())
        archive.writestr(f"b/{MARK}.png", data := picture.getvalue())
    upload(project, "pictures.zip", file.getvalue())
    make_everything(project, "v1")
    digest, keys = hashlib.sha256(data).hexdigest(), list(project.export())
    erase(project, next(each for each in keys if MARK in each), copies=False)
    assert project.admin.http.get(project.path(f"/images/{digest}")).content == data
    erase(project, next(each for each in keys if "19" in each))
    assert traces(sqlite_site, MARK, digest, data) == set()
    still_works(project, modality="image")


def test_a_streamed_item_leaves_no_arrival_and_no_embedding(sqlite_site, monkeypatch):
    in_this_process(monkeypatch)
    rng, vector = np.random.default_rng(0), np.array([0.31, 0.62, 0.93, 0.14], np.float32)

    def make(*given):
        return [it | {"embedding": rng.random(4).tolist()} for it in texts.rows(*given)]

    project, _ = models.taught(sqlite_site, make)
    project.admin.call("PATCH", project.path("/stream"), {"share": 1})
    sent = [{"id": KEY, "text": TEXT, "embedding": vector.tolist()}]
    assert project.admin.post(project.path("/stream"), items=sent)["kept"] == 1
    done(project, "/stream/import")
    project.gold(KEY, label="weather")
    make_everything(project, "v1")
    assert "arrivals.key" in traces(sqlite_site, MARK)
    assert any("/features/" in each for each in traces(sqlite_site, vector.tobytes()))
    erase(project)
    assert traces(sqlite_site, MARK, vector.tobytes()) == set()
    still_works(project)


def test_only_an_erased_items_own_tokens_become_zeros(sqlite_site):
    files, shard = sqlite_site.store.files, Ragged(np.ones((6, 1)), np.array([1, 2, 3]))
    files.put_arrays("shard", to_arrays(shard))
    rest = erasing_files.blank_shard(files, "shard", np.array([False, True, False, True]))
    assert files.arrays("shard")["vectors"].ravel().tolist() == [1, 0, 0, 1, 1, 1]
    assert rest.tolist() == [True]


def test_an_item_that_is_out_is_taken_back_and_never_returns_to_play(sqlite_site):
    project = sqlite_site.project(3, budget=5)
    project.round(3)
    [held] = project.take(annotator := project.person("a"))
    erase(project, held["item"]["id"])
    project.check_books()
    [key] = [key for key, row in project.export().items() if row["text"] == "[erased]"]
    assert act(project, "restore", key)["skipped"] == {"erased": 1}
    with pytest.raises(Refusal, match="has been erased"):
        project.gold(key, label="sport")
    assert len(project.take(annotator, 5)) == 2


def test_an_erasure_runs_alone_and_one_that_failed_half_way_resumes(sqlite_site, monkeypatch):
    project = sqlite_site.project(6)
    project.add([{"id": KEY, "text": TEXT}])
    release, erasure, _ = (
        project.admin.post(project.path(rest), **body)["job"]
        for rest, body in (
            ("/releases", {"name": "v1"}),
            ("/erasures", {"item": KEY}),
            ("/map", {}),
        )
    )
    for job in (release, erasure):
        with sqlite_site.store.read() as session:
            assert [each.id for each in session.scalars(jobs.CLAIMABLE)] == [job["id"]]
        with monkeypatch.context() as patch:
            patch.setattr(erasing_files, "rewrite_releases", None)
            Worker(sqlite_site.store, jobs.Queue.HEAVY).perform(job["id"])
    assert project.finished(erasure)["state"] == "failed"
    assert traces(sqlite_site, MARK)
    assert project.finished(project.admin.post(f"/jobs/{erasure['id']}/resume")["job"])["result"]
    assert traces(sqlite_site, MARK) == set()


def test_an_erasure_waits_for_no_delay_and_names_the_backups_that_it_leaves(site):
    project, home = site.project(6), site.store.settings.home
    (home / "backups").mkdir()
    (home / "backups" / "schema-0001-then.zip").touch()
    with site.store.write() as session:
        sources.judge(session, projects.lock(session, 1), delay=600)
    assert "GOLDLOOP_HOME/backups" in erase(project, "t1")["summary"]
