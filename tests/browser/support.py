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
            file = texts.write(folder / "items.jsonl", records, labels)
            project.wait(api.upload(project.name, file))
            project.wait(api.post(project.path("/rounds"), size=len(records))["job"])
        return project

    def path(self, rest=""):
        """The same for a page and for the API."""
        return f"/projects/{quote(self.name, safe='')}{rest}"

    def wait(self, job):
        eventually(lambda: self.api.get(f"/jobs/{job['id']}")["finished_at"])
        assert self.api.get(f"/jobs/{job['id']}")["error"] is None

    def add(self, role):
        name = f"{role} of {self.name}"
        self.api.post(self.path("/members"), name=name, role=role, token=True)
        return name

    def labelled(self):
        """The exported rows that have a label, by text."""
        self.api.export(self.name, target := io.BytesIO())
        rows = map(json.loads, target.getvalue().splitlines())
        return {row["text"]: row for row in rows if row["label"]}

    def labels(self):
        return {text: row["label"] for text, row in self.labelled().items()}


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
