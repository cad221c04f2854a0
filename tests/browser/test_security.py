from playwright.sync_api import expect

from tests.browser.support import button
from tests.support import texts


def test_an_admin_resets_and_disables_an_account_and_reads_of_it_in_the_log(browse, make_project):
    project = make_project()
    project.api.post(f"/projects/{project.name}/members", name="forgetful", role="viewer")
    page = browse()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("link", name="Accounts").click()
    button(page, "Reset forgetful").click()
    link = page.locator("[data-secret]:visible input").input_value()
    expect(browse(link, signed_in=False).get_by_label("You sign in as")).to_have_value("forgetful")
    button(page, "Disable forgetful").click()
    expect(button(page, "Enable forgetful")).to_be_visible()
    page.get_by_role("link", name="Audit log").click()
    page.get_by_role("link", name="Reset account").first.click()
    expect(page.locator("#events tbody tr").first).to_contain_text("name forgetful")


def test_an_admin_erases_an_item_and_then_deletes_the_project(browse, make_project):
    project = make_project(texts.rows(12), labels=True)
    page = browse(project.path("/settings"))
    page.on("dialog", lambda dialog: dialog.accept())
    page.locator("#removal summary").click()
    page.get_by_label("Item id").fill("t3")
    button(page, "Erase for good").click()
    expect(page.get_by_text("Erased 1 item, and removed 1 kept upload.")).to_be_visible()
    for typed in ("another", project.name):
        page.get_by_label("Type the project's name").fill(typed)
        button(page, "Delete for good").click()
        if typed != project.name:
            expect(page.get_by_text("confirm with its name")).to_be_visible()
    expect(page.get_by_role("heading", name="Projects", exact=True)).to_be_visible()
    expect(page.get_by_text(project.name)).to_have_count(0)
