from playwright.sync_api import expect

from tests.browser.support import button

RECORDS = [
    {"id": "a", "text": "明日の天気 <b>は</b>", "label": "weather"},
    {"id": "b", "text": "天気が悪い", "label": "sport"},
    {"id": "c", "text": "boil the rice", "label": "cooking"},
]


def test_items_are_searched_ticked_tagged_and_excluded(browse, make_project, server):
    project = make_project(RECORDS, labels=True)
    page = browse(project.path("/explore"))
    page.keyboard.press("/")
    page.keyboard.insert_text("天気")
    page.keyboard.press("Enter")
    expect(page.locator("#total strong")).to_have_text("2 items")
    expect(page.locator(".found li").first).to_contain_text("<b>は</b>")

    page.get_by_label("Select b").check()
    page.locator("#value").fill("odd")
    button(page, "Apply").click()
    expect(page.get_by_text("Tagged 1 item.")).to_be_visible()
    page.get_by_role("link", name="#odd").click()
    expect(page.locator("#total strong")).to_have_text("1 item")

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_label("All matching").check()
    page.get_by_label("Action", exact=True).select_option("exclude")
    button(page, "Apply").click()
    expect(page.locator(".found li")).to_contain_text("Excluded")

    listed = server.cli("explore", project.name, "--state", "excluded", "--restore")
    assert listed["summary"] == "Restored 1 item."
    listed = server.cli("explore", project.name, "-q", "天", "--class", "sport")
    assert [row["item"]["id"] for row in listed["items"]] == ["b"]
