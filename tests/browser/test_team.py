import re

import pytest
from playwright.sync_api import expect

from tests.browser.samples import digit
from tests.browser.support import button, card, drag, marked, press, tab
from tests.support import texts

MARKUP = "<img src=x onerror=alert(1)>"
RECORDS = texts.rows(200)
TRUTH = {each["text"]: each["label"] for each in RECORDS}


def key(page, right=True):
    label = TRUTH[card(page)]
    return digit(texts.CLASSES, label if right else texts.wrong(label))


@pytest.fixture
def hire(server):
    def add(project, name):
        project.api.post(project.path("/members"), name=name, role="annotator", token=True)
        return server.api(name)

    return add


def work(project, api, count, slips=0):
    """Answer so many items, the first few of them wrongly."""
    taken = api.post(project.path("/assignments"), count=count)["assignments"]
    for place, each in enumerate(taken):
        label = TRUTH[each["item"]["text"]]
        label = texts.wrong(label) if place < slips else label
        api.put(f"/assignments/{each['id']}/answer", label=label, milliseconds=4_000)


def confirming(page):
    page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else None)
    return page


def test_a_careless_annotator_is_found_set_aside_and_brought_back(make_project, browse, hire):
    project = make_project(RECORDS, currency="$")
    work(project, hire(project, "careful"), 110)
    work(project, hire(project, MARKUP), 36, slips=24)
    project.run_round(20)
    page = confirming(browse(project.path("/team")))
    expect(page.locator("#worrying")).to_have_text(MARKUP)
    expect(page.locator("#people tbody tr").first.locator(".worry")).to_be_visible()
    expect(page.locator("#routing")).to_contain_text("Off")
    page.locator("#worrying a").click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator("#by-class tr")).to_have_count(3)
    expect(page.locator("#summary")).to_contain_text("4.0 s")
    expect(page.locator("img[src=x]")).to_have_count(0)

    button(page, "Set aside").click()
    expect(button(page, "Bring back")).to_be_visible()
    expect(page.locator(".jobs")).to_have_count(0)
    expect(page.locator("#controls")).to_contain_text("36 items with no label")
    assert len(project.labels()) == 110
    expect(browse(project.path("/label"), MARKUP).locator("#idle")).to_contain_text("is paused")
    button(page, "Bring back").click()
    expect(button(page, "Set aside")).to_be_visible()
    expect(page.locator(".jobs")).to_have_count(0)
    assert len(project.labels()) == 146

    page.get_by_label("Price of an answer").fill("0.25")
    page.get_by_label("Or of an active hour").fill("12")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("by the answer or by the hour")
    page.get_by_label("Or of an active hour").clear()
    button(page, "Save").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    button(page, "Review them").click()
    expect(page.locator("[data-count=flag]")).to_have_text("36")
    tab(page, "Team")
    expect(page.locator("#routing")).to_contain_text("Prices differ")

    page.get_by_role("link", name="Statement", exact=True).click()
    page.get_by_label("From").fill("2020-01-01")
    button(page, "Show").click()
    page.wait_for_url(re.compile("start=2020"))
    expect(page.locator("#total")).to_have_text("$146")
    address = page.get_by_role("link", name="Download CSV").get_attribute("href")
    assert "careful,110" in page.request.get(address).text().replace('"', "")

    viewer = browse(project.path("/team/people/careful"), project.add("viewer"))
    expect(viewer.locator("#score")).to_be_visible()
    expect(viewer.locator("main form")).to_have_count(0)


def test_a_pilots_explained_items_become_practice_with_a_pass_mark(make_project, browse, hire):
    project = make_project(RECORDS[:12])
    people = [hire(project, name) for name in ("pilot one", "pilot two")]
    admin = confirming(browse(project.path("/settings#opinions")))
    admin.get_by_label("Pass mark").fill("0.8")
    button(admin, "Save settings").click()
    expect(admin.get_by_text("Saved.")).to_be_visible()
    tab(admin, "Team")
    admin.get_by_label("Items in a new pilot").fill("4")
    button(admin, "Start a pilot").click()
    expect(admin.locator("#pilot")).to_contain_text("0 of 4")
    work(project, people[0], 4)
    work(project, people[1], 4, slips=2)
    button(admin, "Close the pilot").click()
    admin.get_by_role("link", name="Review the disagreements").click()
    for _ in range(2):
        press(admin, "!")
        admin.keyboard.type(f"Topic 1: {MARKUP}")
        press(admin, "Enter", key(admin))
    expect(admin.locator("[data-count=pilot]")).to_have_text("0")

    hire(project, "pilot newcomer")
    page = browse(project.path("/label"), "pilot newcomer")

    def practise(*rights):
        for place, right in enumerate(rights, 1):
            expect(page.locator("#place")).to_have_text(f"Item {place} of 2")
            text = press(page, key(page, right))
            expect(page.locator("#verdict h2")).to_have_text("Right" if right else "Not quite")
            expect(page.locator("#verdict strong")).to_have_text(TRUTH[text])
            expect(page.locator("#verdict")).to_contain_text(f"Topic 1: {MARKUP}")
            expect(page.locator("#next")).to_be_focused()
            press(page, "Enter")

    practise(True, False)
    expect(page.locator("#result")).to_contain_text("1 of 2 right (50%). The pass mark is 80%.")
    page.goto(project.path("/label"))
    expect(page.locator("#idle h2")).to_have_text("Paused")
    admin.goto(project.path("/team/people/pilot newcomer"))
    button(admin, "Practise again").click()
    expect(button(admin, "Pause")).to_be_visible()
    page.reload()
    practise(True, True)
    page.get_by_role("link", name="Start labelling").click()
    expect(page.locator("#skip")).to_be_enabled()


def test_a_correction_comes_with_its_note_and_can_be_disputed(make_project, browse, hire):
    project = make_project(RECORDS[:1])
    work(project, hire(project, "corrected"), 1, slips=1)
    reviewer = browse(project.path("/review"))
    press(reviewer, key(reviewer))
    # The note is an afterthought, with the same decision.
    reviewer.keyboard.press("ArrowLeft")
    press(reviewer, "!")
    reviewer.keyboard.type("It is about rain.")
    with reviewer.expect_response(lambda reply: "about rain" in (reply.request.post_data or "")):
        press(reviewer, "Enter", "Enter")

    page = browse(project.path("/label"), "corrected")
    expect(page.locator("#to-corrections .badge")).to_have_text("1")
    page.locator("#to-corrections").click()
    said = ["cooking", "weather", "It is about rain."]
    expect(page.locator("#corrections dd")).to_have_text(said)
    page.get_by_text("Dispute this").click()
    page.get_by_label("Why is your answer right?").fill(MARKUP)
    button(page, "Send to a reviewer").click()
    expect(page.locator("#corrections")).to_contain_text("Disputed")

    reviewer.reload()
    expect(reviewer.locator("#reason")).to_have_text("Disputed")
    expect(reviewer.locator("#opinions")).to_contain_text(MARKUP)
    press(reviewer, "2")
    expect(reviewer.locator("#last")).to_contain_text("Gold as cooking")
    page.reload()
    expect(page.locator("#idle")).to_be_visible()


def test_blind_reviews_show_no_answer_and_measure_silver(make_project, browse):
    project = make_project(RECORDS[:12], labels=True)
    page = browse(project.path("/review?mode=list"))
    expect(page.locator("#cases li").first).to_be_visible()
    cases = project.api.get(project.path("/reviews"), count=50)["cases"]
    listed = page.locator("#cases .as-typed").all_text_contents()
    assert listed == [each["item"]["text"] for each in cases if not each["blind"]]
    assert len(listed) < len(cases)

    page.get_by_role("link", name="Blind").click()
    expect(page.locator("#reason")).to_contain_text("at random")
    expect(page.locator(".marked, #confirm:visible, #history:visible")).to_have_count(0)
    for right in (True, True, True, False):
        text = press(page, key(page, right))
    expect(page.locator("#last")).to_contain_text(text)
    error = project.api.get(project.path("/progress"))["silver_error"]
    assert (error["score"], error["n"]) == (0.25, 4)


def test_a_blind_review_of_spans_starts_from_nothing(make_project, browse):
    span = {"start": 0, "end": 4, "label": "weather"}
    project = make_project([{"text": "rain today", "spans": [span]}], labels=True, task="spans")
    page = browse(project.path("/review?lane=random"))
    card(page)
    assert not marked(page)
    expect(page.locator("#confirm")).to_be_disabled()
    drag(page, "rain")
    press(page, "1", "Enter")
    expect(page.locator("#last")).to_contain_text("Gold as rain (weather)")
    assert project.api.get(project.path("/progress"))["silver_error"]["score"] == 0


def test_rules_and_predictions_are_added_and_withdrawn(make_project, browse):
    records = [{"id": "a", "text": f"rain {MARKUP}"}, {"id": "b", "text": "a train"}]
    project = make_project(records)
    page = confirming(browse(project.path("/automate")))
    page.get_by_label("Match by").select_option("pattern")
    page.get_by_role("textbox", name="Pattern").fill("(rain")
    expect(page.locator("#preview .failure")).to_contain_text("missing")
    page.get_by_label("Match by").select_option("keywords")
    page.get_by_role("textbox", name="Keywords").fill(f"Rain, {MARKUP},")
    expect(page.locator("#preview li")).to_have_text([records[0]["text"]])
    expect(page.locator("#preview")).to_contain_text("Matches 1 of 2")
    assert not project.labels()
    button(page, "Add the rule").click()
    expect(page.locator("#jobs")).to_contain_text("Rules gave 1")
    assert project.labels() == {records[0]["text"]: "weather"}
    page.get_by_role("button", name="Withdraw Rain").click()
    expect(page.locator("#jobs")).to_contain_text("up to date")
    assert not project.labels()

    for item, outcome in (("nowhere", "no item with id"), ("b", "Added 1")):
        table = f"id,label\n{item},sport\n".encode()
        file = {"name": "llm.csv", "mimeType": "text/csv", "buffer": table}
        page.locator("[type=file]").set_input_files(file)
        page.get_by_label("What made them").fill("an LLM")
        button(page, "Import").click()
        expect(page.locator("#jobs")).to_contain_text(outcome)
    expect(page.locator("img[src=x]")).to_have_count(0)
    tab(page, "Labels")
    expect(page.locator("tbody")).to_contain_text("Predictions")
    page.get_by_role("link", name="a train").click()
    expect(page.locator("#label")).to_contain_text("an LLM predicted sport")


def test_the_model_labels_the_pool_after_its_audit(make_project, browse, hire):
    project = make_project(RECORDS[:120], currency="$", review_price=0.25)
    work(project, hire(project, "teacher"), 45)
    page = confirming(browse(project.path("/automate")))
    button(page, "See what it could label").click()
    page.get_by_role("button", name="Start at 20%").click()
    button(page, "Cancel the audit").click()
    page.get_by_text("Choose the numbers yourself").click()
    page.get_by_label("Errors allowed").fill("40")
    page.get_by_label("Items to audit").fill("2")
    button(page, "Start the audit").click()
    expect(page.locator("#attempts .failure")).to_contain_text("takes at least")
    page.get_by_label("Items to audit").fill("14")
    button(page, "Start the audit").click()
    expect(page.locator("#attempts")).to_contain_text("0 of 14 reviewed")
    expect(page.locator("#certify")).to_be_hidden()
    page.get_by_role("link", name="Review the audit").click()
    for _ in range(14):
        press(page, key(page))
    expect(page.locator("[data-count=audit]")).to_have_text("0")
    page.get_by_role("link", name="See the outcome").click()
    expect(page.locator("#attempts")).to_contain_text("Certified")
    assert project.api.get(project.path("/progress"))["counts"]["model_made"] > 0
    button(page, "Withdraw attempt 1").click()
    expect(page.locator("#jobs")).to_contain_text("up to date")
    assert len(project.labels()) == 45 + 14
