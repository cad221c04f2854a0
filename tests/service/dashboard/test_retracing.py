"""Arriving with labels: from Silver to a score and a forecast, with no new training label."""

import pytest

from tests.support import texts

pytestmark = pytest.mark.no_exploring


def arrive(site, **options):
    """Every other item has a label, so the test sample has gaps."""
    project, rows = site.project(0, test_size=100), texts.rows(500)
    halved = [row | {"label": None} if n % 2 else row for n, row in enumerate(rows)]
    project.add(halved, True, **options)
    project.truth |= {each["id"]: each["label"] for each in rows}
    project.round(0)
    return project


def review_test(project, count):
    for case in project.get("/reviews", lane="test", count=count)["cases"]:
        project.gold(case["item"]["id"])


def test_gaps_in_a_files_labels_are_reviewed_though_someone_holds_them(site):
    project = arrive(site)
    project.change(test_share=0.5)
    project.round(10)
    project.take(project.admin, 10)
    review_test(project, 30)
    assert project.get("/progress")["test"]["gold"] == 30
    project.check_books()


def test_gaps_in_a_gold_file_are_offered_for_review(sqlite_site):
    project = arrive(sqlite_site, gold=True)
    review_test(project, 100)
    test = project.get("/progress")["test"]
    assert (test["held_up"], test["gold"] > 80) == (0, True)


def test_fifty_reviews_give_a_score_and_a_forecast(site):
    project = arrive(site)
    assert project.get("/progress")["advice"]["action"] == "review more"
    review_test(project, 50)
    assert project.get("/progress")["forecast"] is None
    site.run_jobs()
    progress = project.get("/progress")
    [point] = progress["curve"]
    assert (point["n"], progress["spent"]) == (50, 50)
    parts = [(each["labels"], each["n"]) for each in progress["retraced"]]
    assert parts == [(round(point["labels"] / share), 50) for share in (8, 4, 2)]
    assert progress["forecast"]["price"] == 1
    assert progress["forecast"]["curve"][0]["labels"] == point["labels"]


def test_excluded_items_are_not_forecast_to_get_labels(sqlite_site):
    project = arrive(sqlite_site)
    review_test(project, 50)
    free = [
        key for key, row in project.export().items() if row["split"] == "train" and not row["tier"]
    ]
    project.admin.post(project.path("/actions"), action="exclude", items=free[:20])
    sqlite_site.run_jobs()
    assert project.get("/progress")["forecast"]["unlabelled"] == len(free) - 20


def test_parts_are_fitted_again_only_once_the_labels_have_changed(sqlite_site):
    project = arrive(sqlite_site)
    review_test(project, 50)
    sqlite_site.run_jobs()
    project.round(40)
    sqlite_site.run_jobs()
    assert {each["round"] for each in project.get("/progress")["retraced"]} == {1}
    project.label(project.person("a"), 40)
    project.round(0)
    sqlite_site.run_jobs()
    assert {each["round"] for each in project.get("/progress")["retraced"]} == {3}


def test_rounds_that_grew_by_half_but_never_doubled_have_a_forecast(sqlite_site):
    project = sqlite_site.project(100)
    project.add(texts.rows(60, seed=1, prefix="x"), labels=True, gold=True, split="test")
    person = project.person("a")
    for size in (20, 6, 6):
        project.round(size)
        project.label(person, size)
    project.round(0)
    progress = project.get("/progress")
    assert (progress["retraced"], progress["forecast"]["price"]) == ([], 1)
