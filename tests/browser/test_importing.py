from playwright.sync_api import expect

from tests.browser.support import button, tab

TABLE = "message,comment,labels,shop\n" + "".join(
    f"rain all day number {n},soup for lunch again {n},{label},<b>shop</b>\n"
    for n, label in enumerate(["a|b", "a", "", "b"])
)


def test_a_preview_leads_to_the_choice_and_the_context_reaches_the_card(server, browse):
    page = browse(server.link(), signed_in=False)
    page.get_by_role("link", name="New project").click()
    page.get_by_label("Name", exact=True).fill("previewed")
    file = {"name": "two.csv", "mimeType": "text/csv", "buffer": TABLE.encode()}
    page.locator("[type=file]").set_input_files(file)
    expect(page.locator("#preview")).to_contain_text("could each be the text")
    expect(page.get_by_label("Text column")).to_be_focused()
    page.get_by_label("Text column").select_option("comment")
    expect(page.locator("#preview-rows")).to_contain_text("soup for lunch again 3")
    expect(page.get_by_role("radio", name="Several classes")).to_be_checked()
    page.get_by_text("More options for this file").click()
    page.get_by_role("checkbox", name="shop").check()
    page.get_by_role("checkbox", name="message").check()
    expect(page.locator("#preview-rows")).to_contain_text("message: rain all day number 0")
    page.get_by_text("Advanced settings").click()
    page.get_by_label("Encoder").select_option(label="None")
    button(page, "Create project").click()
    page.wait_for_url("**/label")
    tab(page, "Data")
    expect(page.locator("#originals")).to_contain_text("two.csv")

    page.locator("[type=file]").set_input_files(file)
    page.get_by_label("Text column").select_option("comment")
    button(page, "Dry run").click()
    expect(page.locator("#imports")).to_contain_text("Would skip 4")
    tab(page, "Label")
    expect(page.locator(".item-context")).to_contain_text("shop<b>shop</b>")
