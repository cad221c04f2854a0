import pytest

from goldloop_workers.jobs.bodies import BODIES
from goldloop_workers.learning import encoders
from goldloop_workers.learning.encoders import Encoder, EncoderUnavailable
from tests.support import texts


@pytest.fixture
def encoded(monkeypatch):
    """Every item text that the real encoders are given."""
    seen, real = [], Encoder.encode

    def encode(self, given):
        seen.extend((self.name, text) for text in given if text not in texts.CLASSES)
        return real(self, given)

    monkeypatch.setattr(Encoder, "encode", encode)
    monkeypatch.setattr(encoders, "SHARD_ITEMS", 16)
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

    monkeypatch.setattr(encoders, "load_encoder", offline)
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
