"""Every page against axe-core, which scripts/test fetches. A new page route is visited unasked."""

import sys
from pathlib import Path

import pytest

from tests.support import texts

AXE = Path(sys.prefix, "node_modules/axe-core/axe.min.js")
NOT_PAGES = ("/api/", "/static/", "/vendor/", "/health", "/link/")
# What a page needs in its address to show anything.
QUERIES = {
    "project.label_history": {"item": "t0"},
    "insight.confused": {"split": "val", "true": "sport", "predicted": "sport"},
}
# Only colours differ in the dark.
SCHEMES = {"light": {}, "dark": {"runOnly": ["color-contrast", "link-in-text-block"]}}
# Playwright's own wait for a quiet network takes half a second a page.
COUNT_FETCHES = """{
  window.fetches = { open: 0, last: 0 };
  const plain = fetch;
  window.fetch = (...given) => {
    fetches.open++;
    return plain(...given).finally(() => (fetches.open--, (fetches.last = performance.now())));
  };
}"""
SERIOUS_FAULTS = """async (options) => {
  const { violations } = await axe.run({ ...options, resultTypes: ["violations"], preload: false });
  return violations
    .filter(({ impact }) => ["serious", "critical"].includes(impact))
    .map(({ id, nodes }) => `${id} at ${nodes[0].target}: ${nodes[0].failureSummary}`);
}"""


def addresses(app, **values):
    urls = app.url_map.bind("")
    for rule in app.url_map.iter_rules():
        if not rule.rule.startswith(NOT_PAGES):
            given = {name: values[name] for name in rule.arguments}
            yield urls.build(rule.endpoint, given | QUERIES.get(rule.endpoint, {}))


def visit(page, path):
    """Open a page, and let its scripts fetch and draw what they will."""
    reply = page.goto(path)
    if path == "/docs":
        page.locator(".opblock-tag").first.click()
    page.wait_for_function("() => !fetches.open && performance.now() > fetches.last + 100")
    return reply


@pytest.mark.skipif(not AXE.exists(), reason="axe-core is not installed")
def test_no_page_has_a_serious_fault_in_light_or_dark(sqlite_site, make_project, browse, tmp_path):
    project = make_project(texts.rows(30), labels=True, budget=100)
    for seed, split in enumerate(("test", "val", "train"), 1):
        rows, labelled = texts.rows(12, seed, split), split != "train"
        file = texts.write(tmp_path / f"{split}.jsonl", rows, labelled)
        project.wait(project.api.upload(project.name, file, split=split, gold=labelled))
    project.run_round(4)
    invited = project.api.post(project.path("/members"), name="newcomer to axe", role="annotator")
    paths = addresses(
        sqlite_site.app,
        project=project.name,
        name=invited["name"],
        token=invited["link"].rpartition("/")[2],
        source_id=max(
            each["id"] or 0 for each in project.api.get(project.path("/team"))["sources"]
        ),
    )

    page, faults = browse("/health"), []
    page.add_init_script(path=AXE)
    page.add_init_script(COUNT_FETCHES)
    for path in [*paths, "/nowhere"]:
        page.emulate_media(color_scheme="light")
        assert visit(page, path).ok == (path != "/nowhere"), path
        for scheme, options in SCHEMES.items():
            page.emulate_media(color_scheme=scheme)
            faults += [
                f"{path}, {scheme}: {each}" for each in page.evaluate(SERIOUS_FAULTS, options)
            ]
    assert not faults, "\n".join(faults)
