import json
import re

from playwright.sync_api import expect

from tests.browser.support import button, card, press, saved
from tests.support import texts


def test_a_file_becomes_gold_labels_and_a_curve_through_the_pages_alone(server, browse, tmp_path):
    records = texts.rows(200)
    truth = {each["text"]: each["label"] for each in records}
    page = browse(server.link(), signed_in=False)

    def tab(name):
        page.get_by_role("navigation", name="Project").get_by_text(name, exact=True).click()

    def run_round(size, number):
        tab("Rounds")
        page.get_by_label("Items to queue").fill(str(size))
        button(page, "Start round").click()
        expect(page.locator("#rounds tbody tr")).to_have_count(number)

    page.get_by_role("link", name="New project").click()
    page.get_by_label("Name", exact=True).fill("Topics #1? 100% 話題")
    page.locator("#class-lines").fill("weather: rain and shine\ncooking\tfood\nsport")
    page.locator("[type=file]").set_input_files(texts.write(tmp_path / "topics.jsonl", records))
    page.get_by_label("Budget").fill("100")
    page.get_by_text("Advanced settings").click()
    page.get_by_label("Start rounds automatically").uncheck()
    page.get_by_label("Encoder").select_option("[]")
    page.get_by_label("Test share").fill("0.3")
    button(page, "Create project").click()
    expect(page.locator("#summary")).to_contain_text("200 items")
    run_round(40, 1)

    tab("Label")
    expect(page.locator(".choice").first).to_contain_text("rain and shine")
    for _ in range(24):
        press(page, str(texts.CLASSES.index(truth[card(page)]) + 1))
    saved(page)
    run_round(0, 2)

    tab("Dashboard")
    expect(page.locator("#headline")).to_contain_text("Agreement")
    expect(page.locator("#headline")).not_to_contain_text("accuracy")

    page.get_by_role("link", name="reviewing them").click()
    expect(page.locator("[data-count=test]")).to_have_text(re.compile(r"\d"))
    reviews = int(page.locator("[data-count=test]").text_content())
    for _ in range(reviews):
        press(page, "Enter")
    expect(page.locator("[data-count=test]")).to_have_text("0")

    tab("Dashboard")
    expect(page.locator("#headline")).to_contain_text("Test accuracy")
    expect(page.locator("#headline")).to_contain_text(f"n = {reviews}")
    expect(page.locator("#spent")).to_have_text(str(24 + reviews))
    expect(page.locator("#chart .point").first).to_be_attached()
    button(page, "By labels").click()
    expect(page.locator("#chart")).to_contain_text("Training labels")

    tab("Data")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download JSON Lines").click()
    rows = [json.loads(line) for line in download.value.path().read_text().splitlines()]
    labelled = [row for row in rows if row["label"]]
    assert (len(rows), len(labelled)) == (200, 24)
    assert all(row["label"] == truth[row["text"]] for row in labelled)
    assert sum(row["tier"] == "gold_verified" for row in rows) == reviews
