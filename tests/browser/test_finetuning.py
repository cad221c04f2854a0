from playwright.sync_api import expect

from tests.support import texts


def test_the_button_says_why_fine_tuning_cannot_start(browse, make_project):
    project = make_project(texts.rows(6), labels=True, encoders=[])
    page = browse(project.path("/rounds"))
    page.get_by_label("Train on the easy items first").check()
    page.get_by_role("button", name="Fine-tune").click()
    expect(page.get_by_text("there is none to fine-tune")).to_be_visible()
