import json
import re
from collections.abc import Callable
from dataclasses import dataclass

import pytest
from playwright.sync_api import expect

from tests.browser import samples
from tests.browser.support import button, press, saved, tab
from tests.support import texts

ITEMS = 120
ANSWERS = 16


@dataclass
class Kind:
    task: str
    classes: list[str]
    write: Callable
    answer: Callable
    is_right: Callable
    metric: str = "accuracy"
    encoder: str = "None"


KINDS = {
    "texts": Kind(
        "One class",
        ["weather: rain and shine", "cooking\tfood", "sport"],
        samples.topic_file,
        samples.answer_topic,
        lambda row: [row["label"]] == samples.topics_in(row["text"]),
    ),
    "several classes": Kind(
        "Several classes",
        texts.CLASSES,
        samples.mixed_topic_file,
        samples.answer_topics,
        lambda row: row["labels"] == samples.topics_in(row["text"]),
        metric="micro-F1",
    ),
    "spans": Kind(
        "Spans",
        list(samples.ENTITIES),
        samples.entity_file,
        samples.answer_entities,
        lambda row: row["spans"] == samples.entities_in(row["text"]),
        metric="span F1",
    ),
    "images": Kind(
        "One class",
        samples.COLOURS,
        samples.image_file,
        samples.answer_colour,
        lambda row: row["image"].startswith(row["label"]),
        encoder="pixels",
    ),
    "tables": Kind(
        "One class",
        samples.SIZES,
        samples.table_file,
        samples.answer_size,
        lambda row: row["label"] == samples.size_of(row["record"]["weight"]),
    ),
}


def run_round(page, size, number):
    tab(page, "Model")
    page.get_by_role("link", name="Rounds").click()
    page.get_by_label("Items to queue").fill(str(size))
    button(page, "Start round").click()
    expect(page.locator("#rounds tbody tr")).to_have_count(number)


@pytest.mark.parametrize("name", KINDS)
def test_a_file_becomes_gold_labels_and_a_curve_through_the_pages_alone(
    server, browse, tmp_path, name
):
    kind = KINDS[name]
    page = browse(server.link(), signed_in=False)
    page.get_by_role("link", name="New project").click()
    page.get_by_label("Name", exact=True).fill(f"{name} #1? 100% 話題")
    page.get_by_role("radio", name=kind.task).check()
    page.locator("#class-lines").fill("\n".join(kind.classes))
    page.locator("[type=file]").set_input_files(kind.write(tmp_path, ITEMS))
    page.get_by_role("radio", name="A team").check()
    page.get_by_label("Budget").fill("100")
    page.get_by_text("Advanced settings").click()
    page.get_by_label("Start rounds automatically").uncheck()
    page.get_by_label("Encoder").select_option(label=kind.encoder)
    page.get_by_label("Test share").fill("0.3")
    button(page, "Create project").click()
    expect(page.locator("#summary")).to_contain_text(f"{ITEMS} items")
    run_round(page, 30, 1)

    tab(page, "Label")
    expect(page.locator(".choice").first).to_contain_text(kind.classes[0].split(": ")[-1])
    for _ in range(ANSWERS):
        kind.answer(page)
    saved(page)
    run_round(page, 0, 2)

    tab(page, "Dashboard")
    expect(page.locator("#headline")).to_contain_text("Agreement")
    expect(page.locator("#headline")).not_to_contain_text(kind.metric)

    page.get_by_role("link", name="reviewing them").click()
    expect(page.locator("[data-count=test]")).to_have_text(re.compile(r"\d"))
    reviews = int(page.locator("[data-count=test]").text_content())
    for _ in range(reviews):
        press(page, "Enter")
    expect(page.locator("[data-count=test]")).to_have_text("0")

    tab(page, "Dashboard")
    expect(page.locator("#headline")).to_contain_text(f"Test {kind.metric}")
    expect(page.locator("#headline")).to_contain_text(f"n = {reviews}")
    expect(page.locator("#spent")).to_have_text(str(ANSWERS + reviews))
    expect(page.locator("#chart .point").first).to_be_attached()
    button(page, "By labels").click()
    expect(page.locator("#chart")).to_contain_text("Training labels")

    tab(page, "Labels")
    # Test is sealed, so its labels are not listed.
    expect(page.locator("tbody tr")).to_have_count(ANSWERS - reviews)
    tab(page, "Data")
    page.once("dialog", lambda dialog: dialog.accept())
    with page.expect_download() as download:
        page.get_by_label("Include Test (recorded)").check()
        button(page, "Download").click()
    rows = [json.loads(line) for line in download.value.path().read_text().splitlines()]
    labelled = [row for row in rows if row["tier"]]
    assert (len(rows), len(labelled)) == (ITEMS, ANSWERS)
    assert all(map(kind.is_right, labelled))
    assert sum(row["tier"] == "gold_verified" for row in rows) == reviews
