import os
import re
import signal
from dataclasses import replace

import pytest

from goldloop.errors import Refusal
from goldloop.models.inquiries import MAX_ITEMS
from goldloop.operating import processes
from goldloop_workers import load_model
from goldloop_workers.predictor import shelf
from tests.support import live, texts
from tests.support.models import exported, taught
from tests.support.predicting import in_this_process
from tests.support.services import eventually

pytestmark = pytest.mark.no_exploring


def predict(project, api=None, **body):
    return (api or project.admin).post(project.path("/predict"), **body)


@pytest.mark.parametrize("task", list(texts.MAKERS))
def test_the_endpoint_says_what_the_exported_model_says(sqlite_site, monkeypatch, task):
    in_this_process(monkeypatch)
    project, test = taught(sqlite_site, task=task)
    given = [each["text"] for each in test]
    reply = predict(project, items=given)
    expected = load_model(exported(project)).predictions(given)
    assert reply["predictions"] == [each.model_dump() | {"id": None} for each in expected]
    [one] = predict(project, id=7, text=given[1])["predictions"]
    assert (one["id"], one["unfamiliar"]) == ("7", expected[1].unfamiliar)


def test_a_new_round_and_new_names_take_over_and_an_old_round_still_answers(site, monkeypatch):
    in_this_process(monkeypatch)
    monkeypatch.setattr(shelf, "REST", 0)
    project, _ = taught(site)
    assert predict(project, text="rain")["round"] == 1
    project.round(0)
    reply = predict(project, text="rain")
    assert (reply["round"], reply["latest_round"]) == (1, 2)
    eventually(lambda: predict(project, text="rain")["round"] == 2)
    assert predict(project, text="rain", round=1)["round"] == 1
    classes = project.get("")["classes"]
    project.change(classes=[{"id": it["id"], "name": it["name"].upper()} for it in classes])
    eventually(lambda: predict(project, text="rain snow")["predictions"][0]["label"] == "WEATHER")


def test_bad_requests_are_refused_before_any_predictor_starts(sqlite_site, monkeypatch):
    monkeypatch.delattr(processes, "start")
    with pytest.raises(Refusal, match="no round yet"):
        predict(sqlite_site.project(name="new"), text="rain")
    project, _ = taught(sqlite_site)
    for body, cause in [
        ({}, "Give either"),
        ({"items": []}, "Give either"),
        ({"text": "a", "items": ["b"]}, "Give either"),
        ({"text": " "}, "blank"),
        ({"items": ["a"] * (MAX_ITEMS + 1)}, "at most 1000"),
        ({"items": ["a", {"record": {"a": 1}}]}, "item 2 only as `text`"),
        ({"image": "https://example.invalid/a.png"}, "never a URL"),
        ({"text": "a", "predicate": [0, 5]}, "within the text"),
        ({"text": "a", "round": 9}, "no round 9"),
    ]:
        with pytest.raises(Refusal, match=cause):
            predict(project, **body)
    for role in ("annotator", "reviewer"):
        with pytest.raises(Refusal, match="engineer or viewer"):
            predict(project, project.person(role, role), text="rain")


def test_the_predictor_starts_on_use_comes_back_and_leaves_with_its_parent(
    sqlite_site, monkeypatch
):
    started, start = [], processes.start
    monkeypatch.setattr(
        processes,
        "start",
        lambda *given, **more: started.append(start(*given, **more)) or started[-1],
    )
    project, _ = taught(sqlite_site)
    viewer = project.person("v", "viewer")
    for count in (1, 2):
        reply = viewer.http.post(project.path("/predict"), json={"text": "rain", "wait": 0})
        assert (reply.status_code, len(started)) == (503, count)
        assert "round 1 is being loaded" in reply.text
        if count == 1:
            os.kill(started[0].pid, signal.SIGKILL)
    sqlite_site.store.predictor.close()
    assert started[1].returncode == 0


def test_the_operators_predictor_answers_only_with_its_secret(sqlite_site):
    project, _ = taught(sqlite_site)
    line, secret = sqlite_site.store.predictor, "a secret of some length"

    def ask(url, secret):
        line.close()
        line.settings = replace(line.settings, predictor_url=url, predictor_secret=secret)
        return project.admin.http.post(project.path("/predict"), json={"text": "a", "wait": 0}).text

    env = live.environment(sqlite_site.folder, predictor_secret=secret)
    with live.process(env, "predictor", "--port", "0") as process:
        url = re.search(r"http://[\d.:]+\d", process.stdout.readline())[0]
        assert "answers only the service" in ask(url, "another")
        assert "being loaded" in ask(url, secret)
    assert "cannot be reached" in ask(url, secret)
