import time

import pytest
from playwright.sync_api import expect

from tests.browser.support import Ime, button, card, press, saved
from tests.support import texts

SUGGESTED = ["sport", "cooking"]
MANY = [
    *texts.CLASSES,
    "2fa reset",
    "error 404",
    {"name": "請求", "definition": "カードの支払い"},
    *(f"topic {number}" for number in range(144)),
]


@pytest.fixture
def many(make_project, browse):
    """A page with 150 classes, on which every card has the given suggestions."""

    def open_page(suggestions):
        project = make_project(classes=MANY)
        return project, browse(project.path("/label"), suggestions=suggestions)

    return open_page


def test_digits_choose_suggestions_and_typing_finds_the_rest(many):
    project, page = many(SUGGESTED)
    code = project.api.get(project.path("/guide"))["classes"][100]
    expected = {
        press(page, "2"): "cooking",
        press(page, *"weat", "Enter"): "weather",
        press(page, *"error 404", "Enter"): "error 404",
        press(page, *" 2fa", "Enter"): "2fa reset",
        press(page, *code["code"], "Enter"): code["name"],
        press(page, *"topic 1", "ArrowDown", "Enter"): "topic 10",
    }
    press(page, "Enter", *"no such class", "Enter", "Escape")
    saved(page)
    assert project.labels() == expected


def test_a_card_with_no_suggestions_gives_digits_to_the_filter(many):
    project, page = many([])
    text = press(page, "2", "f", "a", "Enter")
    saved(page)
    assert project.labels() == {text: "2fa reset"}


def test_digits_codes_and_names_work_through_an_ime(many):
    project, page = many(SUGGESTED)
    ime = Ime(page)
    expected = {card(page): "sport"}
    ime.compose("Digit1", "１")
    expect(page.locator("#filter")).to_have_value("")

    code = project.api.get(project.path("/guide"))["classes"][50]
    wide = "".join(chr(ord(letter) + 0xFEE0) for letter in code["code"])
    for typed, name in ((wide, code["name"]), ("かーど", "請求")):
        text = card(page)
        ime.compose("KeyK", typed)
        ime.finish(typed)
        assert card(page) == text
        expected[press(page, "Enter")] = name
    saved(page)
    assert project.labels() == expected


def test_classes_named_by_digits_are_their_own_keys(make_project, browse):
    project = make_project(classes=list("9876543210"))
    page = browse(project.path("/label"), suggestions=["8"])
    expected = {press(page, key): key for key in "109"}
    saved(page)
    assert project.labels() == expected


def test_a_held_key_or_a_double_click_labels_one_item(make_project, browse):
    project = make_project()
    page = browse(project.path("/label"))
    expected = {card(page): "weather"}
    for _ in range(4):
        page.keyboard.down("1")
    page.keyboard.up("1")
    expected[card(page)] = "sport"
    page.locator(".choice").last.dblclick()
    saved(page)
    assert project.labels() == expected


def test_answers_can_be_undone_and_changed_later_for_free(make_project, browse):
    project = make_project()
    page = browse(project.path("/label"))
    first, second = press(page, "1"), press(page, "1")
    page.keyboard.press("ArrowLeft")
    saved(page)
    assert project.labels() == {first: "weather"}
    assert press(page, "2") == second
    saved(page)

    page.reload()
    third = card(page)
    page.locator("#recent button", has_text=first).click()
    assert press(page, "3") == first
    assert card(page) == third
    saved(page)
    assert project.labels() == {first: "sport", second: "cooking"}
    assert project.api.get(project.path("/progress"))["spent"] == 2


def test_answers_outlast_a_network_drop_and_a_reload(make_project, browse):
    project = make_project()
    page = browse(project.path("/label"))
    card(page)
    page.context.set_offline(True)
    expected = {press(page, "1"): "weather", press(page, "2"): "cooking"}
    expect(page.locator("#saved")).to_have_text("2 unsaved")
    page.context.set_offline(False)
    saved(page)

    page.route("**/answer", lambda route: route.abort())
    expected[press(page, "3")] = "sport"
    page.reload()
    expect(page.locator("#saved")).to_have_text("1 unsaved")
    page.unroute("**/answer")
    assert card(page) not in expected
    assert project.labels() == expected


def test_a_refused_answer_is_shown_and_holds_up_no_other(make_project, browse):
    project = make_project()
    page = browse(project.path("/label"))
    card(page)
    project.api.call("PATCH", project.path(), {"classes": ["sky", "cooking", "sport"]})

    refused, kept = press(page, "1"), press(page, "2")
    expect(page.locator("#refusal")).to_contain_text("'weather' is not one of")
    expect(page.locator(".choice").first).to_contain_text("sky")
    page.locator("#recent button", has_text="Not saved").click()
    press(page, "1")
    saved(page)
    assert project.labels() == {refused: "sky", kept: "cooking"}


def test_a_flag_reaches_the_reviewer_and_the_reply_comes_back(make_project, browse):
    project = make_project()
    page = browse("/", project.add("annotator"))
    expect(page.get_by_role("navigation")).to_have_count(0)
    text = press(page, "!", *"1 or 2?", "Enter")
    expect(page.locator("#recent")).to_contain_text("Flagged")
    saved(page)

    review = browse(project.path("/review"))
    expect(review.locator("#opinions")).to_contain_text("1 or 2?")
    assert press(review, "!", *"Take 2", "Enter", "2") == text
    expect(review.locator("#last")).to_contain_text("Gold as cooking")

    page.reload()
    expect(page.locator("#replies")).to_contain_text("Take 2")
    button(page, "Got it").click()
    expect(page.locator("#replies")).to_be_empty()


def test_nobody_is_told_all_done_while_items_may_come_back(server, make_project, browse):
    project = make_project(texts.rows(2))
    other = server.api(project.add("reviewer"))
    [held] = other.post(project.path("/assignments"), count=1)["assignments"]
    page = browse(project.path("/label"), project.add("annotator"))
    press(page, "1")
    expect(page.locator("#idle")).to_contain_text("may come back")
    expect(page.locator("#idle")).not_to_contain_text("All done")

    other.put(f"/assignments/{held['id']}/skip")
    assert press(page, "1") == held["item"]["text"]
    expect(page.locator("#idle")).to_contain_text("All done")


def test_items_fetched_before_a_long_break_are_left_to_whoever_has_them_now(make_project, browse):
    project = make_project()
    page = browse(project.path("/label"))
    card(page)
    page.clock.set_fixed_time(time.time() + 3_600)
    with page.expect_request("**/assignments") as lease:
        press(page, "1")
    assert lease.value.post_data_json["resume"]


def test_the_labelling_page_weighs_under_100_kb_with_150_classes(make_project, browse):
    project = make_project(classes=MANY)
    page = browse("/health")
    page.goto(project.path("/label"))
    card(page)
    sizes = page.evaluate("performance.getEntries().map((each) => each.decodedBodySize ?? 0)")
    assert 30_000 < sum(sizes) < 100_000
    fetched = page.evaluate("performance.getEntries().map((each) => each.name).join()")
    assert not [name for name in ("composer", "spans", "marks", "media") if name in fetched]
