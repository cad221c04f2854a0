import re
from pathlib import Path

import pytest
from jinja2 import nodes

import goldloop_ui
from goldloop import languages
from goldloop.languages import ENGLISH, HEADER, LANGUAGES, PLACEHOLDER
from goldloop.pages.layout import TRANSLATED
from scripts import catalogue

OTHERS = sorted(LANGUAGES.keys() - {ENGLISH})
JAPANESE = {"Accept-Language": "ja-JP,ja;q=0.9,en;q=0.8"}


def forms(text):
    return [text] if isinstance(text, str) else list(text)


def browser(site, project, name, role):
    """A client with a session, as a browser has."""
    link = project.admin.post(project.path("/members"), name=name, role=role)["link"]
    client = site.app.test_client()
    joining = {"token": link.rpartition("/")[2], "password": "a long enough password"}
    assert client.post("/api/v1/invitation", json=joining).status_code == 200
    return client


def language_of(reply):
    return re.search('<html lang="(.*)">', reply.text)[1]


@pytest.mark.parametrize("language", OTHERS)
def test_the_catalogue_translates_every_message_and_no_other(language):
    def entries(messages):
        return {
            (each.id, each.context, Path(name).suffix)
            for each in messages
            for name, _ in each.locations
        }

    known = catalogue.read(language)
    assert entries(known) == entries(catalogue.extracted()), "Run `python scripts/catalogue.py`."
    assert not catalogue.untranslated(known)


@pytest.mark.parametrize("language", OTHERS)
def test_a_translation_has_its_messages_placeholders_and_adds_no_markup(language):
    def parts(text):
        return sorted(re.findall(r'%\(\w+\)s|[%<>"]', text))

    for message in filter(lambda each: each.id, catalogue.read(language)):
        for said in forms(message.string):
            assert parts(said) == parts(forms(message.id)[-1]), message.id


@pytest.mark.parametrize("language", OTHERS)
def test_each_of_the_servers_messages_is_known_again_as_itself(language):
    for message in catalogue.read(language):
        if any(name.endswith(".py") for name, _ in message.locations):
            english = forms(message.id)[-1]
            values = {name: str(n) for n, name in enumerate(PLACEHOLDER.findall(english), 5)}
            wanted = [each % values for each in forms(message.string)]
            assert languages.catalogue(language).recognise(english % values) in wanted


@pytest.mark.parametrize("name", sorted({*TRANSLATED, "base.html", "parts/work.html"}))
def test_a_translated_template_has_no_words_outside_the_catalogue(sqlite_site, name):
    source = Path(goldloop_ui.__file__).with_name("templates").joinpath(name).read_text("utf-8")
    source = re.sub("{% block layout %}.*?{% endblock %}", "", source)
    pieces = sqlite_site.app.jinja_env.parse(source).find_all(nodes.TemplateData)
    html = "".join(each.data for each in pieces)
    spoken = re.findall('(?:aria-label|placeholder|title|alt|data-done|data-confirm)="(.*?)"', html)
    text = re.sub("<(kbd|code)>.*?</\\1>|<[^>]*>", " ", html)
    assert set(re.findall("[A-Za-z]+", " ".join([text, *spoken]))) <= {"Goldloop"}


@pytest.mark.parametrize(
    ("wishes", "chosen"),
    [
        ("ja", "ja"),
        ("fr,ja-JP;q=0.5", "ja"),
        ("en-GB,ja;q=0.9", "en"),
        ("ja;q=0", "en"),
        ("*", "en"),
    ],
)
def test_a_page_comes_in_the_first_of_the_browsers_languages(sqlite_site, wishes, chosen):
    reply = sqlite_site.app.test_client().get("/signin", headers={"Accept-Language": wishes})
    assert language_of(reply) == chosen
    assert ("data-words" in reply.text) == (chosen != ENGLISH)


def test_the_switch_outweighs_the_browser_and_is_remembered(sqlite_site):
    client = sqlite_site.app.test_client()
    assert language_of(client.get("/signin?lang=../ja")) == "en"
    assert 'href="?next=%2Fa&amp;lang=en"' in client.get("/signin?next=/a", headers=JAPANESE).text
    client.get("/signin?lang=en", headers=JAPANESE)
    assert language_of(client.get("/signin", headers=JAPANESE)) == "en"


def test_a_page_is_wholly_in_one_language(sqlite_site):
    project = sqlite_site.project(0)
    reviewer = browser(sqlite_site, project, "r", "reviewer")
    for path in ("/rounds", "/labels?tier=none"):
        reply = reviewer.get(project.path(path), headers=JAPANESE)
        assert language_of(reply) == "en"
        assert not re.search("[ぁ-ヶ]", reply.text)
    refused = reviewer.get(project.path("/data"), headers=JAPANESE)
    assert "役割はレビュアーです。この操作にはエンジニアの権限" in refused.text
    assert "プロジェクト一覧" in reviewer.get("/", headers=JAPANESE).text


def test_an_annotator_can_open_only_the_pages_of_labelling(sqlite_site):
    project = sqlite_site.project(0)
    annotator = browser(sqlite_site, project, "a", "annotator")
    opened = {
        path
        for rule in sqlite_site.app.url_map.iter_rules()
        if not (path := rule.rule).startswith("/api/") and rule.arguments <= {"project"}
        if annotator.get(path.replace("<project>", project.name)).status_code == 200
    }
    theirs = {
        f"/projects/<project>/{each}" for each in ("label", "grid", "practice", "corrections")
    }
    assert opened == theirs | {"/account", "/signin", "/docs", "/health"}
    assert "<nav" not in annotator.get(project.path("/label")).text


def test_only_a_page_gets_the_apis_messages_translated(sqlite_site):
    project = sqlite_site.project(0)
    token = project.admin.post(project.path("/members"), name="a", role="annotator", token=True)

    def ask(path, headers):
        headers = headers | {"Authorization": f"Bearer {token['token']}"}
        return sqlite_site.app.test_client().post(f"/api/v1{path}", json={}, headers=headers).json

    work = project.path("/assignments")
    assert ask(work, JAPANESE)["message"] == "This project has no items yet."
    assert ask(work, {HEADER: "ja"})["message"] == "このプロジェクトには、まだ項目がありません。"
    assert ask(work, {HEADER: "../ja"})["message"] == "This project has no items yet."
    assert "'q' は存在しない" in ask("/projects/q/assignments", {HEADER: "ja"})["error"]


@pytest.mark.parametrize(
    ("note", "shown"),
    [
        ("engineer", "engineer"),
        ("It is 100% rain.", "It is 100% rain."),
        ("Skipped by 1,200 people.", "1,200人がスキップしました。"),
        ("Skipped by most people.", "Skipped by most people."),
        (
            "See above.\nSettled as lost or %(found)s.",
            "See above.\n「lost or %(found)s」に確定しました。",
        ),
        ("A was split into B. It was labelled: A", "A は B に分割されました。以前のラベル：A"),
    ],
)
def test_our_part_of_a_note_is_translated_and_a_persons_is_not(sqlite_site, note, shown):
    with sqlite_site.app.test_request_context(headers={HEADER: "ja"}):
        assert languages.translate_note(note) == shown
