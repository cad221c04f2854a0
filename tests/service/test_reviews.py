import pytest

from goldloop.errors import Refusal
from tests.support import texts


def test_doubtful_labels_come_first_with_who_said_what(site):
    project = site.project(60)
    project.round(60)
    api = project.person("a")
    taken = project.take(api, 60)
    slips = {each["item"]["id"] for each in taken[10:13]}
    for each in taken:
        right = project.truth[each["item"]["id"]]
        project.answer(api, each, texts.wrong(right) if each["item"]["id"] in slips else right)
    project.round(0)
    cases = project.get("/reviews", count=3)["cases"]
    assert {case["item"]["id"] for case in cases} == slips
    for case in cases:
        assert case["guess"] == project.truth[case["item"]["id"]]
        assert case["answers"] == [{"source": "a", "label": case["label"]}]
        assert case["reason"] == "The model disagrees"


def test_test_items_take_turns_with_doubts_and_show_no_prediction(sqlite_site):
    project = sqlite_site.project(0, test_size=100)
    project.add(texts.rows(50), labels=True)
    project.round(0)
    cases = project.get("/reviews", count=6)["cases"]
    assert [case["chosen"] for case in cases] == ["test", "doubt"] * 3
    assert [case["guess"] is None for case in cases] == [True, False] * 3


def test_several_right_values_are_gold_free_variation(sqlite_site):
    project = sqlite_site.project(3)
    project.gold("t0", accepted=["sport", "cooking", "SPORT"])
    row = project.export()["t0"]
    assert (row["tier"], row["accepted"]) == ("gold_free_variation", ["sport", "cooking"])


def test_a_repeat_or_a_change_of_mind_is_not_charged_again(site):
    project = site.project(3)
    for label in ("sport", "sport", "cooking"):
        project.gold("t0", label=label)
    events = project.get("/history", item="t0")["events"]
    assert [event["accepted"] for event in events] == [["sport"], ["cooking"]]
    assert project.get("/progress")["spent"] == 1


def test_a_bulk_review_leaves_alone_what_changed_meanwhile(site):
    project = site.project(0)
    project.add(texts.rows(4), labels=True)
    cases = project.get("/reviews")["cases"]
    project.gold("t0", project.person("r", "reviewer"), label="sport")
    rulings = [{"item": c["item"]["id"], "label": c["label"], "stamp": c["stamp"]} for c in cases]
    reply = project.admin.post(project.path("/reviews"), reviews=rulings)
    assert reply == {"reviewed": 3, "stale": ["t0"]}
    assert project.export()["t0"]["label"] == "sport"


def test_a_bulk_review_past_the_budget_changes_nothing(sqlite_site):
    project = sqlite_site.project(3, budget=2)
    rulings = [{"item": item, "label": label} for item, label in project.truth.items()]
    with pytest.raises(Refusal, match="budget cannot pay"):
        project.admin.post(project.path("/reviews"), reviews=rulings)
    assert project.get("/progress")["counts"]["gold"] == 0


def test_an_excluded_item_is_never_queued_and_can_be_brought_back(sqlite_site):
    project = sqlite_site.project(3)
    project.gold("t0", exclude=True)
    assert project.round(3)["result"]["queued"] == 2
    assert [each["item"]["id"] for each in project.get("/labels", tier="excluded")["labels"]] == [
        "t0"
    ]
    project.gold("t0")
    assert project.export()["t0"]["tier"] == "gold_verified"


def test_any_id_can_be_reviewed_and_labels_come_in_pages(sqlite_site):
    project = sqlite_site.project(0)
    keys = ["a/b", "/x//y", "007", "日本語 ?#", "gold"]
    project.add([{"id": key, "text": key} for key in keys])
    for key in keys:
        project.gold(key.replace("?", "%3F").replace("#", "%23"), label="sport")
    first = project.get("/labels", count=3)
    second = project.get("/labels", count=3, after=first["next"])
    assert [each["item"]["id"] for each in first["labels"] + second["labels"]] == keys
    assert second["next"] is None


def test_rounds_score_annotators_on_answers_given_before_the_review(sqlite_site):
    project = sqlite_site.project(40)
    project.round(40)
    good, bad = project.person("good"), project.person("bad")
    for item in project.label(good, 10):
        project.gold(item)
    for assignment in project.take(bad, 10):
        project.answer(bad, assignment, texts.wrong(project.truth[assignment["item"]["id"]]))
        project.gold(assignment["item"]["id"])
        project.answer(bad, assignment)
    [trusted], [doubted] = project.label(good, 1), project.label(bad, 1)
    project.round(0)
    people = {each["name"]: each["accuracy"] for each in project.get("/progress")["annotators"]}
    assert (people["good"]["score"], people["bad"]["score"], people["bad"]["n"]) == (1, 0, 10)
    rows = project.export()
    assert rows[trusted]["confidence"] > 0.85 > rows[doubted]["confidence"]
