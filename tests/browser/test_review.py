from playwright.sync_api import expect

from tests.browser.support import button, card, press
from tests.support import texts


def test_keys_confirm_correct_accept_several_exclude_and_go_back(make_project, browse):
    records = [each | {"label": "weather"} for each in texts.rows(6)]
    project = make_project(records, labels=True)
    page = browse(project.path("/review"))
    confirmed = press(page, "Enter")
    corrected = press(page, "2")
    assert press(page, "ArrowLeft") != corrected == press(page, "3")
    several = press(page, "+", "2", "Enter")
    excluded = press(page, "-")
    passed = press(page, "ArrowRight")
    press(page, "Enter")
    expect(page.locator("[data-count=all]")).to_have_text("1")

    rows = project.labelled()
    assert (rows[confirmed]["label"], rows[confirmed]["tier"]) == ("weather", "gold_verified")
    assert rows[corrected]["label"] == "sport"
    assert rows[several]["accepted"] == ["weather", "cooking"]
    assert excluded not in rows
    button(page, "Show the 1 you passed over").click()
    assert card(page) == passed


def test_ticked_labels_are_confirmed_together(make_project, browse):
    project = make_project(texts.rows(6), labels=True)
    page = browse(project.path("/review?mode=list"))
    page.get_by_label("Tick all").check()
    page.locator("#cases input").first.uncheck()
    button(page, "Confirm 5").click()
    expect(page.locator("#cases li")).to_have_count(1)
    assert project.api.get(project.path("/progress"))["counts"]["gold"] == 5


def test_a_review_that_the_budget_refuses_comes_back_with_the_cause(make_project, browse):
    project = make_project(texts.rows(3), labels=True, budget=0)
    page = browse(project.path("/review"))
    text = press(page, "Enter")
    expect(page.locator("#error")).to_contain_text("The budget cannot pay")
    assert card(page) == text


def test_a_label_is_looked_up_and_changed_from_its_history(make_project, browse):
    project = make_project([{"id": "a/b #1", "text": "rain", "label": "sport"}], labels=True)
    page = browse(project.path("/labels"))
    page.get_by_label("Item id").fill("a/b #1")
    button(page, "Look up").click()
    expect(page.locator("#label")).to_contain_text("items.jsonl gave sport")
    page.get_by_text("Change this label").click()
    page.locator(".choice", has_text="weather").click()
    expect(page.locator("#label")).to_contain_text("made it Gold as weather")
