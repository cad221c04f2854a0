import pickle
import sys
from dataclasses import replace

import pytest
from sqlalchemy import update

from goldloop import jobs
from goldloop.store.tables import Job
from goldloop_workers.jobs.encoders import offloading
from goldloop_workers.learning.encoders import sentences
from goldloop_workers.remote import calls
from tests.support import texts
from tests.workers.jobs.encoders import test_finetuning as tuning
from tests.workers.jobs.encoders.test_finetuning import project, quick, trainings, winning  # noqa: F401

modal = pytest.importorskip("modal")
from modal_proto.api_pb2 import DATA_FORMAT_PICKLE, GenericResult  # noqa: E402

from tests.support.cloud import Cloud  # noqa: E402

pytestmark = pytest.mark.no_exploring

# The fixtures come from the tests of fine-tuning.
# ruff: noqa: F811


class Killed(BaseException):
    pass


def raising(error):
    def look(call):
        raise error

    return look


@pytest.fixture
def cloud(project, monkeypatch, tmp_path):
    project.site.store.settings = replace(project.site.store.settings, modal_app="goldloop")
    monkeypatch.setenv("MODAL_ALLOW_PICKLE", "1")
    monkeypatch.setattr(offloading, "POLL_SECONDS", 0)
    monkeypatch.setattr(offloading, "FEWEST_ITEMS", 10)
    monkeypatch.setattr(calls, "RECEIVED", tmp_path / "container")
    return Cloud().install(monkeypatch)


def encoding_job(project):
    return next(each for each in project.get("/jobs")["jobs"] if each["kind"] == "encode")


def add(project):
    project.add(tuning.ROWS[40:52], labels=True)
    return encoding_job(project)


def recover(site):
    with site.store.write() as session:
        session.execute(update(Job).values(heartbeat_at=0))
        jobs.recover(session)


def test_only_large_imports_are_sent_and_only_when_the_operator_says_so(project, cloud):
    project.add(tuning.ROWS[52:55], labels=True)
    store = project.site.store
    store.settings = replace(store.settings, modal_app=None)
    assert add(project)["state"] == "done"
    assert not cloud.calls


def test_shards_are_encoded_there_once_through_a_crash_and_an_outage(project, cloud, monkeypatch):
    monkeypatch.setattr(sentences, "SHARD_ITEMS", 8)
    cloud.looks += map(raising, [Killed, modal.exception.ConnectionError, TimeoutError])
    with pytest.raises(Killed):
        add(project)
    recover(project.site)
    project.site.run_jobs()
    assert encoding_job(project)["state"] == "done"
    sent = [text for call in cloud.calls for text in call.request["contents"]]
    assert sent == [row["text"] for row in tuning.ROWS[40:52]]
    project.round(0)
    [point] = project.get("/progress")["curve"]
    assert (point["labels"], point["score"]) == (42, 1)


def test_a_call_that_modal_has_forgotten_is_made_again(project, cloud):
    cloud.looks += map(raising, [Killed, modal.exception.OutputExpiredError])
    with pytest.raises(Killed):
        add(project)
    recover(project.site)
    project.site.run_jobs()
    assert (encoding_job(project)["state"], len(cloud.calls)) == ("done", 2)


def test_training_is_taken_up_after_a_crash_with_the_labels_it_was_sent(
    project, cloud, winning, trainings
):
    cloud.looks.append(raising(Killed))
    job = tuning.request(project, curriculum=True)
    with pytest.raises(Killed):
        project.finished(job)
    [call] = cloud.calls
    corrected = next(row for row in tuning.ROWS if row["text"] == call.request["texts"][0])
    project.gold(corrected["id"], label=texts.wrong(corrected["label"]))
    recover(project.site)
    result = project.finished(job)["result"]
    assert (result["took_over"], result["device"], len(trainings)) == (True, "cpu at Modal", 1)
    assert trainings[0][1].easiness is not None
    # The winner is on no hub. A container asks for it once.
    later = [(each.function, "files" in each.request) for each in cloud.calls[1:]]
    assert later == [("encode", False), ("encode", True), ("encode", False)]
    assert "finetuned" in tuning.next_model(project)
    again = tuning.tune(project)
    assert (again["continued"], again["new_labels"]) == (True, 1)


def test_cancelling_the_job_cancels_the_call_and_handing_it_on_does_not(project, cloud):
    def hand_on(call):
        recover(project.site)
        raise TimeoutError

    def cancel(call):
        assert not call.cancelled
        project.admin.post(f"/jobs/{job['id']}/cancel")
        raise TimeoutError

    cloud.looks += [hand_on, cancel]
    job = tuning.request(project)
    assert project.finished(job)["error"] == jobs.CANCELLED
    assert [(call.cancelled, call.result) for call in cloud.calls] == [(True, None)]


def test_a_call_that_no_worker_waits_for_is_cancelled_by_the_upkeep(project, cloud):
    cloud.looks.append(raising(Killed))
    with pytest.raises(Killed):
        project.finished(job := tuning.request(project))
    offloading.cancel_orphans(project.site.store)
    assert not cloud.calls[0].cancelled
    project.admin.post(f"/jobs/{job['id']}/cancel")
    offloading.cancel_orphans(project.site.store)
    assert cloud.calls[0].cancelled


def test_the_job_says_why_a_call_failed(project, cloud, monkeypatch):
    def cause():
        return project.finished(tuning.request(project))["error"]

    def out_of_memory(*given):
        raise MemoryError("no room on the GPU")

    monkeypatch.setattr(calls.trial, "train", out_of_memory)
    assert cause() == "It failed on Modal: MemoryError('no room on the GPU')"
    cloud.looks.append(lambda call: call.request.update(code="older"))
    assert "Deploy it again" in cause()
    cloud.looks.append(raising(modal.exception.FunctionTimeoutError("hit its timeout")))
    assert "hit its timeout" in cause()
    monkeypatch.setattr(offloading, "OUTAGE_SECONDS", -1)
    cloud.looks.append(raising(modal.exception.ConnectionError("no route")))
    assert "ConnectionError: no route" in cause()
    project.site.store.settings = replace(project.site.store.settings, modal_app="other")
    assert "App 'other' not found" in cause()
    monkeypatch.setitem(sys.modules, "modal", None)
    assert "pip install" in cause()


@pytest.mark.parametrize("status", ["SUCCESS", "FAILURE"])
def test_a_pickled_result_or_exception_is_not_loaded(project, cloud, monkeypatch, status):
    def pickled(call):
        call.format, data = DATA_FORMAT_PICKLE, pickle.dumps(ValueError())
        call.result = GenericResult(status=f"GENERIC_STATUS_{status}", data=data, exception="Text")

    loaded = []
    monkeypatch.setattr(modal._serialization.Unpickler, "load", lambda self: loaded.append(self))
    cloud.looks.append(pickled)
    assert {"SUCCESS": "pickled result", "FAILURE": "Modal: Text"}[status] in add(project)["error"]
    assert not loaded
