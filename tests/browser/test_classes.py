from playwright.sync_api import expect

from tests.browser.support import apply_change, button, card
from tests.support import texts
from tests.support.services import eventually

MARKUP = "<img src=x onerror=alert(1)>"


def test_one_of_150_classes_is_found_edited_and_split_and_the_reviewer_is_told(
    make_project, browse
):
    many = [*(f"topic_{number}" for number in range(146)), MARKUP, *texts.CLASSES]
    project = make_project(labels=True, classes=many, budget=3, currency="EUR")
    page = browse(project.path("/classes"))
    page.get_by_label("Find a class").fill("SPO")
    expect(page.locator("#tree li:visible")).to_have_count(1)
    page.keyboard.press("Enter")
    page.get_by_label("Examples").fill(f"a late goal\n{MARKUP}")
    apply_change(page, "Save")

    button(page, "Split").click()
    page.get_by_label("Parts").fill("tennis: with a racket\nfootball")
    button(page, "Preview the split").click()
    expect(page.locator("#cost")).to_contain_text("4 items go back to review, at a cost of 4 EUR")
    expect(page.locator("#warnings")).to_contain_text("The budget cannot pay")
    button(page, "Cancel").click()
    assert len(project.api.get(project.path("/classes"))["classes"]) == 150
    apply_change(page, "Preview the split")
    eventually(lambda: not project.api.get(project.path("/classes"))["unfinished"])
    expect(page.locator("#versions li").first).to_contain_text("4 sent back to review")

    page.goto(project.path("/review"))
    card(page)
    expect(page.locator("#opinions")).to_contain_text("“sport” was split into the subclasses")
    page.locator("#show-guide").click()
    expect(page.locator("#definitions q")).to_have_text(["a late goal", MARKUP])


def test_yaml_is_edited_in_the_page_and_a_stale_form_overwrites_nothing(make_project, browse):
    project = make_project([])
    page, other = browse(project.path("/classes")), browse(project.path("/classes"))
    button(page, "YAML").click()
    text = page.get_by_role("textbox", name="YAML")
    eventually(text.input_value)
    text.fill(f"{text.input_value()}- name: no\n  colour: red\n")
    button(page, "Preview the changes").click()
    expect(page.get_by_role("alert")).to_contain_text("Line 9: 'colour'")
    text.fill(text.input_value().replace("colour", "definition"))
    apply_change(page, "Preview the changes")
    page.locator("#tree button").last.click()
    apply_change(page, "Make it the None class")
    assert project.api.get(project.path())["none_class"] == "no"

    other.get_by_label("Name", exact=True).fill("sky")
    other.get_by_role("button", name="Save", exact=True).click()
    expect(other.get_by_role("alert")).to_contain_text("the classes are at version 4")
