from playwright.sync_api import expect

from tests.browser.support import button
from tests.service.models.test_streams import strange
from tests.support import texts


def test_an_engineer_tries_the_model_limits_its_stream_and_sees_it_go_stale(browse, make_project):
    project = make_project(texts.rows(60), labels=True)
    page = browse(project.path())
    page.get_by_label("Try the model").fill("we have rain and snow with this wind")
    page.keyboard.press("Enter")
    expect(page.locator("#prediction strong")).to_have_text("weather")

    page.get_by_role("link", name="Model", exact=True).click()
    page.get_by_text("Watch it in production").click()
    expect(page.locator("#drift")).to_contain_text("Nothing has been streamed yet.")
    page.get_by_label("Try the model").fill(strange(1)[0])
    button(page, "Predict").click()
    expect(page.locator("#prediction")).to_contain_text("Unfamiliar")
    page.get_by_label("Share, in %").fill("50")
    page.get_by_label("Items a day").fill("7")
    button(page, "Save").click()
    expect(page.locator("#limits")).to_contain_text("Saved.")

    assert project.api.post(project.path("/stream"), items=strange(120))["kept"] == 7
    expect(page.locator("#verdict")).to_have_text("Stale")
    # A worker imports them by itself.
    expect(page.locator("#kept dd")).to_have_text(["120", "7", "7", "0"])
    with page.expect_download(timeout=120_000) as download:
        page.locator("#download").click()
    assert download.value.suggested_filename.endswith(".zip")
    page.get_by_role("link", name="Dashboard").click()
    expect(page.locator("#notices")).to_contain_text("The data has gone stale")
