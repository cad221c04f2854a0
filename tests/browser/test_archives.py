from playwright.sync_api import expect

from tests.browser.support import Project, button
from tests.support import texts


def test_an_admin_packs_a_project_and_unpacks_it_under_another_name(browse, make_project):
    project = make_project(texts.rows(12), labels=True)
    page = browse(project.path("/settings"))
    page.locator("#removal summary").click()
    button(page, "Pack").click()
    with page.expect_download() as download:
        page.get_by_text("Download the archive").click()
    page.goto("/")
    page.get_by_text("Bring a project").click()
    page.get_by_label("Its archive").set_input_files(download.value.path())
    page.get_by_label("Name here").fill("moved here")
    button(page, "Unpack").click()
    expect(page.get_by_text("Unpacked moved here.")).to_be_visible()
    assert Project(project.api, "moved here").labelled() == project.labelled()
