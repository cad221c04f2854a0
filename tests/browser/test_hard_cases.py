from playwright.sync_api import expect

from tests.browser import samples
from tests.browser.support import button
from tests.support import texts

SEED = {"id": "s", "text": "ねえ <b>明日の天気</b> を教えて", "label": "weather"}


def test_a_selected_phrase_is_counted_then_queued_and_paraphrases_come_in(
    browse, make_project, server, tmp_path
):
    project = make_project([*texts.rows(12), SEED], labels=True, answer_price=2, currency="$")
    page = browse(project.path("/hard-cases"))
    expect(page.get_by_role("link", name=SEED["text"])).to_be_visible()
    for place in ("/explore", "/labels/history"):
        page.goto(page.url.partition("/hard-cases")[0] + f"{place}?item=s")
        page.get_by_role("link", name="Make hard cases").click()
        page.wait_for_url("**/hard-cases?item=s")
    expect(page.locator("#proposal")).to_contain_text("Give the key phrase")
    select = "(it) => getSelection().setBaseAndExtent(it.firstChild, 6, it.firstChild, 11)"
    page.locator("#seed").evaluate(select)
    expect(page.get_by_label("Key phrase")).to_have_value("明日の天気")
    page.get_by_label("How many the model picks").fill("3")
    expect(page.locator("#proposal")).to_contain_text("Answering 3 costs about $6.")
    expect(page.locator("#count-hidden")).to_have_text("7")
    button(page, "Pick and queue").click()
    expect(page.locator("#generations")).to_contain_text("0 of 3 answered")

    file = texts.write(tmp_path / "more.jsonl", [{"text": "天気は?", "seed_id": "s"}])
    page.get_by_label("File").set_input_files(file)
    button(page, "Import").click()
    expect(page.locator("#imports")).to_contain_text("Marked 1 as generated")

    command = ("generate", project.name, "t0", "--phrase", texts.rows(1)[0]["text"])
    assert server.cli(*command, "--kinds", "hidden", "--dry-run")["counts"] == {"hidden": 7}
    assert "Queued 2 items" in server.cli(*command, "--keep", 2)["job"]["result"]["summary"]
    listed = server.cli("generate", project.name)["generations"]
    assert [len(each["cases"]) for each in listed] == [2, 3]


def test_a_region_is_dragged_on_an_image(browse, make_project, tmp_path):
    project = make_project(samples.image_file(tmp_path, 6), classes=samples.COLOURS)
    page = browse(project.path("/hard-cases?item=red-0.png"))
    expect(page.get_by_role("alert").first).to_contain_text("has no label")
    project.api.put(project.path("/items/red-0.png/gold"), label="red")
    page.reload()
    expect(page.locator("#proposal img")).to_have_count(21)
    box = page.locator("#canvas").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] - 20, box["y"] - 20)
    page.mouse.up()
    for edge, value in {"Left": "0", "Top": "0", "Right": "50", "Bottom": "50"}.items():
        expect(page.get_by_label(edge, exact=True)).to_have_value(value)
    button(page, "Pick and queue").click()
    expect(page.locator("#generations .tiles img")).to_have_count(10)
