"""The dashboard and the pages around it. The server is in this process, where jobs run at once."""

import json
import threading
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect
from werkzeug.serving import make_server

from tests.browser import samples
from tests.browser.support import button
from tests.service.dashboard.test_webhooks import allow_private, notify, receiver  # noqa: F401
from tests.support import texts
from tests.support.live import Live

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def site(sqlite_site):
    return sqlite_site


@pytest.fixture
def server(site):
    with make_server("127.0.0.1", 0, site.app, threaded=True) as web, ExitStack() as stack:
        threading.Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()
        yield Live({}, None, f"http://127.0.0.1:{web.server_port}", "", site.store, stack)
        web.shutdown()


def confirming(page):
    page.on("dialog", lambda dialog: dialog.accept())
    return page


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name, exact=True).click()
    return started.value


def is_sound(page):
    page.set_viewport_size({"width": 375, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 375")
    return not page.locator("img[src=x]").count()


def test_the_first_screen_and_the_report_give_the_same_answers(site, browse, tmp_path):
    project = site.project(200, name=MARKUP, budget=20, answer_price=2, currency="<b>$</b>")
    tests = [each | {"tags": MARKUP} for each in texts.rows(120, seed=1, prefix="x")]
    project.add(tests, labels=True, gold=True, split="test", source=MARKUP)
    person = project.person("a")
    page = browse(project.path())
    expect(page.locator("#advice")).to_contain_text("Not enough data yet")
    expect(page.locator("#gains")).to_contain_text("Labels to learn from 0 of 64")
    for size in (2, 2, 4):
        project.round(size, strategy="random", seed=0)
        for each in project.take(person, size):
            label = project.truth[each["item"]["id"]]
            person.put(f"/assignments/{each['id']}/answer", label=label, milliseconds=9000)
    project.round(0)

    page.get_by_label("Target").fill("99.1")
    button(page, "Set").click()
    expect(page.locator("#to-target")).to_contain_text("target of 99.1%")
    progress = project.get("/progress")
    assert progress["target"]["score"] == 0.991
    expect(page.locator("#score")).to_have_text(f"{progress['curve'][-1]['score']:.1%}")
    expect(page.locator("#spent-on dd")).to_have_text([f"{n} <b>$</b>" for n in (16, 0, 0, 4)])
    expect(page.locator("#advice")).to_contain_text(progress["advice"]["reason"])
    expect(page.locator("#gains")).to_contain_text("2 labels, all that is left")
    for words in ("Spent (<b>$</b>)", "Target 99.1%", "Budget 20 <b>$</b>"):
        expect(page.locator("#chart")).to_contain_text(words)
    button(page, "By hours").click()
    expect(page.locator("#chart")).to_contain_text("Hours of answering")
    lines = page.evaluate("chart.data.filter((each) => each.name).map((each) => each.x.at(-1))")
    assert lines == pytest.approx([24 * 9 / 3600, 8 * 9 / 3600])
    assert page.evaluate("chart.layout.shapes[1].x0") == pytest.approx(10 * 9 / 3600)
    page.locator("#more summary").click()
    _, *rows = download(page, "Curve").path().read_text().splitlines()
    assert len(rows) == len(progress["curve"])

    answers = page.locator("#headline .answer").all_text_contents()
    download(page, "Download the report").save_as(file := tmp_path / "report.html")
    assert is_sound(page)
    page.goto(file.as_uri())
    expect(page.locator(".answers").first.locator(".answer")).to_have_text(answers)
    expect(page.locator("#drawing polyline.forecast")).to_be_visible()
    expect(page.locator("#slices")).to_contain_text(MARKUP)
    expect(page.locator("script, link, img, a, form")).to_have_count(0)
    html = file.read_text()
    assert len(html) < 60_000
    assert not any(each["text"] in html for each in tests)


def test_a_test_sample_is_reserved_in_one_click_and_a_viewer_only_looks(site, browse):
    project = site.project(500, test_size=100, budget=200, review_price=2)
    page = browse(project.path())
    expect(page.locator("#offers tr", has_text="over budget")).to_contain_text(["77", "100"])
    button(page, "Reserve 50 test items").click()
    expect(page.locator("#offers")).to_contain_text("150 is kept back")
    project.person("v", "viewer")
    viewer = browse(project.path(), "v")
    expect(viewer.locator("#offers")).to_contain_text("Reserved")
    expect(viewer.locator("main form")).to_have_count(0)
    button(page, "Release the goal").click()
    expect(page.locator("#offers")).not_to_contain_text("Reserved")

    page.goto(project.path("/settings"))
    page.get_by_label("Target").fill("85")
    page.get_by_label("Test items to label").fill("60")
    page.get_by_label("None class").select_option(label="sport")
    button(page, "Save goals").click()
    expect(page.locator("#goals")).to_contain_text("Saved.")
    saved = project.get("")
    assert (saved["target"], saved["test_goal"], saved["none_class"]) == (0.85, 60, "sport")


def test_errors_open_their_items_unless_sealed_or_for_a_viewer(site, browse):
    project = site.project(0, classes=[*texts.CLASSES, MARKUP], none_class=MARKUP, target=0.9)
    project.add(texts.rows(90), labels=True, gold=True)
    project.add(texts.rows(9, 3, "x"), labels=True, gold=True, split="test")
    easy = [each | {"grade": 1 + n % 2} for n, each in enumerate(texts.rows(90, 1, "d"))]
    hard = [each | {"label": MARKUP, "grade": 3} for each in texts.rows(36, 2, "h")[2::3]]
    project.add(easy + hard, labels=True, gold=True, split="diag")
    project.round(0)
    page = browse(project.path("/errors"))
    expect(page.locator("#confusion")).to_contain_text("Test is sealed")
    expect(page.locator(".matrix a")).to_have_count(0)
    page.get_by_role("link", name="Challenge").click()
    expect(page.get_by_role("link", name="Import into Challenge")).to_be_visible()

    page.get_by_role("link", name="Diag", exact=True).click()
    expect(page.locator("#false-positives .answer")).to_have_text("100.0%")
    expect(page.locator("#up-to")).to_contain_text("Meets the target up to grade 2")
    expect(page.locator("#classes tbody tr").first).to_contain_text(f"{MARKUP}12 items too few")
    assert is_sound(page)
    page.locator(".matrix").get_by_title(f"{MARKUP} taken for sport").click()
    expect(page.locator("#cases a")).to_have_count(12)
    assert set(page.locator("#cases a").all_text_contents()) == {each["text"] for each in hard}
    assert is_sound(page)

    project.person("v", "viewer")
    viewer = browse(project.path("/errors?split=diag"), "v")
    expect(viewer.locator("#confusion")).to_contain_text("Only reviewers and engineers")
    expect(viewer.locator(".matrix a")).to_have_count(0)


def test_of_150_classes_the_matrix_has_the_most_confused_or_those_around_one(site, browse):
    def rows(prefix, word):
        return [
            {"id": f"{prefix}{n}", "text": f"{prefix} w{word(n):03}x", "label": f"c{n}"}
            for n in range(150)
        ]

    project = site.project(0, classes=[f"c{n}" for n in range(150)])
    project.add(rows("learn from", lambda n: n), labels=True, gold=True)
    project.add(rows("judged on", lambda n: n ^ 1), labels=True, gold=True, split="diag")
    project.round(0)
    page = browse(project.path("/errors?split=diag"))
    expect(page.locator(".matrix tbody tr")).to_have_count(20)
    assert is_sound(page)
    page.get_by_role("combobox", name="Class").select_option("c149")
    button(page, "Show").click()
    expect(page.locator(".matrix tbody th")).to_have_text(["c149", "c148"])


@pytest.mark.parametrize("task", ["multilabel", "spans"])
def test_a_missed_mark_opens_with_both_answers(site, browse, task):
    project, make = site.project(0, task=task, classes=[*texts.CLASSES, "new"]), texts.MAKERS[task]
    project.add(make(30), labels=True, gold=True)
    answer = ["new"] if task == "multilabel" else [{"start": 0, "end": 3, "label": "new"}]
    odd = {"id": "odd", "text": "the of and", project.field: answer}
    project.add([*make(9, 1, "d"), odd], labels=True, gold=True, split="diag")
    project.round(0)
    page = browse(project.path("/errors?split=diag"))
    page.locator(".matrix").get_by_title("new taken for nothing").click()
    expect(page.locator("#cases tbody tr")).to_contain_text(["new"])
    page.goto(project.path("/data"))
    assert ("Only tokens and tags" in page.locator("#export").text_content()) == (task == "spans")


def test_the_images_of_a_cell_are_shown(site, browse, tmp_path):
    project = site.project(0, classes=samples.COLOURS, encoders=["pixels"])
    project.finished(project.admin.upload("p", samples.image_file(tmp_path, 30)))
    for item, row in project.export().items():
        project.gold(item, label=row["image"].partition("-")[0])
    project.admin.post(project.path("/val"), share=0.3)
    project.round(0)
    page = browse(project.path("/errors?split=val"))
    page.locator(".matrix").get_by_title("red taken for red").click()
    expect(page.locator("#cases img").first).to_have_js_property("naturalWidth", 8)


def test_splits_are_imported_and_carved_and_only_an_admin_breaks_the_seal(site, browse, tmp_path):
    project = site.project(0, test_size=100)
    project.add(texts.rows(75), labels=True, gold=True, source=MARKUP)
    project.person("e", "engineer")
    page = confirming(browse(project.path("/data?split=diag"), "e"))
    page.locator("[type=file]").set_input_files(
        texts.write(tmp_path / "diag.jsonl", texts.rows(9, 1, "d"), labels=True)
    )
    page.get_by_label("Source").last.fill(MARKUP)
    button(page, "Import").click()
    expect(page.locator("#import")).to_contain_text("Uploaded.")
    site.run_jobs()
    page.get_by_text("Carve Val, or unseal Test").click()
    button(page, "Carve Val").click()
    expect(page.locator("#summary")).to_contain_text("48 train · 12 val · 9 diag · 15 test")
    expect(page.locator("#warnings")).to_contain_text(f"its source with Train ({MARKUP})")
    expect(page.locator("#seal :is(a, button)")).to_have_count(0)
    assert is_sound(page)

    admin = confirming(browse(project.path("/data")))

    def exported():
        with admin.expect_download() as started:
            button(admin, "Download").click()
        lines = started.value.path().read_text().splitlines()
        return {json.loads(line)["split"] for line in lines}

    assert "test" not in exported()
    assert project.get("/progress")["seal"]["disclosures"] == []
    admin.get_by_label("Include Test (recorded)").check()
    assert "test" in exported()
    admin.get_by_text("Carve Val, or unseal Test").click()
    button(admin, "Unseal Test").click()
    expect(admin.locator("#seal li")).to_contain_text(["admin unsealed", "admin exported"])
    page.goto(project.path())
    expect(page.locator("#disclosed")).to_contain_text("admin unsealed it")


def test_home_compares_projects_and_shows_an_annotator_no_figures(site, browse):
    project = site.project(0, name=MARKUP, test_size=100)
    project.add(texts.rows(150), labels=True)
    project.round(0)
    other = site.project(name="other", budget=50)
    page = browse()
    expect(page.locator("article")).to_contain_text(["Review more", "Not enough data yet"])
    assert is_sound(page)
    project.person("a")
    other.admin.post(other.path("/members"), name="a", role="annotator")
    page = browse("/", "a")
    expect(page.locator("article .button")).to_have_text(["Label", "Label"])
    expect(page.locator("article dl")).to_have_count(0)


def test_a_webhook_shows_its_secret_once_then_its_deliveries(site, browse, receiver):  # noqa: F811
    project = site.project(10)
    page = confirming(browse(project.path("/settings")))
    page.get_by_role("link", name="Webhooks").click()
    page.get_by_label("Address").fill(receiver.url)
    page.get_by_label("Budget low").uncheck()
    button(page, "Add webhook").click()
    expect(page.get_by_role("alert")).to_contain_text("is a private address")
    allow_private(site)
    button(page, "Add webhook").click()
    expect(page.locator("#secret")).to_be_visible()
    secret = page.locator("#secret").input_value()
    [hook] = project.get("/webhooks")["webhooks"]
    assert (secret[:6], len(hook["events"]), "budget_low" in hook["events"]) == ("whsec_", 3, False)

    receiver.status = 500
    project.round(5)
    notify(site)
    assert secret not in page.reload().text()
    expect(page.locator("#webhooks")).to_contain_text("Attempt 1: It answered 500.")
    button(page, f"Remove {receiver.url}").click()
    expect(page.locator("#webhooks")).to_contain_text("There is no webhook yet")
