import io
import os
import time
import zipfile
from dataclasses import replace

import pytest
from sqlalchemy import func, select

from goldloop import jobs
from goldloop.errors import Refusal
from goldloop.operating import retention
from goldloop.people import accounts
from goldloop.settings import Settings
from goldloop.store.tables import Item, Job, Project, Token, Worker
from goldloop.values import HOUR
from goldloop_workers import load_model
from goldloop_workers.jobs import running
from goldloop_workers.jobs.bodies import BODIES
from goldloop_workers.jobs.encoders import weights
from goldloop_workers.jobs.imports import importing
from goldloop_workers.jobs.removal import leftovers
from goldloop_workers.learning.encoders import sentences
from goldloop_workers.learning.encoders.sentences import MINILM
from tests.browser.samples import image_file
from tests.service.crowd import test_automation as automation
from tests.service.outputs.test_archives import pack, unpack
from tests.support import exports, models, predicting, texts
from tests.support.upkeep import let_hours_pass, put_forward


@pytest.fixture
def few(monkeypatch):
    """Rounds 1, 2, 4, 8 and so on stay on the curve."""
    monkeypatch.setattr(retention, "CURVE_BITS", 1)
    monkeypatch.setattr(retention, "KEPT_PACKAGES", 1)
    monkeypatch.setattr(retention, "KEPT_JOBS", 1)


def keep_rounds(site, count):
    site.store.settings = replace(site.store.settings, kept_rounds=count)


def stored(site, folder=""):
    return set(site.store.files.inside(f"projects/1/{folder}".rstrip("/")))


def curve(project):
    return {point["round"]: point["n"] for point in project.get("/progress")["curve"]}


def last_pruning(site):
    with site.store.read() as session:
        return session.scalar(select(Job).filter_by(kind="prune").order_by(Job.id.desc()).limit(1))


def count(site, table):
    with site.store.read() as session:
        return session.scalar(select(func.count()).select_from(table))


def test_the_store_stays_bounded_and_what_is_kept_still_works(site, few, monkeypatch):
    def play(rounds):
        for _ in range(rounds):
            project.round(0)
        models.exported(project)
        let_hours_pass(site, monkeypatch)
        return len(stored(site))

    predicting.in_this_process(monkeypatch)
    monkeypatch.setattr(sentences, "default_encoders", lambda sample: [MINILM])
    keep_rounds(site, 2)
    project, test = models.taught(site, encoders=None)
    play(2)
    project.change(encoders=[])
    site.run_jobs()
    let_hours_pass(site, monkeypatch)
    assert stored(site, "features")

    play(2)
    project.finished(project.admin.post(project.path("/releases"), name="v1")["job"])
    released = exports.fetch(project, release="v1")
    assert play(5) == play(4)
    assert not stored(site, "features")
    kept = [1, 2, 4, 5, 8, 13, 14]
    assert curve(project) == dict.fromkeys(kept, 20)
    assert [it["number"] for it in project.get("/rounds")["rounds"] if not it["pruned"]] == kept[
        ::-1
    ]

    def predicted(**body):
        reply = project.admin.post(project.path("/predict"), text=test[0]["text"], **body)
        return reply["predictions"][0]["label"]

    assert {predicted(), predicted(round=5), predicted(round=8)} == {test[0]["label"]}
    assert exports.fetch(project, release="v1") == released
    project.admin.download(project.path("/releases/v1/model"), archive := io.BytesIO())
    zipfile.ZipFile(archive).extractall(site.folder / "v1")
    assert load_model(site.folder / "v1").card.round == 5
    assert load_model(models.exported(project, 4)).card.round == 4
    for ask in (lambda: predicted(round=6), lambda: models.exported(project, 6)):
        with pytest.raises(Refusal, match="round 6 has been pruned"):
            ask()
    with pytest.raises(AssertionError, match="MiniLM-L6-v2, whose embeddings"):
        models.exported(project, 2)

    project.add(texts.rows(5, 2, "y"), labels=True, split="test", gold=True)
    assert curve(project) == dict.fromkeys([4, 5, 8, 13, 14], 25)

    before = count(site, Job)
    let_hours_pass(site, monkeypatch, [25])
    assert count(site, Job) < before
    assert unpack(site, pack(project), name="copy")["error"] is None


def test_a_release_keeps_the_embeddings_to_fit_its_model_again(sqlite_site, monkeypatch):
    monkeypatch.setattr(sentences, "default_encoders", lambda sample: [MINILM])
    keep_rounds(sqlite_site, 1)
    project, _ = models.taught(sqlite_site, encoders=None)
    project.finished(project.admin.post(project.path("/releases"), name="v1")["job"])
    project.change(encoders=[])
    sqlite_site.run_jobs()
    project.round(0)
    let_hours_pass(sqlite_site, monkeypatch)
    sqlite_site.store.files.remove("projects/1/packages")
    assert load_model(models.exported(project, 1)).card.encoders[0].name == MINILM


def test_the_curve_keeps_sixteen_rounds_of_each_doubling():
    kept = [number for number in range(1, 1024) if retention.on_curve(number)]
    assert kept[:34] == [*range(1, 33), 34, 36]
    assert kept[-16:] == list(range(512, 1024, 32))


def test_what_a_running_round_has_written_is_spared_and_a_crashed_ones_is_not(
    sqlite_site, monkeypatch
):
    project, _ = models.taught(sqlite_site)
    files = sqlite_site.store.files
    before, real = stored(sqlite_site), files.put_arrays

    def put_and_prune(path, arrays):
        real(path, arrays)
        monkeypatch.setattr(files, "put_arrays", real)
        files.put("projects/1/rounds/999-1.safetensors", io.BytesIO())
        files.put(f"{path}.0123abcd", io.BytesIO())
        let_hours_pass(sqlite_site, monkeypatch, [2])
        assert "Pruned 2 files" in last_pruning(sqlite_site).result["summary"]

    monkeypatch.setattr(files, "put_arrays", put_and_prune)
    job = project.round(0)
    [spared] = stored(sqlite_site) - before
    assert spared.startswith(f"projects/1/rounds/{job['id']}-")
    assert spared.endswith(".safetensors")


def test_it_waits_for_a_job_that_is_under_way_or_starts_meanwhile(sqlite_site, monkeypatch):
    project, store = sqlite_site.project(), sqlite_site.store
    store.files.put(path := "projects/1/releases/unpublished.jsonl.gz", io.BytesIO())
    real, started = leftovers.find, []

    def find_and_start(run):
        found = real(run)
        job = project.admin.post(project.path("/releases"), name="v1")["job"]
        started.append(running.claim(store, job["id"]))
        return found

    with monkeypatch.context() as patch:
        patch.setattr(leftovers, "find", find_and_start)
        let_hours_pass(sqlite_site, monkeypatch)
    assert "waits" in last_pruning(sqlite_site).result["summary"]
    assert store.files.exists(path)
    running.perform(started[0], BODIES["release"])
    let_hours_pass(sqlite_site, monkeypatch)
    assert not store.files.exists(path)
    assert len(exports.rows(project, release="v1")) == 60


def test_a_new_file_is_spared(sqlite_site):
    sqlite_site.project()
    for name in ("old", "new"):
        sqlite_site.store.files.put(f"projects/1/uploads/{name}", io.BytesIO())
    os.utime(sqlite_site.folder / "store/projects/1/uploads/old", (0, 0))
    with sqlite_site.store.write() as session:
        session.get_one(Project, 1).created_at = 0
    retention.keep_up(sqlite_site.store)
    sqlite_site.run_jobs()
    assert {"projects/1/uploads/old", "projects/1/uploads/new"} - stored(sqlite_site) == {
        "projects/1/uploads/old"
    }


def test_a_cancelled_import_leaves_nothing_and_can_be_sent_again(sqlite_site, monkeypatch):
    project = sqlite_site.project(0, encoders=["pixels"])
    project.finished(project.admin.upload("p", image_file(sqlite_site.folder, 3)))
    before, more = stored(sqlite_site), image_file(sqlite_site.folder, 9)
    job = project.admin.upload("p", more)
    with monkeypatch.context() as patch:
        cancel = f"/jobs/{job['id']}/cancel"
        patch.setattr(importing.derivation, "pair_seeds", lambda *_: project.admin.post(cancel))
        assert project.finished(job)["error"] == jobs.CANCELLED
    assert stored(sqlite_site, "images") - before
    assert count(sqlite_site, Item) == 9
    let_hours_pass(sqlite_site, monkeypatch)
    assert (stored(sqlite_site), count(sqlite_site, Item)) == (before, 3)

    # This one waits while the pruning runs.
    put_forward(monkeypatch, 25)
    retention.keep_up(sqlite_site.store)
    assert project.finished(project.admin.upload("p", more))["error"] is None
    assert len(project.export()) == 9


def test_a_certification_keeps_its_files_until_it_is_decided(sqlite_site, monkeypatch):
    project = automation.taught(sqlite_site)
    automation.certify(project)
    let_hours_pass(sqlite_site, monkeypatch)
    assert automation.audit(project, project.truth.get)["outcome"]["labelled"]
    let_hours_pass(sqlite_site, monkeypatch)
    assert not stored(sqlite_site, "certifications")


def test_archives_tokens_workers_and_copies_go_when_they_have_had_their_time(site, monkeypatch):
    project, files = site.project(), site.store.files
    archive = pack(project)
    site.worker_alive()
    with site.store.write() as session:
        accounts.issue_token(session, 1, accounts.TokenKind.SESSION)
    files.put("archives/incoming/lost", io.BytesIO(archive))
    used, idle = (site.folder / "models" / (letter * 16) for letter in "ab")
    for copy in (used, idle):
        copy.mkdir(parents=True)
        os.utime(copy, (0, 0))
    weights.fetch(site.store, f"tuned:projects/1/models/{used.name}")
    weights.remove_idle_copies(site.store)
    assert list(used.parent.iterdir()) == [used]

    tokens = count(site, Token)
    let_hours_pass(site, monkeypatch)
    assert (len(files.inside("archives")), count(site, Token), count(site, Worker)) == (
        1,
        tokens,
        2,
    )
    let_hours_pass(site, monkeypatch, [24 * 31, 2])
    assert (files.inside("archives"), count(site, Token), count(site, Worker)) == (
        [],
        tokens - 1,
        0,
    )
    with pytest.raises(Refusal, match="Pack it first"):
        project.admin.download(project.path("/archive"), io.BytesIO())


def test_an_idle_project_is_pruned_once_a_day(sqlite_site, monkeypatch):
    sqlite_site.project()
    let_hours_pass(sqlite_site, monkeypatch, [2] * 6)
    first = last_pruning(sqlite_site)
    assert first.finished_at < time.time() - 9 * HOUR
    let_hours_pass(sqlite_site, monkeypatch, [15])
    assert last_pruning(sqlite_site).id > first.id


@pytest.mark.parametrize("given", ["0", "many", "-1"])
def test_the_latest_round_is_always_kept(monkeypatch, given):
    monkeypatch.setenv("GOLDLOOP_KEPT_ROUNDS", given)
    with pytest.raises(Refusal, match="whole number from 1"):
        Settings.from_environment()


def test_a_machine_drops_its_copy_of_a_model_that_another_has_deleted(sqlite_site, tmp_path):
    store, name = sqlite_site.store, weights.new_name(1)
    (trained := tmp_path / "trained").mkdir()
    (trained / "config.json").write_text("{}")
    weights.upload(store, name, trained)
    copy = weights.fetch(store, name)
    weights.remove_idle_copies(store)
    assert (copy / "config.json").exists()
    store.files.remove("projects/1")
    weights.remove_idle_copies(store)
    assert not list(copy.parent.iterdir())
