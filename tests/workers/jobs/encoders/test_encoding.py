from types import SimpleNamespace

import numpy as np
import pytest
from sqlalchemy import update

from goldloop import jobs
from goldloop.store.tables import Job, Project
from goldloop_workers.jobs import running
from goldloop_workers.jobs.bodies import BODIES
from goldloop_workers.jobs.encoders import features, shards
from goldloop_workers.jobs.rounds.corpus import Corpus
from goldloop_workers.jobs.worker import Worker
from goldloop_workers.learning.encoders import sentences
from goldloop_workers.learning.encoders.hub import EncoderUnavailable
from goldloop_workers.learning.encoders.sentences import Encoder
from tests.support import texts


@pytest.fixture
def encoded(monkeypatch):
    """Every item text that the real encoders are given."""
    seen, real = [], Encoder.encode

    def encode(self, given):
        seen.extend((self.name, text) for text in given if text not in texts.CLASSES)
        return real(self, given)

    monkeypatch.setattr(Encoder, "encode", encode)
    monkeypatch.setattr(sentences, "SHARD_ITEMS", 16)
    return seen


def test_each_item_is_encoded_once_and_rounds_use_it(site, encoded):
    project = site.project(0, encoders=None, test_size=100)
    records = texts.rows(40) + texts.rows(10, seed=1, prefix="x")
    project.add(records[:40], labels=True, gold=True)
    project.add(records[40:], labels=True, gold=True)
    project.round(0)
    names = {name for name, _ in encoded}
    assert sorted(encoded) == sorted((name, row["text"]) for name in names for row in records)
    [point] = project.get("/progress")["curve"]
    assert (point["labels"], point["n"], point["score"]) == (40, 10, 1)


def test_a_small_import_starts_one_round_at_once_and_one_when_it_is_encoded(sqlite_site):
    project = sqlite_site.project(10, encoders=None, auto_rounds=True)
    assert len(project.get("/rounds")["rounds"]) <= 2


def test_encoding_gives_way_to_another_projects_job_and_resumes(sqlite_site, encoded):
    big = sqlite_site.project(0, name="big", encoders=None)
    small = sqlite_site.project(0, name="small", encoders=None)
    big.admin.upload("big", texts.write(sqlite_site.folder / "big.jsonl", texts.rows(80)))
    small.add(texts.rows(3, seed=1))
    ends = [each.get("/jobs")["jobs"][0]["finished_at"] for each in (small, big)]
    assert ends == sorted(ends)
    assert len(encoded) == len(set(encoded))


def test_with_no_encoder_rounds_use_lexical_features_and_the_dashboard_says_so(
    sqlite_site, monkeypatch
):
    def offline(name):
        raise EncoderUnavailable(f"{name} could not be downloaded: no network.")

    monkeypatch.setattr(sentences, "load_encoder", offline)
    sqlite_site.worker_alive()
    project = sqlite_site.project(encoders=None, auto_rounds=True)
    assert len(project.label(project.person("a"), 5)) == 5
    [notice] = project.get("/progress")["notices"]
    assert "lexical features" in notice["message"]
    assert "no network" in notice["message"]

    monkeypatch.undo()
    project.round(5)
    assert project.get("/progress")["notices"] == []


def test_items_that_wait_for_their_embeddings_do_not_keep_rounds_starting(sqlite_site, monkeypatch):
    project = sqlite_site.project(6, encoders=None, auto_rounds=True)
    monkeypatch.setitem(BODIES, "encode", lambda run: None)
    project.add(texts.rows(4, seed=1, prefix="x"))
    api = project.person("a")
    project.label(api, 1)
    sqlite_site.run_jobs()
    played = len(project.get("/rounds")["rounds"])
    project.take(api, 5)
    assert [each["item"]["id"][0] for each in project.take(api, 4)] == ["x"] * 4
    sqlite_site.run_jobs()
    assert len(project.get("/rounds")["rounds"]) == played


def start_encoding(site, name="p", idle=1):
    """The job's first attempt, on 70 items, while some other heavy workers have nothing to do."""
    project = site.project(0, name=name)
    with site.store.write() as session:
        session.execute(update(Project).values(encoders=[sentences.MINILM]))
    path = texts.write(site.folder / "items.jsonl", texts.rows(70))
    worker = Worker(site.store, "heavy")
    worker.perform(project.admin.upload(name, path)["id"])
    project.admin.post(f"/jobs/{queued(site, 'index').id}/cancel")
    for each in [worker, *(Worker(site.store, "heavy") for _ in range(idle))]:
        each.beat()
    return project, running.claim(site.store, queued(site, "encode").id)


def queued(site, kind):
    with site.store.read() as session:
        return next((each for each in jobs.waiting(session, "heavy") if each.kind == kind), None)


def embeddings(run):
    with run.read() as (session, project):
        sources, imports = features.usable(session, project)
    [vectors] = Corpus(run.store, project, imports, sources).whole().items.embeddings.values()
    return np.array(vectors)


def during_first_shard(monkeypatch, act):
    real, acts = shards.hand_in, [act]

    def hand_in(*given):
        while acts:
            acts.pop()()
        real(*given)

    monkeypatch.setattr(shards, "hand_in", hand_in)


def test_two_workers_share_one_import_and_make_what_one_makes(site, encoded, monkeypatch):
    _, alone = start_encoding(site, "alone", idle=0)
    running.perform(alone, BODIES["encode"])
    assert queued(site, "assist") is None
    site.run_jobs()
    encoded.clear()

    project, shared = start_encoding(site, idle=0)
    assistants = []

    def assist():
        assistants.append(queued(site, "assist").id)
        Worker(site.store, "heavy").perform(assistants[0])

    during_first_shard(monkeypatch, assist)
    running.perform(shared, BODIES["encode"])
    assert project.admin.get(f"/jobs/{assistants[0]}")["result"]["shards"] == 4
    assert project.admin.get(f"/jobs/{shared.job_id}")["state"] == "done"
    assert len(encoded) == 70
    np.testing.assert_array_equal(embeddings(shared), embeddings(alone))


def test_only_the_shard_of_a_killed_worker_is_encoded_again(sqlite_site, encoded, monkeypatch):
    project, run = start_encoding(sqlite_site)

    def die():
        Worker(run.store, "heavy").perform(queued(sqlite_site, "assist").id)
        raise SystemExit

    during_first_shard(monkeypatch, die)
    with pytest.raises(SystemExit):
        BODIES["encode"](run)
    with run.store.write() as session:
        session.execute(update(Job).values(heartbeat_at=0))
        jobs.recover(session)
    assert project.finished({"id": run.job_id})["state"] == "done"
    assert (len(encoded), len(embeddings(run))) == (70 + 16, 70)


def test_cancelling_the_encoding_stops_its_assistants(sqlite_site, encoded, monkeypatch):
    project, run = start_encoding(sqlite_site)
    during_first_shard(monkeypatch, lambda: project.admin.post(f"/jobs/{run.job_id}/cancel"))
    running.perform(run, BODIES["encode"])
    assert project.finished({"id": queued(sqlite_site, "assist").id})["result"]["shards"] == 0
    assert len(encoded) == 16


def test_a_worker_with_another_revision_says_so_and_is_not_asked_again(
    sqlite_site, encoded, monkeypatch
):
    project, run = start_encoding(sqlite_site)

    def assist():
        with monkeypatch.context() as there:
            there.setattr(features, "open_encoder", lambda *_: SimpleNamespace(revision="other"))
            Worker(run.store, "heavy").perform(queued(sqlite_site, "assist").id)

    during_first_shard(monkeypatch, assist)
    running.perform(run, BODIES["encode"])
    assert queued(sqlite_site, "assist") is None
    [error] = [job["error"] for job in project.get("/jobs")["jobs"] if job["kind"] == "assist"]
    assert "different revisions" in error
    assert len(embeddings(run)) == 70
