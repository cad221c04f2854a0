"""The screens of annotators and reviewers, on Japanese data, so that any English stands out."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.support import Ime, button, card, drag, press

PREFECTURES = [
    "北海道",
    "青森",
    "岩手",
    "宮城",
    "秋田",
    "山形",
    "福島",
    "茨城",
    "栃木",
    "群馬",
    "トウキョウ",
]
RECORDS = [
    {"id": str(n), "text": f"{name}は明日も晴れです。"} for n, name in enumerate(PREFECTURES)
]
NAMES = {"Goldloop", "English", "Enter", "Esc", "Shift", "Alt", "Ctrl", "ID", "API", "JavaScript"}
# Hidden parts too, and what a screen reader is told.
WORDS = """() => {
  const body = document.body.cloneNode(true);
  const ids = [...body.querySelectorAll("code")].map((each) => each.textContent);
  body.querySelectorAll("kbd, code, noscript, local-time").forEach((each) => each.remove());
  const said = (name) => [...body.querySelectorAll(`[${name}]`)].map((it) => it.getAttribute(name));
  const spoken = ["aria-label", "placeholder", "title"].flatMap(said);
  const withoutIds = (words) => ids.reduce((rest, id) => rest.replaceAll(id, " "), words);
  return [document.title, body.textContent, ...spoken.map(withoutIds)];
}"""


def is_japanese(page):
    expect(page.locator("html")).to_have_attribute("lang", "ja")
    english = set(re.findall("[A-Za-z]{2,}", " ".join(page.evaluate(WORDS)))) - NAMES
    assert not english
    return True


@pytest.fixture
def join(browse):
    def open_as(project, name, role, path):
        project.api.post(project.path("/members"), name=name, role=role, token=True)
        return browse(project.path(path), name, locale="ja-JP")

    return open_as


def test_a_team_labels_with_an_ime_and_reviews_in_japanese(make_project, join):
    project = make_project(RECORDS[:2], name="天気", classes=PREFECTURES, check_share=0)
    page = join(project, "佐藤", "annotator", "/label")
    first, ime = card(page), Ime(page)
    assert is_japanese(page)
    ime.compose("KeyT", "とうきょう")
    expect(page.locator("#matches .name")).to_have_text(["トウキョウ"])
    ime.finish("とうきょう")
    assert press(page, "Enter") == first
    expect(page.locator("#text")).not_to_have_text(first)
    card(page)
    # The IME types a full-width mark for the key of Flag.
    ime.compose("Digit1", "！", shift=True)
    page.get_by_label("判断に迷った点").fill("どの県ですか")
    button(page, "送信").click()
    expect(page.locator("#idle")).to_contain_text("ラベル付けする項目は残っていません。")
    expect(page.locator("#saved")).to_have_text("保存済み")
    assert is_japanese(page)

    reviewer = join(project, "鈴木", "reviewer", "/review?lane=flag")
    expect(reviewer.locator("#opinions")).to_have_text("佐藤 さんからのフラグ どの県ですか")
    for lane, reason in [("flag", "フラグ付き"), ("doubt", "誤りの可能性")]:
        reviewer.goto(project.path(f"/review?lane={lane}"))
        expect(reviewer.locator("#reason")).to_contain_text(reason)
        assert is_japanese(reviewer)
        reviewer.get_by_label("クラスを検索").fill("群馬")
        press(reviewer, "Enter")
        expect(reviewer.locator("#last")).to_contain_text("群馬 でゴールドに確定")
    assert list(project.labels().values()) == ["群馬", "群馬"]
    for path in ("/review?mode=list", "/labels", "/labels/history?item=0"):
        reviewer.goto(project.path(path))
        assert is_japanese(reviewer)
    expect(reviewer.locator("local-time").first).to_contain_text(re.compile(r"\d+月\d+日"))

    page.reload()
    expect(page.locator("#replies")).to_contain_text("「群馬」に確定しました。")
    for path, words in [
        ("/corrections", "あなたの回答トウキョウ"),
        ("/practice", "練習する項目はありません"),
        ("/grid", "確定できる項目はまだありません"),
        ("/review", "役割はアノテーターです。"),
    ]:
        page.goto(project.path(path))
        expect(page.locator("main")).to_contain_text(words)
        assert is_japanese(page)


def test_spans_are_marked_in_japanese_and_the_switch_is_remembered(make_project, join):
    project = make_project(RECORDS[:2], name="地名", task="spans", classes=["場所", "日付"])
    page = join(project, "高橋", "annotator", "/label")
    drag(page, "明日")
    expect(page.locator(".selected")).to_have_text("「明日」のクラスを選択してください。")
    press(page, "2")
    expect(page.get_by_role("button", name="「スパン1件」で送信")).to_be_enabled()
    assert is_japanese(page)
    page.goto("/account")
    assert is_japanese(page)
    page.get_by_role("link", name="English").click()
    page.get_by_role("link", name="Goldloop").click()
    expect(page.locator("#saved")).to_have_text("Saved")


def test_a_wrong_password_is_refused_in_japanese(browse):
    page = browse("/signin", signed_in=False, locale="ja")
    page.get_by_label("ユーザー名").fill("名無し")
    page.get_by_label("パスワード").fill("違うパスワード")
    button(page, "ログイン").click()
    expect(page.get_by_role("alert")).to_have_text("ユーザー名またはパスワードが正しくありません。")
    assert is_japanese(page)
