from playwright.sync_api import expect

from tests.browser.support import button
from tests.support import texts

MARKUP = "<img src=x onerror=alert(1)>"


def test_an_engineer_reads_selects_and_tags_points_and_adds_a_suggested_class(browse, make_project):
    rows = [
        row | {"text": f"{MARKUP} {row['text']}", "label": row["label"].replace("sport", "None")}
        for row in texts.rows(150)
    ]
    project = make_project(rows, labels=True, classes=["weather", "cooking", "None"])
    page = browse(project.path("/map"))
    expect(page.locator("#legend li")).to_have_count(3)

    page.locator("#plot").press("ArrowRight")
    expect(page.locator("#glimpse")).to_contain_text(MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator("#selected")).to_have_text("This and 20 like it")

    page.locator("#plot").evaluate("(plot) => plot.scrollIntoView({ block: 'center' })")
    box = page.locator("#plot").bounding_box()
    page.mouse.move(box["x"] + 3, box["y"] + 3)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 3, box["y"] + box["height"] - 3, steps=4)
    page.mouse.up()
    expect(page.locator("#selected")).to_have_text("150 items selected")

    page.locator("#legend").get_by_role("button", name="weather").click()
    page.get_by_label("Tag", exact=True).fill("wet")
    button(page, "Tag").click()
    expect(page.locator("#act")).to_contain_text("Tagged 50 items.")
    page.get_by_label("Colour by").select_option("Tier")
    expect(page.locator("#legend")).to_have_text("Silver 150")

    suggestion = page.locator(".suggested > li").first
    suggestion.get_by_label("Name").fill("sport")
    button(suggestion, "Add class").click()
    expect(suggestion).to_contain_text("Added sport")
    button(suggestion, "Send to review").click()
    expect(suggestion).to_contain_text("items to review.")
    page.get_by_role("link", name="Open in Explore").click()
    expect(page.locator(".item").first).to_contain_text("weather")
