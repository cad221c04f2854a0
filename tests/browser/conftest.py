import itertools
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.support import Project, suggest
from tests.support import services

# Only ends a hang: a busy machine may take a while to run a job.
expect.set_options(timeout=180_000)
NUMBERS = itertools.count(1)


@pytest.fixture(scope="package")
def chromium():
    """Playwright leaves an event loop running in this thread, so it ends with these tests."""
    program = services.need("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture
def browse(server, chromium):
    """Opens a page in a browser of its own. A script or CSP error fails the test."""
    faults = []

    def logged(message):
        # Refusals and outages are part of the tests. A missing script or style is not.
        of_request = "Failed to load resource" in message.text
        of_asset = any(part in message.location["url"] for part in ("/static/", "/vendor/"))
        if message.type == "error" and (of_asset or not of_request):
            faults.append(message.text)

    with ExitStack() as stack:

        def open_page(path="/", user=None, signed_in=True, suggestions=None, **device):
            page = stack.enter_context(
                chromium.new_context(base_url=server.url, **device)
            ).new_page()
            if suggestions is not None:
                suggest(page, suggestions)
                stack.callback(page.unroute_all, behavior="ignoreErrors")
            page.on("pageerror", faults.append)
            page.on("console", logged)
            if signed_in:
                page.request.get(server.link(user), max_redirects=0)
            page.goto(path)
            return page

        yield open_page
    assert not faults


@pytest.fixture
def make_project(server, tmp_path):
    def make(records=None, labels=False, **settings):
        settings.setdefault("name", f"browser {next(NUMBERS)}")
        return Project.create(server.api(), tmp_path, records, labels, settings)

    return make
