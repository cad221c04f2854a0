import json
import zipfile

from playwright.sync_api import expect

from tests.browser.support import Project, button, card, press, saved, tab
from tests.support.services import eventually

CLASSES = ["天気", "料理", "スポーツ", "映画", "家電", "旅行", "音楽", "経済", "恋愛・美容"]
ROWS = [f"{CLASSES[n % 9]}についての記事、その{n}です,2012/4/{n % 28 + 1}" for n in range(90)]
SHEET = "\r\n".join(["見出し,掲載日", *ROWS]).encode("cp932")


def choose(page, name, content=SHEET):
    file = {"name": name, "mimeType": "text/csv", "buffer": content}
    page.get_by_label("File").first.set_input_files(file)


def without_encoder(route):
    route.continue_(post_data=route.request.post_data_json | {"encoders": []})


def answer(page):
    text = card(page)
    press(page, str(1 + CLASSES.index(text.partition("に")[0])))
    expect(page.locator("#text")).not_to_have_text(text)


def test_five_actions_give_the_first_label_and_labelling_alone_gives_a_scored_model(server, browse):
    page = browse(server.link(), signed_in=False)
    page.route("**/api/v1/projects", without_encoder)
    # As on a slow line, the file is chosen before the page's script has come.
    held = []
    page.route("**/pages/new.js", lambda route: held.append(route))
    page.get_by_role("link", name="New project").click()
    choose(page, "ニュース.csv")
    eventually(lambda: page.title() and held)[0].continue_()
    expect(page.get_by_role("textbox", name="Name", exact=True)).to_have_value("ニュース")
    page.get_by_role("textbox", name="Classes").fill("、".join(CLASSES))
    button(page, "Create project").click()
    answer(page)
    saved(page)
    project = Project(server.api(), "ニュース")
    assert len(project.labelled()) == 1

    eventually(lambda: project.api.get(project.path("/rounds"))["rounds"])
    for _ in range(14):
        answer(page)
    saved(page)
    tab(page, "Model")
    button(page, "Learn from them now").click()
    expect(page.locator("#learned")).not_to_contain_text("newer answers")
    with page.expect_download(timeout=120_000) as download:
        button(page, "Download the model").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        assert json.loads(archive.read("model.json"))["score"]["n"] >= 3
    tab(page, "Dashboard")
    expect(page.locator("#headline")).to_contain_text("Test accuracy")
    expect(page.locator(".tabs")).not_to_contain_text("Review")


def test_the_form_asks_for_classes_and_stays_when_the_import_fails(server, browse):
    page = browse(server.link() + "?next=/new", signed_in=False)
    choose(page, "faulty.csv", b"id,text\n1,rain all day\n2,soup for lunch\n")
    expect(page.locator("#preview")).to_contain_text("unlabelled")
    button(page, "Create project").click()
    expect(page.locator("[data-error]")).to_contain_text("name the classes")
    page.get_by_role("textbox", name="Classes").fill("weather, cooking")
    choose(page, "faulty.csv", b"id,text,label\n1,rain all day,sport\n")
    button(page, "Create project").click()
    expect(page.locator("[data-error]")).to_contain_text("sport")
