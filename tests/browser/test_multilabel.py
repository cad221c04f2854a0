from playwright.sync_api import expect

from tests.browser import samples
from tests.browser.support import apply_change, button, card, press, saved

TREE = ["sport", {"name": "tennis", "parent": "sport"}, "weather"]


def ticked(page):
    return page.locator(".choice[aria-pressed=true] .name").all_text_contents()


def test_a_child_ticks_its_parent_and_only_its_own_key_says_none(make_project, browse):
    project = make_project(task="multilabel", classes=TREE)
    page = browse(project.path("/label"))
    first = press(page, "Enter", "2")
    assert (card(page), ticked(page)) == (first, ["sport", "tennis"])
    press(page, "3", "1")
    assert ticked(page) == ["weather"]
    press(page, "2", "Enter")
    second = press(page, "3", "0")
    saved(page)
    assert project.labels("labels") == {first: ["sport", "tennis", "weather"], second: []}

    third = press(page, "3")
    page.locator("#recent button", has_text=first).click()
    press(page, "2", "Enter")
    assert (card(page), ticked(page)) == (third, ["weather"])
    saved(page)
    assert project.labels("labels")[first] == ["sport", "weather"]


def test_with_150_classes_the_guess_comes_ticked_and_typing_finds_the_rest(make_project, browse):
    project = make_project(task="multilabel", classes=[*TREE, *(f"topic {n}" for n in range(147))])
    page = browse(project.path("/label"), suggestions=[["topic 7", "topic 8"], ["weather"]])
    text = card(page)
    assert ticked(page) == ["topic 7", "topic 8"]
    press(page, "2", "3", *"tenn", "Enter")
    assert ticked(page) == ["topic 7", "weather", "sport", "tennis"]
    press(page, "Enter")
    saved(page)
    assert project.labels("labels") == {text: ["sport", "tennis", "weather", "topic 7"]}


def test_parents_and_thresholds_are_set_and_reach_the_dashboard(make_project, browse):
    texts = samples.mixed_topics(30)
    records = [{"text": text, "labels": samples.topics_in(text)} for text in texts]
    project = make_project(records, labels=True, task="multilabel")
    for name, field, value in (
        ("cooking", "Subclass of", "weather"),
        ("weather", "Name", "home"),
        ("sport", "Threshold", "0.25"),
    ):
        page = browse(project.path(f"/classes?class={name}"))
        page.locator("[data-change=edit]").get_by_label(field).fill(value)
        apply_change(page, "Save")
    button(page, "Add").click()
    page.get_by_label("New classes").fill("travel\n  rail\n    night trains\n  air")
    apply_change(page, "Preview the addition")
    classes = project.api.get(project.path())["classes"]
    parents = [None, "home", None, None, "travel", "rail", "travel"]
    assert [each["parent"] for each in classes] == parents

    project.run_round(0)
    page.goto(project.path())
    page.locator("#more summary").click()
    expect(page.locator("#thresholds dd").nth(2)).to_have_text("Overridden 0.25")
    expect(page.locator("#combinations dt").first).to_be_visible()
