from playwright.sync_api import expect

from tests.browser import samples
from tests.browser.support import button, card, press, saved


def image_project(make_project, file):
    return make_project(file, classes=samples.COLOURS, encoders=["pixels"])


def test_small_images_are_crisp_and_zoom_and_the_next_are_at_hand(make_project, browse, tmp_path):
    project = image_project(make_project, samples.image_file(tmp_path, 6))
    page = browse(project.path("/label"))
    image = page.locator("#text img")
    expect(image).to_have_css("image-rendering", "pixelated")
    assert image.bounding_box()["height"] > 100
    assert not any(colour in page.locator("#text").inner_html() for colour in samples.COLOURS)

    press(page, "=", "1")
    zoomed = page.get_by_role("dialog").locator("img")
    fitted = zoomed.bounding_box()["height"]
    press(page, "+")
    assert round(zoomed.bounding_box()["height"] / fitted) == 2
    press(page, "Escape")
    assert not project.labelled()

    page.wait_for_load_state("networkidle")
    page.context.set_offline(True)
    press(page, "1")
    expect(image).to_have_js_property("naturalWidth", 8)
    page.context.set_offline(False)
    saved(page)
    page.goto(project.path("/labels"))
    page.locator("td img").click()
    expect(image).to_have_js_property("naturalWidth", 8)


def test_a_record_shows_its_columns_in_order_and_what_is_missing(make_project, browse, tmp_path):
    project = make_project(samples.table_file(tmp_path, 30), classes=samples.SIZES)
    project.api.put(project.path("/items/p1/gold"), label="large")
    page = browse(project.path("/labels/history?item=p1"))
    expect(page.locator("#text dt")).to_have_text(["weight", "width", "depot", "insured"])
    expect(page.locator("#text dd").last).to_have_text("missing")
    page.goto(project.path("/label"))
    card(page)
    expect(page.locator("#to-grid")).to_be_hidden()


def test_a_grid_page_is_confirmed_undone_and_corrected(make_project, browse, tmp_path):
    project = image_project(make_project, samples.image_file(tmp_path, 45))
    page = browse(project.path("/grid"))
    expect(page.locator("#idle")).to_contain_text("Nothing to confirm yet")
    page.get_by_role("link", name="Label one by one").click()
    card(page)
    for number in range(9):
        colour = samples.COLOURS[number % 3]
        project.api.put(project.path(f"/items/{colour}-{number}.png/gold"), label=colour)
    project.run_round(10)
    page.get_by_role("link", name="Label in a grid").click()

    def silver():
        return [row["label"] for row in project.labelled().values() if row["tier"] == "silver"]

    tiles = page.locator(".tile")
    expect(tiles.first).to_be_visible()
    count, colour = tiles.count(), page.locator("#class").text_content()
    assert samples.colour_of(page, tiles.first.locator("img")) == colour
    tiles.first.click()
    for key in ["ArrowRight", "Space", "=", "Escape", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#last")).to_contain_text(f"{count - 2} confirmed as {colour}. 2 will be")
    assert silver() == [colour] * (count - 2)

    button(page, "< Undo the last page").click()
    expect(page.locator("#last")).to_contain_text("Undone")
    expect(page.locator(".tile :checked")).to_have_count(count - 2)
    assert not silver()
    tiles.first.click()
    rejected = tiles.nth(1).locator("img").get_attribute("src")
    page.keyboard.press("Enter")
    expect(page.locator("#last")).to_contain_text(f"{count - 1} confirmed")
    assert silver() == [colour] * (count - 1)
    [first] = project.api.post(project.path("/assignments"), count=1)["assignments"]
    assert first["item"]["thumbnail"] == rejected
