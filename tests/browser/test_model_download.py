import zipfile

from playwright.sync_api import expect

from tests.support import texts


def test_a_rounds_row_downloads_its_model(browse, make_project):
    project = make_project(texts.rows(30), labels=True, encoders=[], auto_rounds=False)
    page = browse(project.path("/rounds"))
    page.get_by_role("button", name="Start round").click()
    with page.expect_download(timeout=60_000) as download:
        page.get_by_role("button", name="Download the model of round 1").click(timeout=60_000)
    assert download.value.suggested_filename.endswith("-round-1.zip")
    with zipfile.ZipFile(download.value.path()) as archive:
        assert "| weather |" in archive.read("README.md").decode()
    expect(page.locator("#package")).to_contain_text("The model of round 1 is packaged.")
