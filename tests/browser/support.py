"""A project on the live server, and short ways to work its pages."""

import io
import json
from dataclasses import dataclass
from urllib.parse import quote

from playwright.sync_api import expect

from goldloop.client import Client
from tests.support import texts
from tests.support.services import eventually


@dataclass
class Project:
    api: Client
    name: str

    @classmethod
    def create(cls, api, folder, records, labels, settings):
        defaults = {"classes": texts.CLASSES, "encoders": [], "auto_rounds": False, "test_size": 0}
        api.post("/projects", **defaults | settings)
        project = cls(api, settings["name"])
        records = texts.rows(12) if records is None else records
        if records:
            file = records
            if isinstance(records, list):
                file = texts.write(folder / "items.jsonl", records, labels)
            project.wait(api.upload(project.name, file))
            project.run_round(api.get(project.path("/progress"))["counts"]["items"])
        return project

    def path(self, rest=""):
        """The same for a page and for the API."""
        return f"/projects/{quote(self.name, safe='')}{rest}"

    def wait(self, job):
        eventually(lambda: self.api.get(f"/jobs/{job['id']}")["finished_at"])
        assert self.api.get(f"/jobs/{job['id']}")["error"] is None

    def run_round(self, size):
        self.wait(self.api.post(self.path("/rounds"), size=size)["job"])

    def add(self, role):
        name = f"{role} of {self.name}"
        self.api.post(self.path("/members"), name=name, role=role, token=True)
        return name

    def labelled(self):
        """The exported rows that have a label, by text."""
        self.api.export(self.name, target := io.BytesIO())
        rows = map(json.loads, target.getvalue().splitlines())
        return {row["text"]: row for row in rows if row["tier"]}

    def labels(self, field="label"):
        return {text: row[field] for text, row in self.labelled().items()}


def card(page):
    expect(page.locator("#text")).to_be_visible()
    return page.locator("#text").text_content()


def press(page, *keys):
    """Deal with the card, and return the text that was on it."""
    text = card(page)
    for key in keys:
        page.keyboard.press(key)
    return text


def saved(page):
    expect(page.locator("#saved")).to_have_text("Saved")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def tab(page, name):
    page.get_by_role("navigation", name="Project").get_by_text(name, exact=True).click()


# The box of some code points of the card's text, measured without any of the page's own code.
BOX = """([start, end]) => {
  const place = document.getElementById("text");
  const locate = (offset, side) => {
    let left = [...place.textContent].slice(0, offset).join("").length;
    const walker = document.createTreeWalker(place, NodeFilter.SHOW_TEXT);
    while (left + side > walker.nextNode().length) left -= walker.currentNode.length;
    return [walker.currentNode, left];
  };
  const range = new Range();
  range.setStart(...locate(start, 1));
  range.setEnd(...locate(end, 0));
  return range.getBoundingClientRect().toJSON();
}"""


def box_of(page, words):
    start = card(page).index(words)
    return page.evaluate(BOX, [start, start + len(words)])


def drag(page, words, margin=-1):
    """Drag the mouse from left to right over words on one line, `margin` pixels outside them."""
    box = box_of(page, words)
    middle = box["y"] + box["height"] / 2
    page.mouse.move(box["left"] - margin, middle)
    page.mouse.down()
    page.mouse.move(box["right"] + margin, middle, steps=2)
    page.mouse.up()


def marked(page):
    """The words and class of each span on the card."""
    read = "(marks) => marks.map((each) => [each.textContent, each.dataset.label])"
    return [tuple(each) for each in page.locator("#text mark").evaluate_all(read)]


def suggest(page, suggestions):
    """Give every card that the page fetches these suggestions."""

    def rewrite(route):
        work = route.fetch().json()
        for assignment in work["assignments"]:
            assignment["suggestions"] = suggestions
        route.fulfill(json=work)

    page.route("**/assignments", rewrite)


class Ime:
    """Sends what Chromium gets from a Japanese input method."""

    def __init__(self, page):
        self.send = page.context.new_cdp_session(page).send

    def key(self, code, kind="rawKeyDown", shift=False):
        event = {"type": kind, "key": "Process", "code": code, "windowsVirtualKeyCode": 229}
        self.send("Input.dispatchKeyEvent", event | {"modifiers": 8 * shift})

    def compose(self, code, text, shift=False):
        self.key(code, shift=shift)
        ends = {"selectionStart": len(text), "selectionEnd": len(text)}
        self.send("Input.imeSetComposition", {"text": text, **ends})
        self.key(code, "keyUp")

    def finish(self, text):
        self.key("Enter")
        self.send("Input.insertText", {"text": text})
        self.key("Enter", "keyUp")


def apply_change(page, name):
    """On the page of classes, press a form's button and accept its preview."""
    page.get_by_role("button", name=name, exact=True).click()
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_text("Saved as version")).to_be_visible()
