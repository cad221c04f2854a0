import json

from playwright.sync_api import expect

from tests.browser.support import button
from tests.support import live

RECORDS = [
    {"id": "a", "text": "rain <b>today</b>", "label": "weather"},
    {"id": "b", "text": "rain stopped play", "label": "sport"},
    {"id": "c", "text": "boil the rice " + "x" * 40_000, "label": "cooking"},
]


def downloaded(page):
    with page.expect_download() as started:
        button(page, "Download").click()
    return started.value


def test_what_explore_finds_is_exported(browse, make_project):
    page = browse(make_project(RECORDS, labels=True).path("/explore?q=rain&class=sport"))
    page.get_by_role("link", name="Export these").click()
    page.get_by_label("Tier to export").select_option("Any label")
    lines = downloaded(page).path().read_text().splitlines()
    assert [json.loads(line)["id"] for line in lines] == ["b"]
    page.get_by_role("link", name="Clear").click()
    page.get_by_label("Format").select_option("Excel")
    expect(page.get_by_text("Texts stay texts.")).to_be_visible()
    button(page, "Download").click()
    expect(page.locator("#export [role=alert]")).to_contain_text('item "c" has more')


def test_a_release_is_made_exported_and_compared(browse, make_project, server, tmp_path):
    project, name = make_project(RECORDS, labels=True), "<i>v1? #é"
    page = browse(project.path("/data"))
    page.get_by_role("link", name="Releases").click()
    page.get_by_label("Name").fill(name)
    button(page, "Release").click()
    expect(page.locator("#releases td").first).to_contain_text(name)
    project.api.put(project.path("/items/a/gold"), label="sport")
    button(page, "Compare").click()
    expect(page.locator("#comparison")).to_contain_text("rain <b>today</b>From weather to sport")

    page.get_by_label("Format").select_option("Parquet")
    file = downloaded(page)
    assert file.suggested_filename.endswith("é.parquet")
    live.command(server.env, "release", "export", project.name, name, "-o", tmp_path / "a.parquet")
    assert (tmp_path / "a.parquet").read_bytes() == file.path().read_bytes()
    assert "weather" in live.command(server.env, "release", "compare", project.name, name).stdout

    export = ("export", project.name, "--class", "sport", "-o", f"{tmp_path}/set/")
    live.command(server.env, *export)
    assert "| train | 2 | 2 |" in (tmp_path / "set/README.md").read_text()
    assert "new or empty" in live.command(server.env, *export, check=False).stderr
