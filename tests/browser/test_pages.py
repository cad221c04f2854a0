import pytest
from playwright.sync_api import expect

from tests.browser.support import button, card
from tests.support import texts

MARKUP = "<img src=x onerror=alert(1)>"
PASSWORD = "a long enough password"
TABS = ["", "/label", "/grid", "/review", "/labels", "/data", "/rounds", "/people", "/settings"]
TABS += ["/team", "/team/statement", "/automate", "/practice", "/corrections"]
TABS += ["/errors", "/webhooks", "/model"]


def test_markup_is_shown_as_typed_on_every_page(make_project, browse, tmp_path):
    records = [{"id": MARKUP, "text": MARKUP, "label": MARKUP}, *texts.rows(9)]
    classes = [{"name": MARKUP, "definition": MARKUP}, *texts.CLASSES]
    project = make_project(
        records, True, name=MARKUP, classes=classes, guidelines=MARKUP, currency="<b>$</b>"
    )
    project.add("annotator")
    test_set = texts.write(tmp_path / f"{MARKUP}.jsonl", texts.rows(6, 1, "x"), labels=True)
    project.wait(project.api.upload(project.name, test_set, split="test", gold=True))
    spaced = f"  {MARKUP}\n\n  two  spaces"
    unlabelled = texts.write(tmp_path / "more.jsonl", [{"text": spaced}])
    project.wait(project.api.upload(project.name, unlabelled))
    project.wait(project.api.post(project.path("/rounds"), size=1)["job"])

    page = browse(project.path())
    button(page, "By spend").click()
    expect(page.locator("#chart")).to_contain_text("Spent (<b>$</b>)")
    page.goto(project.path("/label"))
    assert card(page) == spaced
    # In the lane of all, the item may be drawn for a blind review, which lists leave out.
    for path in [*TABS, "/review?mode=list&lane=doubt", f"/labels/history?item={MARKUP}"]:
        page.goto(project.path(path))
        if path.startswith("/review") or path == "/label":
            expect(page.locator("#card")).to_contain_text(MARKUP)
        expect(page.locator(".project-name")).to_have_text(MARKUP)
        expect(page.locator("img[src=x]")).to_have_count(0)


def test_every_page_of_an_empty_project_opens_and_fits_a_phone(make_project, browse):
    project = make_project([], classes=[])
    page = browse()
    page.set_viewport_size({"width": 375, "height": 700})
    for path in ["/", "/new", "/account", "/signin", *map(project.path, TABS)]:
        assert page.goto(path).ok
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, path
    assert page.goto("/nowhere").status == 404


def test_the_api_reference_needs_no_other_site(server, browse):
    page = browse("/docs", signed_in=False)
    page.locator(".opblock-tag", has_text="labelling").click()
    expect(page.get_by_text("Lease the next items.")).to_be_visible()
    fetched = page.evaluate("performance.getEntriesByType('resource').map((each) => each.name)")
    assert all(url.startswith((server.url, "data:")) for url in fetched)


def test_a_failed_import_shows_its_cause_and_an_option_cures_it(make_project, browse):
    page = browse(make_project([]).path("/data"))
    table = b"message,comment\nrain all day today,soup for lunch again\n"
    file = {"name": "two.csv", "mimeType": "text/csv", "buffer": table}
    page.locator("[type=file]").set_input_files(file)
    button(page, "Import").click()
    expect(page.locator("#imports")).to_contain_text("could each be the text")
    page.get_by_label("Text column").select_option("comment")
    button(page, "Import").click()
    expect(page.locator("#summary")).to_contain_text("1 item")


def test_settings_are_saved_and_lead_to_the_classes(make_project, browse):
    project = make_project([])
    page = browse(project.path("/settings"))
    page.get_by_label("Budget").fill("12.5")
    button(page, "Save settings").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    saved = project.api.get(project.path())
    assert (saved["budget"], saved["encoders"], saved["auto_rounds"]) == (12.5, [], False)
    page.get_by_role("link", name="Edit the classes").click()
    expect(page.get_by_label("Name", exact=True)).to_have_value("weather")


def test_an_invited_person_joins_signs_in_again_and_is_removed(make_project, browse):
    project = make_project([], name="invited? 50% #2")
    admin = browse(project.path("/people"))
    admin.get_by_role("textbox", name="Name").fill("newcomer")
    button(admin, "Add").click()
    expect(admin.locator("#secret")).to_be_visible()

    page = browse(admin.locator("#secret").input_value(), signed_in=False)
    page.reload()
    page.get_by_label("Choose a password").fill(PASSWORD)
    button(page, "Join").click()
    expect(page.locator("#idle")).to_contain_text("no items yet")
    assert page.goto(project.path("/rounds")).status == 403

    with admin.expect_response("**/members"):
        admin.get_by_label("Role of newcomer").select_option("viewer")
    page.goto("/account")
    button(page, "Sign out").click()
    page.wait_for_url("/signin")
    page.goto(project.path("/rounds"))
    page.get_by_label("Name").fill("newcomer")
    page.get_by_label("Password").fill(PASSWORD)
    button(page, "Sign in").click()
    expect(page.locator(".tabs a")).to_have_text(["Dashboard", "Model", "Team"])
    expect(page.locator("h1")).to_have_text("Rounds")

    admin.once("dialog", lambda dialog: dialog.accept())
    button(admin, "Remove newcomer").click()
    expect(admin.locator("#members")).to_contain_text("Nobody yet")


def test_a_spent_link_lets_in_only_the_browser_that_used_it(server, browse):
    link = f"{server.link()}?next=/account"
    page = browse(link, signed_in=False)
    page.goto(link)
    assert page.url == f"{server.url}/account"
    expect(browse(link, signed_in=False).locator("main")).to_contain_text("has been used")


@pytest.mark.parametrize("elsewhere", ["//a.invalid", "/\\a.invalid", "/\t/a.invalid", "a:b"])
def test_signing_in_never_leads_to_another_site(sqlite_site, elsewhere):
    reply = sqlite_site.app.test_client().get("/signin", query_string={"next": elsewhere})
    assert 'data-next="/"' in reply.text
