"""The dashboard's first screen: cost, forecast, advice, and stopping at the target."""

import csv
import io
import re
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from goldloop.dashboard import metrics
from goldloop.errors import Refusal
from tests.support import texts

pytestmark = pytest.mark.no_exploring


def with_test_set(site, count=200, **settings):
    project = site.project(count, **settings)
    project.add(texts.rows(120, seed=1, prefix="x"), labels=True, gold=True, split="test")
    return project


def advice(project):
    return project.get("/progress")["advice"]["action"]


def test_each_point_says_what_was_spent_on_what_and_for_how_long(site):
    project = site.project(100, test_size=20, test_share=0.5, review_price=2)
    project.round(20)
    person = project.person("a")
    for each in project.take(person, 20):
        label = project.truth[each["item"]["id"]]
        person.put(f"/assignments/{each['id']}/answer", label=label, milliseconds=9000)
    rows = [row for row in project.export().values() if row["tier"]]
    tests = [row["id"] for row in rows if row["split"] == "test"]
    for item in [*tests, next(row["id"] for row in rows if row["split"] == "train")]:
        project.gold(item)
    project.round(0)
    progress = project.get("/progress")
    point = progress["curve"][-1]
    expected = {"labelling": 20 - len(tests), "review": 2, "testing": 3 * len(tests)}
    assert point["spent_on"] == progress["spent_on"] == expected
    assert (point["spent"], point["hours"]) == (sum(expected.values()), 0.05)


def test_advice_waits_for_data_then_forecasts_then_stops_on_a_plateau(sqlite_site):
    project = with_test_set(sqlite_site, budget=150)
    person = project.person("a")
    assert (advice(project), project.get("/progress")["forecast"]) == ("not enough data yet", None)
    for size in (2, 2, 4):
        project.round(size, strategy="random", seed=0)
        project.label(person, size)
    project.round(0)
    progress = project.get("/progress")
    first, *_, last = progress["forecast"]["curve"]
    assert (first["labels"], last["labels"], last["spent"]) == (8, 24, 24)
    assert last["low"] <= last["score"] <= last["high"]
    assert progress["advice"]["action"] == "label more"
    for _ in range(5):
        project.round(25)
        project.label(person, 25)
    project.round(0)
    assert (advice(project), project.get("/progress")["stability"]) == ("stop", 1)


def test_unreviewed_test_answers_call_for_review(sqlite_site):
    project = sqlite_site.project(0, test_size=100)
    project.add(texts.rows(200), labels=True)
    project.round(0)
    assert advice(project) == "review more"


def test_rounds_stop_once_the_lower_bound_passes_the_target(site):
    site.worker_alive()
    project = with_test_set(site, auto_rounds=True, batch=20, target=0.9)
    person = project.person("a")
    while project.label(person, 10):
        site.run_jobs()
    progress = project.get("/progress")
    assert progress["target"]["reached"]
    assert 0.9 <= progress["target"]["look"]["bound"] < progress["curve"][-1]["low"]
    assert (progress["advice"]["action"], progress["spent"] <= 80) == ("stop", True)
    assert "target" in project.ask(person)["message"]
    project.change(target=0.999)
    site.run_jobs()
    assert project.take(person)


def test_a_score_on_silver_stops_nothing(sqlite_site):
    project = sqlite_site.project(0, test_size=200, target=0.5)
    project.add(texts.rows(400), labels=True)
    project.round(0)
    progress = project.get("/progress")
    assert (progress["agreement"][-1]["score"], progress["target"]["look"]) == (1, None)


def test_the_test_samples_cost_is_shown_kept_back_and_spent_last(site):
    project = site.project(500, test_size=100, test_share=0, budget=200, review_price=2)
    offers = {each["size"]: each for each in project.get("/progress")["test_offers"]}
    assert (list(offers), offers[50]["cost"]) == ([50, 77, 100], 150)
    assert offers[50]["precision"] > offers[100]["precision"]
    project.change(test_goal=50)
    project.round(100)
    person = project.person("a")
    assert len(project.label(person, 100)) == 50
    tests = project.label(person, 100)
    assert (len(tests), {project.export()[item]["split"] for item in tests[:3]}) == (50, {"test"})
    for item in tests:
        project.gold(item)
    assert project.get("/progress")["spent_on"] == {"labelling": 50, "review": 0, "testing": 150}
    project.check_books()


def test_blind_second_reviews_give_the_ceiling_and_change_no_label(site):
    project = site.project(150, test_size=100)
    first, second = project.person("r1", "reviewer"), project.person("r2", "reviewer")
    for item, row in project.export().items():
        if row["split"] == "test":
            project.gold(item, first)
    assert first.get(project.path("/reviews"), lane="second")["cases"] == []
    cases = second.get(project.path("/reviews"), lane="second")["cases"]
    assert {(case["blind"], case["label"]) for case in cases} == {(True, None)}
    odd, *rest = [case["item"]["id"] for case in cases]
    answers = {odd: texts.wrong(project.truth[odd])} | {item: project.truth[item] for item in rest}
    rulings = [
        {"item": item, "label": label, "chosen": "second"} for item, label in answers.items()
    ]
    second.post(project.path("/reviews"), reviews=rulings)
    found = project.get("/progress")["reviewer_disagreement"]
    assert (found["n"], found["score"]) == (len(cases), 1 / len(cases))
    assert project.export()[odd]["label"] == project.truth[odd]
    assert [case["reason"] for case in project.get("/reviews")["cases"]] == ["Reviewers differ"]


def test_a_viewer_reads_every_figure_as_csv_and_metrics_of_their_projects_only(sqlite_site):
    project = with_test_set(sqlite_site, 30, name='=a"b')
    sqlite_site.project(0, name="secret")
    for item in list(project.truth)[:12]:
        project.gold(item)
    project.round(0)
    viewer, score = project.person("v", "viewer"), project.get("/progress")["curve"][-1]["score"]

    def table(name):
        viewer.download(project.path(f"/figures/{name}.csv"), target := io.BytesIO())
        return list(csv.DictReader(io.StringIO(target.getvalue().decode("utf-8-sig"))))

    with pytest.raises(Refusal, match="Choose from") as refusal:
        table("nothing")
    tables = {name: table(name) for name in str(refusal.value).split(": ")[1][:-1].split(", ")}
    assert float(tables["curve"][-1]["score"]) == score
    assert [row["recall.n"] for row in tables["classes"]] == ["40"] * 3
    assert tables["summary"][0]["name"] == "'=a\"b"
    assert [each["name"] for each in viewer.get("/overview")["projects"]] == ['=a"b']
    families = {
        each.name: each for each in text_string_to_metric_families(viewer.http.get("/metrics").text)
    }
    assert families["goldloop_score"].samples[0].value == score
    assert {each.labels["project"] for each in families["goldloop_spent"].samples} == {'=a"b'}
    assert project.person("a").get("/overview")["projects"] == []


def test_the_grafana_dashboard_asks_only_for_metrics_that_exist():
    asked = re.findall(
        r"goldloop_(\w+)", (Path(__file__).parents[3] / "deploy/grafana.json").read_text()
    )
    assert {"score", "spent"} <= set(asked) <= set(metrics.METRICS)


def test_a_reached_target_does_not_outlive_its_test_sample(sqlite_site):
    project = sqlite_site.project(0, test_size=1000, target=0.8)
    project.add(texts.rows(400), labels=True, gold=True)
    project.round(0)
    project.add(texts.rows(2, seed=1, prefix="few"))
    assert project.get("/progress")["target"]["reached"]
    project.add(texts.rows(300, seed=2, prefix="many"))
    assert not project.get("/progress")["target"]["reached"]


def test_the_goal_follows_the_pool_and_must_fit_the_budget(sqlite_site):
    project = sqlite_site.project(200, test_size=1000, test_share=0.5, test_goal=20, budget=300)
    with pytest.raises(Refusal, match="more than the budget"):
        project.change(test_goal=40, review_price=10)
    for item, row in project.export().items():
        if row["split"] == "test":
            project.gold(item)
    project.add(texts.rows(600, seed=1, prefix="x"))
    project.round(40)
    kept = project.get("/progress")["kept_for_test"]
    done, rows = project.label(project.person("a"), 70), project.export()
    assert 2 * sum(rows[item]["split"] == "test" for item in done) == kept > 0
    project.round(0)
    assert project.get("/progress")["kept_for_test"] == 0


def test_by_the_token_the_test_goal_still_gets_its_money(sqlite_site):
    project = sqlite_site.project(
        60, task="spans", test_size=12, test_share=0, test_goal=10, price_per="token", budget=202
    )
    project.round(40)
    person = project.person("a")
    while project.label(person, 4):
        pass
    assert project.get("/progress")["test"]["labelled"] >= 9
