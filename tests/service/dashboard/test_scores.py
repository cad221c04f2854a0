import pytest
from scipy.stats import binomtest

from goldloop import stats
from tests.support import texts

pytestmark = pytest.mark.no_exploring


def in_test_order(project):
    return [case["item"]["id"] for case in project.get("/reviews", lane="test", count=500)["cases"]]


def labelled_project(site):
    project = site.project(0, test_size=100)
    project.add(texts.rows(100), labels=True)
    project.round(0)
    return project


def test_the_interval_is_wilsons():
    for right, n in [(0, 1), (1, 1), (0, 30), (69, 77), (400, 400), (1234, 3080)]:
        expected = binomtest(right, n).proportion_ci(method="wilson")
        found = stats.wilson(right, n)
        assert abs(found.low - expected.low) + abs(found.high - expected.high) < 1e-9


def test_silver_gives_agreement_and_no_score(site):
    progress = labelled_project(site).get("/progress")
    assert progress["curve"] == []
    assert [(point["labels"], point["n"]) for point in progress["agreement"]] == [(80, 20)]


def test_only_the_gold_prefix_counts_and_excluded_items_do_not_hold_it_up(site):
    project = labelled_project(site)
    order = in_test_order(project)
    for item in order[:2] + order[3:6]:
        project.gold(item)
    progress = project.get("/progress")
    assert (progress["curve"][0]["n"], progress["test"]["held_up"]) == (2, 3)
    project.gold(order[2], exclude=True)
    progress = project.get("/progress")
    assert (progress["curve"][0]["n"], progress["test"]["skipped"]) == (5, 1)


def test_old_rounds_are_scored_on_todays_labels_and_any_accepted_value_is_right(sqlite_site):
    project = labelled_project(sqlite_site)
    first = in_test_order(project)[0]
    wrong = texts.wrong(project.truth[first])
    project.gold(first, label=wrong)
    assert project.get("/progress")["curve"][0]["score"] == 0
    project.gold(first, accepted=[wrong, project.truth[first]])
    assert project.get("/progress")["curve"][0]["score"] == 1


def test_test_labels_never_reach_the_model(sqlite_site):
    project = labelled_project(sqlite_site)
    for item in in_test_order(project):
        project.gold(item, label=texts.wrong(project.truth[item]))
    project.round(0)
    before, after = project.get("/progress")["curve"]
    assert before["score"] == after["score"] < 0.1
    assert after["labels"] == 80


def test_a_test_set_that_comes_later_replaces_the_sample_for_the_whole_curve(site):
    project = labelled_project(site)
    project.round(0)
    project.add(texts.rows(33, seed=1, prefix="x"), labels=True, split="test", gold=True)
    progress = project.get("/progress")
    assert [(point["round"], point["n"]) for point in progress["curve"]] == [(1, 33), (2, 33)]
    assert progress["curve"][0]["score"] > 0.9
    assert progress["review"]["test"] == 0


def test_adding_items_keeps_the_curve(sqlite_site):
    project = labelled_project(sqlite_site)
    for item in in_test_order(project):
        project.gold(item)
    project.add(texts.rows(100, seed=1, prefix="x"))
    progress = project.get("/progress")
    assert (progress["curve"][0]["n"], progress["test"]["size"]) == (20, 40)


def test_a_skipped_test_item_goes_to_review_at_once_and_accuracy_waits_for_it(sqlite_site):
    project = sqlite_site.project(20, test_size=4)
    api, _absent = project.person("a"), project.person("absent")
    project.round(16)
    taken = project.take(api, 20)
    splits = project.export()
    skipped, *rest = (each for each in taken if splits[each["item"]["id"]]["split"] == "test")
    api.put(f"/assignments/{skipped['id']}/skip")
    for each in rest:
        project.answer(api, each)
        project.gold(each["item"]["id"])
    test = project.get("/progress")["test"]
    assert (test["gold"], test["labelled"], test["skipped"]) == (0, 3, 1)
    assert in_test_order(project) == [skipped["item"]["id"]]
    project.gold(skipped["item"]["id"])
    assert project.get("/progress")["test"]["gold"] == 4
