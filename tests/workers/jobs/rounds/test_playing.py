import numpy as np
import pytest

from goldloop_workers.jobs.rounds import lessons
from goldloop_workers.learning.features.pool import prepare_pool
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.model import Classes, Request, class_text
from goldloop_workers.learning.simulation import simulate
from tests.support import texts

pytestmark = pytest.mark.no_exploring


def queued(project):
    return project.get("/progress")["counts"]["queued"]


def during_the_next_round(monkeypatch, action):
    real = lessons.run_round

    def interrupted(*arguments, **keywords):
        monkeypatch.setattr(lessons, "run_round", real)
        action()
        return real(*arguments, **keywords)

    monkeypatch.setattr(lessons, "run_round", interrupted)


def test_a_round_records_how_it_was_made(site):
    project = site.project()
    project.round(10)
    project.gold(project.label(project.person("a"), 10)[0])
    project.round(7, strategy="random", seed=5)
    latest = project.get("/rounds")["rounds"][0]
    expected = {"number": 2, "strategy": "random", "seed": 5, "labels": 10, "gold": 1, "queued": 7}
    assert {name: latest[name] for name in expected} == expected
    assert latest["model"]["summary"]
    assert {"fit", "select", "total"} <= set(latest["seconds"])


def test_live_rounds_score_exactly_as_simulate_does(sqlite_site):
    pool, test = texts.rows(90), texts.rows(60, seed=1, prefix="x")
    project = sqlite_site.project(90)
    project.add(test, labels=True, split="test", gold=True)
    project.round(3, seed=4)
    for _ in range(3):
        for assignment in project.take(project.admin, 3):
            project.gold(assignment["item"]["id"])
        project.round(3, seed=4)

    def arrays(records):
        truth = np.array([texts.CLASSES.index(each["label"]) for each in records])
        return Items([each["text"] for each in records]), truth

    items, truth = arrays(pool)
    classes = Classes([class_text(name) for name in texts.CLASSES])
    steps = simulate(prepare_pool(items), truth, classes, *arrays(test), Request(3, seed=4), 3)
    curve = project.get("/progress")["curve"][-3:]
    assert [(p["labels"], p["score"]) for p in curve] == [(s.labels, s.score) for s in steps]


def test_rounds_start_before_the_queue_runs_dry_unless_turned_off(site):
    project = site.project(200, batch=12, auto_rounds=True)
    api = project.person("a")
    for _ in range(30):
        assert queued(project)
        project.label(api, 1)
        site.run_jobs()
    played = len(project.get("/rounds")["rounds"])
    assert 3 <= played <= 6
    project.change(auto_rounds=False)
    project.label(api, 100)
    site.run_jobs()
    assert (queued(project), len(project.get("/rounds")["rounds"])) == (0, played)


def test_an_engineers_batch_replaces_the_queue_and_outlives_automatic_rounds(sqlite_site):
    project = sqlite_site.project(200, batch=10, auto_rounds=True)
    project.round(100)
    assert queued(project) == 100
    project.label(project.person("a"), 10)
    sqlite_site.run_jobs()
    assert queued(project) == 90 + 10


def test_items_taken_while_a_round_runs_are_not_queued_again(site, monkeypatch):
    project = site.project(10)
    project.round(10)
    api, taken = project.person("a"), []
    during_the_next_round(monkeypatch, lambda: taken.extend(project.label(api, 4)))
    assert project.round(10)["result"]["queued"] == 6
    assert sorted(taken + project.label(api, 10)) == sorted(project.truth)


def test_a_round_does_not_overwrite_a_review_made_while_it_ran(site, monkeypatch):
    project = site.project(0)
    project.add(texts.rows(12), labels=True)
    during_the_next_round(monkeypatch, lambda: project.gold("t0", label="sport"))
    project.round(0)
    row = project.export()["t0"]
    assert (row["label"], row["confidence"]) == ("sport", 1)


@pytest.mark.parametrize("labelled", [0, 1, 4, 5])
def test_a_pool_of_five_gives_what_it_has(sqlite_site, labelled):
    project = sqlite_site.project(5)
    for item in list(project.truth)[:labelled]:
        project.gold(item, label="sport")
    assert project.round(40)["result"]["queued"] == 5 - labelled


def test_val_items_are_not_trained_on(sqlite_site):
    project = sqlite_site.project(0)
    project.add(texts.rows(12), labels=True)
    project.add(texts.rows(30, seed=1, prefix="v"), labels=True, split="val", gold=True)
    project.round(0)
    assert project.get("/rounds")["rounds"][0]["labels"] == 12
