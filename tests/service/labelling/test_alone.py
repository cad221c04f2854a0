import pytest

from goldloop.dashboard import testing
from goldloop.errors import Refusal
from tests.support import texts

pytestmark = pytest.mark.no_exploring


def alone(site, count=200, **settings):
    project = site.project(count, **{"alone": True, "test_size": 1_000} | settings)
    project.round(count)
    return project


def a_test_item(project):
    rows = project.export()
    return next(
        it for it in project.take(project.admin, 12) if rows[it["item"]["id"]]["split"] == "test"
    )


def test_labelling_alone_gives_an_accuracy_with_no_review(site):
    project = alone(site)
    project.label(project.admin, 45)
    project.round(0)
    progress, rows = project.get("/progress"), project.export().values()
    tiers = {(row["split"], row["tier"]) for row in rows if row["tier"]}
    assert tiers == {("train", "silver"), ("test", "gold_verified")}
    assert progress["curve"][-1]["n"] == progress["counts"]["gold"] >= 9
    assert progress["advice"]["action"] == "label more"
    project.check_books()


def test_work_done_alone_takes_nothing_from_a_later_budget(sqlite_site):
    project = alone(sqlite_site)
    project.label(project.admin, 6)
    project.gold("t0")
    project.change(budget=5, answer_price=0.5)
    project.label(project.admin, 2)
    assert project.get("/progress")["spent"] == 1
    project.check_books()


def test_the_last_word_on_a_test_item_stands_until_a_review(site):
    project = alone(site)
    held = a_test_item(project)
    key = held["item"]["id"]
    right, wrong = project.truth[key], texts.wrong(project.truth[key])

    def label():
        return tuple(project.export()[key][field] for field in ("label", "tier"))

    project.answer(project.admin, held, wrong)
    project.answer(project.admin, held, right)
    assert label() == (right, "gold_verified")
    project.admin.call("DELETE", f"/assignments/{held['id']}/answer")
    assert label() == (None, None)
    project.gold(key)
    project.answer(project.admin, held, wrong)
    assert label() == (right, "gold_verified")


def test_test_items_come_sooner_until_there_are_enough(sqlite_site, monkeypatch):
    monkeypatch.setattr(testing, "EARLY_ITEMS", 5)
    project = alone(sqlite_site, test_share=0.01)
    for _ in range(12):
        project.label(project.admin, 5)
    assert 5 <= project.get("/progress")["test"]["gold"] <= 8


def test_a_skipped_test_item_leads_to_review(sqlite_site):
    project = alone(sqlite_site)
    rows, taken = project.export(), project.take(project.admin, 12)
    skipped = next(it for it in taken if rows[it["item"]["id"]]["split"] == "test")
    project.admin.put(f"/assignments/{skipped['id']}/skip")
    for each in taken:
        if each is not skipped:
            project.answer(project.admin, each)
    assert project.get("/progress")["advice"]["action"] == "review more"


def test_nobody_is_judged_right_by_their_own_word(sqlite_site):
    project = alone(sqlite_site)
    project.label(project.admin, 60)
    project.round(0)
    progress = project.get("/progress")
    assert project.sources()["admin"]["record"]["answers"] == progress["counts"]["silver"] < 60


def test_a_new_member_ends_working_alone(sqlite_site):
    project = alone(sqlite_site)
    project.label(project.person("ann"), 30)
    assert not project.get("")["alone"]
    assert project.get("/progress")["counts"]["gold"] == 0
    with pytest.raises(Refusal, match="other members"):
        project.change(alone=True)
