import pytest
from sqlalchemy import select

from goldloop.dashboard import evaluation
from goldloop.store.tables import Project
from goldloop_workers.jobs.imports import importing
from tests.support import texts


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(importing, "CHUNK", 7)


def paraphrase(key, seed, **more):
    return {"id": key, "text": f"{key} says {seed} in other words", "seed_id": seed, **more}


def family(site):
    project = site.project(0)
    rows = texts.rows(3)
    project.add([rows[0], rows[1] | {"grade": 6}, rows[2] | {"grade": 2, "split": "val"}], True)
    # Its seed comes after it, and is a paraphrase too.
    records = [paraphrase("again", "a"), paraphrase("a", "new"), paraphrase("b", "t1")]
    records += [paraphrase("c", "t2", label="golf", split="train", grade=1), paraphrase("d", "t0")]
    records += [{"id": "new", "text": "rain", "grade": 3, "seed_id": "new", "label": "weather"}]
    return project, project.add(records, labels=True, gold=True)


def test_a_paraphrase_inherits_its_split_rises_a_grade_is_paired_and_waits(site):
    project, job = family(site)
    assert "Dropped the labels of 1" in job["result"]["summary"]
    rows = project.export()
    made = {key: row for key, row in rows.items() if "generated_as" in row.get("extra", {})}
    found = {key: (row["split"], row["extra"]["grade"], row["label"]) for key, row in made.items()}
    assert found == {
        "again": ("train", "5", None),
        "a": ("train", "4", None),
        "b": ("train", "6", None),
        "c": ("val", "3", None),
        "d": ("train", "2", None),
    }
    for row in made.values():
        seed = rows[row["extra"]["seed_id"]]
        assert len(set(row["extra"]["pairs"]) & set(seed["extra"]["pairs"])) == 1
    assert rows["new"]["tier"] == "gold_verified"


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_an_export_brings_it_all_back_with_peoples_answers(sqlite_site, tmp_path, format):
    project, _ = family(sqlite_site)
    project.gold("a", label="sport")

    def kept(each):
        rows = each.export().items()
        return {
            key: [row.get(it) for it in ("split", "tier", "label", "extra")] for key, row in rows
        }

    copy = project
    for name in ("once", "twice"):
        with (file := tmp_path / f"export.{format}").open("wb") as target:
            copy.admin.export(copy.name, target, format)
        copy = sqlite_site.project(0, name=name)
        copy.finished(copy.admin.upload(name, file))
        assert kept(copy) == kept(project)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([paraphrase("x", "nothing")], "'nothing' is neither in the project nor in this file"),
        ([paraphrase("x", "diag")], "is in Diag"),
        ([paraphrase("x", "test")], "is in Test"),
        ([paraphrase("x", "y"), {"id": "y", "text": "y", "split": "diag"}], "is in Diag"),
        ([paraphrase("x", "t0", split="test")], "cannot go into Test"),
        ([{"id": "x", "text": "x", "generated_as": "hidden", "split": "diag"}], "go into Diag"),
        ([paraphrase("x", "x2"), paraphrase("x2", "x")], "derives from this row in turn"),
    ],
)
def test_a_seed_that_is_missing_or_held_out_is_refused_with_its_line(sqlite_site, rows, cause):
    project = sqlite_site.project(3)
    project.add([{"id": each, "text": each, "split": each} for each in ("diag", "test")])
    error = project.add([paraphrase("fine", "t0"), *rows])["error"]
    assert cause in error
    assert "line 2" in error or "line 3" in error
    assert len(project.export()) == 5


def draws(project):
    with project.site.store.read() as session:
        return evaluation.of(session, session.scalars(select(Project)).one()).draws


def test_the_test_sample_is_drawn_from_real_items_alone_and_stands_for_them_alone(sqlite_site):
    project = sqlite_site.project(0, test_size=20)
    records = [
        each for row in texts.rows(50) for each in (paraphrase(f"p{row['id']}", row["id"]), row)
    ]
    job = project.add(records)
    assert job["result"]["splits"] == {"train": 80, "test": 10}
    assert "Left out 10 rows" in job["result"]["summary"]
    rows = project.export()
    seeds = {key: row["split"] for key, row in rows.items() if key.startswith("t")}
    assert all((f"p{key}" in rows) == (split == "train") for key, split in seeds.items())
    assert project.add(records)["result"]["added"] == 0

    project.add([paraphrase(f"q{key}", key) for key, split in seeds.items() if split == "train"])
    project.add(texts.rows(50, prefix="later"))
    assert list(draws(project).values()) == [(0.2, 50), (0.2, 50)]
