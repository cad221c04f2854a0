from playwright.sync_api import expect

from tests.browser.support import button
from tests.service.workshop.test_boundaries import mixed
from tests.support import texts


def test_an_engineer_opens_a_boundary_and_builds_a_challenge_set(browse, make_project):
    free = [{"text": each["text"]} for each in mixed(80, "free")]
    project = make_project(texts.rows(60) + mixed(30, "both") + free, labels=True)
    page = browse(project.path("/boundaries"))
    expect(page.locator("#pairs strong").first).to_have_text("weather and sport")
    page.locator("#pairs summary").click()
    expect(page.locator("#pairs a").first).to_be_visible()
    page.get_by_text("Another pair").click()
    page.get_by_label("Items").fill("6")
    button(page, "Pick items").click()
    expect(page.locator("#probes")).to_contain_text("queued 6 items.")
    button(page, "Build a Challenge set").click()
    expect(page.locator("#probes")).to_contain_text("items for Challenge.")
