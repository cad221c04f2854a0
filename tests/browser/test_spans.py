import pytest
from playwright.sync_api import expect

from tests.browser.support import Ime, box_of, button, card, drag, marked, press, saved

MARKUP = "<img src=x onerror=alert(1)>"
ARABIC = "ذهب الولد إلى المدرسة صباحا"
# For each text, the words in the order that they are marked, and the offsets that must result.
AWKWARD = {
    "😀 Ana in Oslo": {"Ana": (2, 5)},
    "A\r\nB\r\nOslo": {"Oslo": (6, 10)},
    "東京\n川崎𠮷田": {"川崎": (3, 5), "𠮷田": (5, 7)},
    "Cafe\u0301 Oslo": {"Oslo": (6, 10), "Cafe\u0301": (0, 5)},
    ARABIC: {"المدرسة": (14, 21), "الولد": (4, 9)},
    "سافر من New York إلى عمان": {"عمان": (21, 25), "New York": (8, 16)},
    "  Ana  met   Bo ": {"Bo": (13, 15), "Ana": (2, 5), "met": (7, 10)},
    '"Oslo\'s" mayor': {"Oslo": (1, 5)},
    MARKUP: {"onerror": (11, 18)},
}


def span(start, end, label="place"):
    return {"start": start, "end": end, "label": label}


@pytest.fixture
def marking(make_project, browse):
    """The labelling page of a spans project with these texts or records."""

    def open_page(*items, classes=("place", "person"), **options):
        records = [{"text": each} if isinstance(each, str) else each for each in items]
        project = make_project(records, task="spans", classes=list(classes))
        return project, browse(project.path("/label"), **options)

    return open_page


def test_dragged_words_keep_their_exact_offsets_in_awkward_texts(marking):
    project, page = marking(*AWKWARD, classes=[MARKUP, "other"])
    for _ in AWKWARD:
        for words in AWKWARD[card(page)]:
            drag(page, words, margin=2)
            press(page, "1")
        assert sorted(marked(page)) == sorted((words, MARKUP) for words in AWKWARD[card(page)])
        expect(page.locator("img[src=x]")).to_have_count(0)
        press(page, "Enter")
    saved(page)
    expected = {
        text: [span(*offsets, MARKUP) for offsets in sorted(words.values())]
        for text, words in AWKWARD.items()
    }
    assert project.labels("spans") == expected

    page.reload()
    for place in range(len(AWKWARD)):
        page.locator("#recent button").nth(place).click()
        assert len(marked(page)) == len(expected[card(page)])
        press(page, "Enter")
    saved(page)
    assert project.labels("spans") == expected
    events = [
        project.api.get(project.path("/history"), item=row["id"])["events"]
        for row in project.labelled().values()
    ]
    assert {len(each) for each in events} == {1}


def test_a_drag_snaps_to_words_unless_characters_are_asked_for_and_never_overlaps(marking):
    _, page = marking("Flights from Greater Manchester today")
    drag(page, "ter Man")
    press(page, "1")
    assert marked(page) == [("Greater Manchester", "place")]
    drag(page, "chester to")
    press(page, "2")
    assert marked(page) == [("Manchester today", "person")]
    press(page, "=")
    drag(page, "light")
    press(page, "1")
    assert marked(page) == [("light", "place"), ("Manchester today", "person")]

    last = page.locator("#text mark").last
    last.click(position={"x": last.bounding_box()["width"] - 4, "y": 10})
    press(page, "1")
    assert marked(page)[1] == ("Manchester today", "place")
    page.context.grant_permissions(["clipboard-read"])
    press(page, "Control+c", "Backspace")
    assert page.evaluate("navigator.clipboard.readText()") == "Manchester today"
    assert marked(page) == [("light", "place")]
    press(page, "Control+z")
    assert len(marked(page)) == 2


def test_keys_alone_mark_spans_and_move_edges_by_whole_characters(marking):
    text = "Ana met Bo\nin New Cafe\u0301😀 now"
    project, page = marking(text)
    press(page, "Enter", "1")
    expect(page.locator(".selected")).to_contain_text("Select some words first")
    press(page, "ArrowRight", "2", "ArrowDown", "ArrowRight", "Shift+ArrowRight", "1")
    assert marked(page) == [("Ana", "person"), ("New Cafe\u0301", "place")]
    press(page, "Alt+ArrowRight")
    assert marked(page)[1][0] == "New Cafe\u0301😀"
    press(page, "Alt+ArrowLeft", "Alt+ArrowLeft")
    assert marked(page)[1][0] == "New Caf"
    press(page, "ArrowLeft", "2", "ArrowRight", "Alt+Shift+ArrowLeft")
    assert [words for words, _ in marked(page)] == ["Ana", "in", "New Caf"]
    button(page, "Move the start right").click()
    press(page, "Enter")
    saved(page)
    expected = [span(0, 3, "person"), span(11, 13, "person"), span(15, 21)]
    assert project.labels("spans") == {text: expected}

    page.keyboard.press("<")
    assert len(marked(page)) == 3
    press(page, "0")
    saved(page)
    assert project.labels("spans") == {text: []}


def test_arrows_follow_a_right_to_left_text(marking):
    _, page = marking(ARABIC)
    press(page, "ArrowLeft", "ArrowLeft", "Shift+ArrowLeft", "1", "Alt+ArrowRight")
    assert marked(page) == [("الولد إل", "place")]


def test_a_finger_drags_over_words(marking):
    phone = {"has_touch": True, "is_mobile": True, "viewport": {"width": 375, "height": 700}}
    _, page = marking("to New York now", **phone)
    box = box_of(page, "New York")
    send = page.context.new_cdp_session(page).send
    for kind, share in [("touchStart", 0.05), ("touchMove", 0.5), ("touchMove", 0.95)]:
        point = {"x": box["x"] + share * box["width"], "y": box["y"] + box["height"] / 2}
        send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    # A finger that is lifted while it moves makes a fling, and the next tap only stops that.
    page.wait_for_timeout(200)
    send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(page.locator(".selected")).to_contain_text("“New York”")
    page.locator(".choice").first.tap()
    expect(page.locator("#text mark")).to_have_text("New York")


def test_the_end_of_a_long_document_is_marked_like_its_start(marking):
    text = "one word after another, " * 400 + "until Oslo."
    project, page = marking(text, classes=["place"])
    press(page, "ArrowLeft")
    assert page.locator("#text").evaluate("(place) => place.scrollTop") > 0
    drag(page, "Oslo")
    press(page, "Enter")
    saved(page)
    assert project.labels("spans") == {text: [span(len(text) - 5, len(text) - 1)]}


def test_suggested_spans_and_the_predicate_come_marked(marking):
    record = {"text": "😀 Ana sold Oslo", "predicate": {"start": 6, "end": 10}}
    project, page = marking(record, suggestions=[[span(2, 5), span(11, 15)]])
    expect(page.locator("#text .predicate")).to_have_text("sold")
    assert marked(page) == [("Ana", "place"), ("Oslo", "place")]
    press(page, "ArrowRight", "ArrowRight", "2", "Enter")
    saved(page)
    assert project.labels("spans") == {record["text"]: [span(2, 5, "person"), span(11, 15)]}


def test_the_enter_that_ends_a_composition_neither_labels_nor_submits(marking):
    classes = ["ちめい", *(f"slot {number}" for number in range(12))]
    project, page = marking("東京と川崎", classes=classes, suggestions=[[span(0, 2, "slot 1")]])
    drag(page, "川崎")
    ime = Ime(page)
    ime.compose("KeyT", "ちめい")
    ime.finish("ちめい")
    assert marked(page) == [("東京", "slot 1")]
    press(page, "Enter")
    assert not project.labelled()
    press(page, "Enter")
    saved(page)
    assert project.labels("spans") == {"東京と川崎": [span(0, 2, "slot 1"), span(3, 5, "ちめい")]}
