import pytest
import torch

from goldloop import jobs, projects
from goldloop.errors import Refusal
from goldloop.models import finetuning
from goldloop.store.tables import Job
from goldloop_workers.jobs.worker import Worker
from goldloop_workers.learning.encoders import sentences
from goldloop_workers.learning.encoders.hub import EncoderUnavailable
from tests.support import texts

pytestmark = pytest.mark.no_exploring


@pytest.fixture(autouse=True)
def small_and_offline(monkeypatch):
    """When the job starts does not depend on what it finds, so no encoder is loaded."""

    def offline(name):
        raise EncoderUnavailable("No network.")

    monkeypatch.setattr(sentences, "load_encoder", offline)
    monkeypatch.setattr(sentences, "default_encoders", lambda sample: ["any"])
    monkeypatch.setattr(finetuning, "MIN_LABELS", 10)
    monkeypatch.setattr(finetuning, "NEW_LABELS", 20)
    monkeypatch.setattr("goldloop_workers.jobs.encoders.finetuning.HAND_OVER_SECONDS", 0)


def alive(site, queue, device):
    worker = Worker(site.store, queue)
    worker.device = device
    worker.beat()


def tries(project):
    return [job for job in project.get("/jobs")["jobs"] if job["kind"] == "finetune"]


def labelled(site, count, **settings):
    project = site.project(0, **{"encoders": None} | settings)
    project.add(texts.rows(count), labels=True)
    return project


def keep_up(site, project):
    with site.store.write() as session:
        finetuning.keep_up(session, projects.get(session, project.name))
    return tries(project)


@pytest.mark.parametrize(
    ("count", "encoders", "cause"), [(9, None, "needs 10 training labels"), (10, [], "no encoder")]
)
def test_a_request_that_cannot_work_is_refused(sqlite_site, count, encoders, cause):
    project = labelled(sqlite_site, count, encoders=encoders)
    with pytest.raises(Refusal, match=cause):
        project.admin.post(project.path("/finetune"))


def test_one_runs_at_a_time_after_the_encoding_and_says_why_it_failed(site):
    project = labelled(site, 10)
    project.admin.post(project.path("/rounds"))  # This tries the encoding again.
    job = project.admin.post(project.path("/finetune"))["job"]
    with pytest.raises(Refusal, match="already fine-tuning"):
        project.admin.post(project.path("/finetune"))
    with site.store.read() as session:
        assert [each.kind for each in jobs.waiting(session, "heavy")] == ["encode"]
    assert "not encoded" in project.finished(job)["error"]


@pytest.mark.parametrize(
    ("queue", "device", "automatic", "started"),
    [
        ("heavy", "cuda", True, 1),
        ("heavy", "cpu", True, 0),
        ("rounds", "cuda", True, 0),
        ("heavy", "cuda", False, 0),
    ],
)
def test_a_round_starts_it_only_with_a_gpu_and_automatic_rounds(
    sqlite_site, monkeypatch, queue, device, automatic, started
):
    monkeypatch.setattr("goldloop_workers.jobs.encoders.finetuning._belongs_here", lambda run: True)
    alive(sqlite_site, queue, device)
    project = labelled(sqlite_site, 20, auto_rounds=automatic)
    project.round(0)
    assert len(tries(project)) == started


def test_the_next_try_waits_for_enough_new_labels(sqlite_site):
    project = labelled(sqlite_site, 120, auto_rounds=True)
    project.admin.post(project.path("/finetune"))
    for count, prefix, expected in ((29, "a", 1), (1, "b", 2)):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(finetuning, "gpu_available", lambda session: False)
            project.add(texts.rows(count, prefix=prefix), labels=True)
        alive(sqlite_site, "heavy", "cuda")
        assert len(keep_up(sqlite_site, project)) == expected


def test_a_cpu_leaves_it_to_a_gpu_and_drops_it_if_that_has_gone(sqlite_site, monkeypatch):
    cpu = torch.device("cpu")
    monkeypatch.setattr("goldloop_workers.jobs.encoders.finetuning.best_device", lambda: cpu)
    project = labelled(sqlite_site, 20, auto_rounds=True)
    alive(sqlite_site, "heavy", "cuda")
    [job] = keep_up(sqlite_site, project)
    Worker(sqlite_site.store, "heavy").perform(job["id"])
    with sqlite_site.store.read() as session:
        row = session.get_one(Job, job["id"])
        assert (row.state, row.attempt) == ("queued", 1)
    monkeypatch.setattr(jobs, "SILENT_SECONDS", 0)
    assert "GPU has gone" in project.finished(job)["result"]["summary"]
