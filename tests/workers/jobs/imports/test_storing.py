import io

import pytest

from goldloop.errors import Refusal
from goldloop.formats.rows import ClassNote, Opinion, Row
from goldloop.pool import imports
from goldloop_workers.jobs.imports import importing
from tests.support import texts

pytestmark = pytest.mark.no_exploring


@pytest.fixture
def add_rows(monkeypatch):
    """Import rows as any reader might give them."""

    def add(project, *rows, **options):
        monkeypatch.setattr(imports, "read_rows", lambda *_, **__: iter(rows))
        job = project.add([{"text": repr(rows)}], **options)
        assert job["state"] == "done", job["error"]

    return add


def said(key, label, gold=False, **opinions):
    given = tuple(Opinion(*each) for each in opinions.items())
    return Row(1, key, f"About {key}", (label,) if label else (), gold=gold, opinions=given)


def test_named_annotators_are_sources_across_files_and_a_skip_is_no_label(site, add_rows):
    project = site.project(0)
    add_rows(
        project,
        said("agreed", "sport", ana="sport", bo="sport"),
        said("split", "sport", ana="sport", bo="cooking", cy="sport"),
        said("skipped", None, bo=None),
    )
    add_rows(project, said("gold", "cooking", True, ana="cooking", bo="sport"))
    assert [(row["tier"], row["label"]) for row in project.export().values()] == [
        ("silver", "sport"),
        ("silver_ambiguous", "sport"),
        (None, None),
        ("gold_verified", "cooking"),
    ]
    events = project.get("/history", item="skipped")["events"]
    assert [(each["kind"], each["source"]) for each in events] == [("skip", "bo")]
    sources = [each for each in project.get("/team")["sources"] if each["origin"] == "import"]
    assert sorted(each["name"] for each in sources) == ["ana", "bo", "cy"]
    ana, bo = (project.sources()[name]["record"] for name in ("ana", "bo"))
    assert (ana["answers"], bo["answers"]) == (3, 3)
    assert ana["accuracy"]["score"] > bo["accuracy"]["score"]


def test_a_file_describes_new_classes_and_fills_only_a_blank_definition(site, add_rows):
    project = site.project(0, classes=[{"name": "sport", "definition": "Ours"}, "cooking"])
    row = said("a", "golf")
    row.classes = (
        ClassNote("golf", "Sport", "Clubs"),
        ClassNote("sport", None, "Theirs"),
        ClassNote("cooking", None, "Pots"),
    )
    add_rows(project, row, add_classes=True)
    assert [(it["name"], it["parent"], it["definition"]) for it in project.get("")["classes"]] == [
        ("sport", None, "Ours"),
        ("cooking", None, "Pots"),
        ("golf", "sport", "Clubs"),
    ]
    assert project.export()["a"]["label"] == "golf"


def test_an_import_that_fails_at_the_last_leaves_no_class_and_no_source(site, monkeypatch):
    project, during = site.project(0), []
    before, team = project.get(""), project.sources()

    def fail(*_):
        during.append(project.get(""))
        raise Refusal("The disk is full.")

    monkeypatch.setattr(importing, "_publish", fail)
    job = project.add([{"text": "Putts", "label": "golf"}], labels=True, add_classes=True)
    assert job["error"] == "The disk is full."
    assert during == [before] == [project.get("")]
    assert project.sources() == team


def test_context_is_on_the_card_and_is_never_the_label(sqlite_site):
    project = sqlite_site.project(0)
    rows = [row | {"Subject": "<b>Hi</b>", "n": 2**70, "plan": "pro"} for row in texts.rows(3)]
    for options in ({}, {"ignore_labels": True}):
        job = project.add(rows, labels=True, context_columns="label", **options)
        assert "holds the label" in job["error"]
    project.add(rows, context_columns="subject, n")
    project.round(1)
    (taken,) = project.take(project.admin)
    assert taken["item"]["context"] == {"Subject": "<b>Hi</b>", "n": str(2**70)}


def test_a_dry_run_counts_every_fault_and_stores_nothing(site):
    project = site.project(3)
    files = site.store.files.inside("projects/1/uploads")
    good = project.add(texts.rows(5), labels=True, dry_run=True)["result"]
    assert (good["added"], good["skipped"], good["labelled"], good["faults"]) == (2, 3, 2, [])
    rows = [{"id": "a", "text": ""}, *texts.rows(5), {"id": "b", "text": "x", "label": "golf"}]
    bad = project.add(rows, labels=True, dry_run=True)["result"]
    assert (bad["added"], bad["skipped"], bad["refused"]) == (2, 3, 2)
    assert [each.split(":")[0] for each in bad["faults"]] == [
        "items.jsonl, line 1",
        "items.jsonl, line 7",
    ]
    assert len(project.export()) == 3
    assert site.store.files.inside("projects/1/uploads") == files


def test_an_upload_that_is_sent_again_joins_its_job_and_is_kept_once(sqlite_site):
    project = sqlite_site.project(0)
    path = texts.write(sqlite_site.folder / "a.jsonl", [{"text": "Fog"}] * 3)
    first, second = (project.admin.upload("p", path) for _ in range(2))
    assert first["id"] == second["id"]
    assert project.finished(first)["result"]["added"] == 3
    assert project.finished(project.admin.upload("p", path))["result"]["added"] == 0
    assert len(sqlite_site.store.files.inside("projects/1/uploads")) == 1


def test_the_original_file_downloads_but_one_with_test_rows_is_sealed(sqlite_site):
    project = sqlite_site.project(20, test_size=4)
    project.change(test_size=0)
    project.add(texts.rows(21))
    project.add(texts.rows(2, prefix="x"))
    engineer, listed = project.person("eve", "engineer"), project.get("/imports")["imports"]
    assert [each["sealed"] for each in listed] == [False, True, True]
    paths = [project.path(f"/imports/{each['id']}/file") for each in listed]
    engineer.download(paths[0], got := io.BytesIO())
    assert got.getvalue() == (sqlite_site.folder / "items.jsonl").read_bytes()
    with pytest.raises(Refusal, match="Test is sealed"):
        engineer.download(paths[1], io.BytesIO())
    project.admin.download(paths[1], io.BytesIO())
    assert len(project.get("/progress")["seal"]["disclosures"]) == 1


def test_a_slight_addition_to_a_large_pool_starts_no_round(sqlite_site, monkeypatch):
    monkeypatch.setattr(imports, "LARGE_POOL", 100)
    project = sqlite_site.project(300, auto_rounds=True)
    rounds = project.get("/rounds")["rounds"]
    project.add(texts.rows(2, prefix="x"))
    assert project.get("/rounds")["rounds"] == rounds
    project.add(texts.rows(9, prefix="y"))
    assert len(project.get("/rounds")["rounds"]) > len(rounds)
