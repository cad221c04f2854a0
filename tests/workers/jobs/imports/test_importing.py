import pytest
from sqlalchemy import select

from goldloop.store.tables import Item, Label
from goldloop_workers.jobs.imports import importing, storing
from tests.support import texts

pytestmark = pytest.mark.no_exploring


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(importing, "CHUNK", 7)


def test_the_same_file_twice_adds_nothing_even_with_no_ids(site):
    project = site.project(0)
    records = [{"text": "the same"}] * 20
    assert project.add(records)["result"]["added"] == 20
    again = project.add(records)["result"]
    assert (again["added"], again["skipped"]) == (0, 20)
    assert len(project.export()) == 20


def test_a_file_that_overlaps_adds_only_its_new_rows(site):
    project = site.project(20)
    result = project.add(texts.rows(30) + texts.rows(30)[-1:])["result"]
    assert (result["added"], result["skipped"]) == (10, 21)
    assert list(project.export()) == [f"t{number}" for number in range(30)]


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ({"id": "t0", "text": "other"}, "already has the id 't0', with other content"),
        ({"id": "x0", "text": "other"}, "the id 'x0' is also on line 1"),
        (
            {"id": "y", "text": "golf", "label": "golf"},
            "'golf' is not one of the project's classes",
        ),
        ({"id": "y", "text": ""}, "text"),
    ],
)
def test_a_bad_last_row_is_named_and_nothing_is_imported(sqlite_site, last, cause):
    project = sqlite_site.project(3)
    job = project.add([*texts.rows(30, prefix="x"), last], labels=True)
    assert job["state"] == "failed"
    assert "line 31" in job["error"]
    assert cause in job["error"]
    assert len(project.export()) == 3


def test_what_a_crashed_import_wrote_is_never_seen_and_does_not_block_another_try(
    site, monkeypatch
):
    project = site.project(3)
    with monkeypatch.context() as patch:
        patch.setattr(importing, "_publish", lambda *_: 1 / 0)
        assert project.add(texts.rows(30, prefix="x"), labels=True)["state"] == "failed"
    counts = project.get("/progress")["counts"]
    assert (counts["items"], counts["silver"], project.get("/reviews")["cases"]) == (3, 0, [])
    assert project.round(10)["result"]["queued"] == 3
    assert project.add(texts.rows(30, prefix="x"), labels=True)["result"]["added"] == 30


def test_labels_are_silver_unless_declared_gold_and_cost_nothing(site):
    project = site.project(0)
    project.add(texts.rows(3), labels=True)
    project.add(texts.rows(3, prefix="g"), labels=True, gold=True)
    assert [row["tier"] for row in project.export().values()] == ["silver"] * 3 + [
        "gold_verified"
    ] * 3
    assert project.get("/progress")["spent"] == 0
    assert "no labels to make Gold" in project.add(texts.rows(3, prefix="n"), gold=True)["error"]


def test_a_project_with_no_classes_takes_them_from_the_file(sqlite_site):
    project = sqlite_site.project(0, classes=[])
    spellings = ["Billing", "billing ", "BILLING", "NA"]
    project.add([{"id": str(n), "text": "x", "label": s} for n, s in enumerate(spellings)], True)
    assert [row["label"] for row in project.export().values()] == ["Billing"] * 3 + ["NA"]


def test_the_test_sample_is_a_fifth_up_to_its_size_and_not_the_files_first_rows(sqlite_site):
    project = sqlite_site.project(200, test_size=10)
    places = [at for at, row in enumerate(project.export().values()) if row["split"] == "test"]
    assert len(places) == 10
    assert min(places) < 100 < max(places)


def test_an_export_imports_into_another_project_unchanged(site):
    project = site.project(0, test_size=5)
    project.add([row | {"channel": "mail"} for row in texts.rows(20)], labels=True)
    project.add(texts.rows(5, prefix="u"))
    project.gold("t1", accepted=["sport", "cooking"])
    for suffix in ("jsonl", "csv"):
        with (path := site.folder / f"out.{suffix}").open("wb") as file:
            project.admin.export("p", file, suffix)
        copy = site.project(0, name=suffix)
        assert copy.finished(copy.admin.upload(suffix, path))["state"] == "done"
        exported = project.export()
        exported["t1"]["origin"] = "import"  # Here a file has said it, not a reviewer.
        assert copy.export() == exported


def test_own_embeddings_are_learned_from_and_must_stay_alike(sqlite_site):
    def blind(records):
        hot = lambda row: [1e6 * (row["label"] == name) for name in texts.CLASSES]  # noqa: E731
        return [row | {"text": "?", "embedding": hot(row)} for row in records]

    project = sqlite_site.project(0, test_size=100)
    project.add(blind(texts.rows(50)), labels=True, gold=True)
    project.round(0)
    assert project.get("/progress")["curve"][0]["score"] == 1
    assert "embeddings of 3 numbers" in project.add(texts.rows(3, prefix="x"))["error"]


def test_a_column_can_be_named_by_its_number(sqlite_site):
    project = sqlite_site.project(0)
    (path := sqlite_site.folder / "bare.csv").write_text("It rains.,2020\nIt snows.,2021\n")
    assert project.finished(project.admin.upload("p", path, text_column="1"))["state"] == "done"
    assert [row["text"] for row in project.export().values()] == ["It rains.", "It snows."]


def test_test_rows_neither_come_from_the_pool_nor_replace_the_sample_by_accident(sqlite_site):
    project = sqlite_site.project(20, test_size=4)
    overlap = project.add(texts.rows(20), labels=True, split="test", gold=True)
    assert "already in the train split" in overlap["error"]
    stray = project.add([{"id": "x", "text": "fog", "split": "test"}])
    assert "would replace the test sample" in stray["error"]
    assert project.get("/progress")["test"]["size"] == 4


def test_a_whole_number_that_pandas_wrote_as_a_float_is_that_class(sqlite_site):
    project = sqlite_site.project(0, classes=["1", "2", "2.0"])
    project.add([{"text": "x", "label": it} for it in ("1.0", 1.0, "2.0")], labels=True)
    assert [row["label"] for row in project.export().values()] == ["1", "1", "2.0"]


@pytest.mark.parametrize("labelled", [10, 190])
def test_the_few_of_a_large_import_come_in_an_exactly_random_order(
    sqlite_site, monkeypatch, labelled
):
    monkeypatch.setattr(storing, "SHUFFLED", 10)
    records = [{"text": "x", "label": "sport" if n < labelled else None} for n in range(200)]
    sqlite_site.project(0).add(records, labels=True)
    few = select(Label.lot) if labelled == 10 else select(Item.rank).filter_by(state="free")
    with sqlite_site.store.read() as session:
        places = session.scalars(few).all()
    assert [place * storing.LOTS % 1 > 0 for place in places] == [True] * 10


def test_a_dry_run_that_is_cancelled_or_crashes_leaves_no_file(sqlite_site, monkeypatch):
    project = sqlite_site.project(0)
    (path := sqlite_site.folder / "a.csv").write_text("text\nIt rains.\n")
    job = project.admin.upload("p", path, dry_run=True)
    project.admin.post(f"/jobs/{job['id']}/cancel")
    monkeypatch.setattr(importing, "_checked", lambda *_: 1 / 0)
    assert project.finished(project.admin.upload("p", path, dry_run=True))["state"] == "failed"
    assert sqlite_site.store.files.inside("projects") == []
