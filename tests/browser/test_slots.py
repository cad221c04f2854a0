from playwright.sync_api import expect

from tests.browser.support import card, press, saved
from tests.service.labelling.test_slots import CLASSES


def test_an_annotator_sets_a_slot_and_a_reviewer_corrects_it(browse, make_project):
    project = make_project(classes=CLASSES)
    page = browse(project.path("/label"), project.add("annotator"))
    slot = page.get_by_role("group", name="Slots").get_by_role("button")
    text = press(page, ",", "1")
    expect(page.locator("#recent strong")).to_have_text(["weather (negated)"])
    expect(slot).to_have_attribute("aria-pressed", "false")
    saved(page)
    assert project.labelled()[text]["slots"] == ["negated"]

    page = browse(project.path("/review?lane=doubt"))
    assert card(page) == text
    expect(page.locator("[data-slot]")).to_have_attribute("aria-pressed", "true")
    press(page, ",", "Enter")
    expect(page.locator("#last")).to_contain_text("Gold as weather:")
    assert project.labelled()[text]["slots"] == []
