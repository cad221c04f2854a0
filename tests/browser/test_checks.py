from playwright.sync_api import expect

from tests.browser.support import button
from tests.support import texts


def flawed():
    rows = texts.rows(60)
    copies = [rows[number] | {"id": f"<b>copy {number}"} for number in range(3)]
    return [*rows, *copies, rows[9] | {"id": "other", "label": "sport"}]


def test_findings_are_fixed_and_dismissed_in_one_click(browse, make_project):
    page = browse(make_project(flawed(), labels=True).path("/checks?kind=duplicate"))
    findings = page.locator(".finding")
    expect(findings).to_have_count(3)
    expect(findings.first).to_contain_text("<b>copy")
    button(findings.first, "Dismiss").click()
    expect(findings).to_have_count(2)
    button(findings.first, "Exclude the extra copies").click()
    button(page, "Exclude the extra copies: all 1").click()
    expect(page.get_by_text("No more of these")).to_be_visible()

    button(page, "Run the test").click()
    expect(page.get_by_role("row", name="One item Passed")).to_be_visible()
    page.locator("#learnability").get_by_role("link", name="Contradictions").click()
    button(findings.first, "Send to review").click()
    expect(findings).to_have_count(0)


def test_difficulty_shows_a_class_and_grades_its_items(browse, make_project):
    page = browse(make_project(flawed(), labels=True).path("/difficulty"))
    page.get_by_role("link", name="sport", exact=True).click()
    expect(page.locator("#items")).to_have_text("Items of sport")
    button(page.locator(".scored", has_text="other"), "Send to review").click()
    expect(page.get_by_text("In review")).to_be_visible()
    page.get_by_role("link", name="Same class only").click()
    button(page, "Grade the items that have none").click()
    expect(page.get_by_text("Graded 64 items.")).to_be_visible()
