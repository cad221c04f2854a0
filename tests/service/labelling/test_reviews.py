import pytest

from goldloop.errors import Refusal
from tests.support import texts

pytestmark = pytest.mark.no_exploring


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
        assert case["answers"] == [{"source": "a", "label": case["label"], "slots": None}]
        assert "likely wrong: the model disagrees" in case["reason"]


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


def review(project, api, case, label=None):
    item = case["item"]["id"]
    ruling = {"item": item, "label": label or project.truth[item], "chosen": case["chosen"]}
    api.post(project.path("/reviews"), reviews=[ruling])


def test_a_fifth_of_reviews_are_blind_and_only_those_give_silvers_error_rate(site):
    project, records = site.project(0), texts.rows(120)
    project.add(
        [each | {"label": texts.wrong(each["label"])} for each in records[:30]] + records[30:],
        labels=True,
    )
    project.truth = texts.truth(records)
    project.round(0)
    assert project.get("/progress")["silver_error"] is None
    seen = []
    for _ in range(25):
        [case] = project.get("/reviews", count=1)["cases"]
        review(project, project.admin, case)
        seen.append(case)
    blind = [case for case in seen if case["blind"]]
    assert [case["chosen"] for case in seen] == (["doubt"] * 4 + ["random"]) * 5
    assert {(c["label"], c["guess"], c["tier"], len(c["answers"])) for c in blind} == {
        (None, None, None, 0)
    }
    error = project.get("/progress")["silver_error"]
    wrong = sum(int(case["item"]["id"][1:]) < 30 for case in blind)
    assert (error["n"], error["score"]) == (5, wrong / 5)


def test_the_order_of_review_follows_what_reviews_find(sqlite_site):
    project = sqlite_site.project(80)
    project.round(80)
    good, bad = project.person("good"), project.person("bad")
    fine, faulty = project.label(good, 40), project.mislabel(bad, 40)
    for item in fine[:10] + faulty[:10]:
        project.gold(item)
    sqlite_site.run_jobs()
    cases = project.get("/reviews", lane="doubt", count=30)["cases"]
    assert {case["item"]["id"] for case in cases} == set(faulty[10:])
