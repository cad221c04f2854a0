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
    page = browse(project.path("/review?lane=doubt&mode=list"))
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


def disputed(server, make_project, text, field, values, **settings):
    """A project with one item, which two people answer after the first has skipped it."""
    project = make_project([{"id": "it", "text": text}], **settings)
    people = [server.api(project.add(role)) for role in ("reviewer", "annotator")]
    [first] = people[0].post(project.path("/assignments"), count=1)["assignments"]
    people[0].put(f"/assignments/{first['id']}/skip")
    [second] = people[1].post(project.path("/assignments"), count=1)["assignments"]
    for person, held, value in zip(people, (first, second), values, strict=True):
        person.put(f"/assignments/{held['id']}/answer", **{field: value})
    return project


def test_each_difference_between_spans_is_settled_with_one_key(server, make_project, browse):
    def spans(*given):
        return [dict(zip(("start", "end", "label"), each, strict=True)) for each in given]

    text = "Ana left New York for Oslo in May"
    ana, oslo = (0, 3, "person"), (22, 26, "place")
    one = spans(ana, (9, 17, "place"), oslo)
    other = spans(ana, (13, 17, "person"), (30, 33, "person"))
    classes = ["place", "person"]
    project = disputed(
        server, make_project, text, "spans", [one, other], task="spans", classes=classes
    )
    page = browse(project.path("/review?mode=list"))
    expect(page.locator("#cases mark").first).to_have_text("Ana")
    expect(page.locator("#cases")).to_contain_text("drops May (person)")

    page.goto(project.path("/review"))
    expect(page.locator("#differences li")).to_have_count(3)
    page.locator("#differences button", has_text="New York (place)").click()
    expect(page.locator("#text .differs.now")).to_have_text("Oslo")
    press(page, ",", ".")
    expect(page.locator("#differences")).to_contain_text("3 differences, 3 settled")
    press(page, "Enter")
    expect(page.locator("#last")).to_contain_text("Gold as Ana (person), New York (place), Oslo")
    assert project.labels("spans") == {text: one}

    page.goto(project.path("/labels/history?item=it"))
    expect(page.locator("#text mark")).to_have_count(3)
    page.get_by_text("Change this label").click()
    page.locator("#text mark").last.click()
    press(page, "Delete", "Enter")
    expect(page.locator("#current strong")).to_have_text("Ana (person), New York (place)")


def test_differing_classes_are_settled_and_several_sets_accepted(server, make_project, browse):
    values = [["weather", "cooking"], ["weather", "sport"]]
    project = disputed(server, make_project, "rain", "labels", values, task="multilabel")
    page = browse(project.path("/review"))
    expect(page.locator("#differences li")).to_have_count(2)
    press(page, ".", ".")
    expect(page.locator("#confirm span")).to_have_text("Confirm weather")
    press(page, "+", "3", "Enter")
    expect(page.locator("#last")).to_contain_text("Gold as weather or weather, sport")
    assert project.labelled()["rain"]["accepted"] == [["weather"], ["weather", "sport"]]
