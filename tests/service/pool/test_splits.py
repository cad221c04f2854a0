import io
import json
from collections import Counter

import pytest

from goldloop.errors import Refusal
from tests.support import texts


def splits(project):
    return {each["name"]: each for each in project.get("/progress")["splits"]}


def test_val_is_carved_class_by_class_and_leaves_training(site):
    project = site.project(0)
    records = [each for n, each in enumerate(texts.rows(150)) if n % 3 or n < 30]
    project.add(records, labels=True)
    project.round(0)
    assert project.admin.post(project.path("/val"), share=0.2) == {"moved": 22}
    moved = Counter(row["label"] for row in project.export().values() if row["split"] == "val")
    assert moved == {"weather": 2, "cooking": 10, "sport": 10}
    project.round(0)
    [played, _] = project.get("/rounds")["rounds"]
    assert (played["labels"], played["model"]["calibrated_on"]) == (88, "val")
    assert (splits(project)["val"]["items"], splits(project)["train"]["items"]) == (22, 88)
    assert project.get("/analysis", split="val", tier="all")["findings"]["micro"]["n"] == 22


def test_only_an_admin_exports_or_unseals_test_and_it_is_recorded(site):
    project = site.project(0, test_size=100)
    project.add(texts.rows(50), labels=True, gold=True)
    project.round(0)
    engineer = project.person("e", "engineer")

    def exported(api, **query):
        notes = api.export("p", target := io.BytesIO(), **query)
        return {json.loads(line)["split"] for line in target.getvalue().splitlines()}, notes

    def listed():
        return {each["split"] for each in engineer.get(project.path("/labels"))["labels"]}

    assert exported(engineer) == ({"train"}, ["Test is left out: 10 items."])
    assert exported(project.admin, test=False)[0] == listed() == {"train"}
    cell = {"true": "sport", "predicted": "sport"}
    for refused in (
        lambda: exported(engineer, test=True),
        lambda: engineer.post(project.path("/unseal")),
        lambda: project.get("/analysis/items", **cell),
    ):
        with pytest.raises(Refusal, match=r"sealed|needs admin"):
            refused()
    assert project.get("/progress")["seal"] == {"sealed": True, "disclosures": []}

    assert exported(project.admin)[0] == {"train", "test"}
    project.admin.post(project.path("/unseal"))
    assert exported(engineer)[0] == listed() == {"train", "test"}
    assert engineer.get(project.path("/analysis/items"), **cell)["cases"]
    seal = project.get("/progress")["seal"]
    assert [(each["kind"], each["name"]) for each in seal["disclosures"]] == [
        ("unseal", "admin"),
        ("export", "admin"),
    ]


def test_an_evaluation_split_that_shares_its_source_with_train_is_warned_of(sqlite_site):
    sqlite_site.worker_alive()
    project = sqlite_site.project(0)
    project.add(texts.rows(9), source="tickets")
    project.add(texts.rows(9, seed=1, prefix="c"), split="challenge", source="a vendor")
    assert project.get("/progress")["notices"] == []
    diag = [each | {"Source": "tickets"} for each in texts.rows(9, seed=2, prefix="d")]
    project.add(diag, split="diag", source="a vendor")
    [notice] = project.get("/progress")["notices"]
    assert notice["message"].startswith("Diag shares its source with Train (tickets)")


def test_other_evaluation_splits_are_labelled_beside_test(sqlite_site):
    project = sqlite_site.project(100, test_size=20, test_share=0.5)
    project.add(texts.rows(20, seed=1, prefix="d"), split="diag")
    project.round(80)
    person = project.person("a")
    done = [item for _ in range(20) for item in project.label(person, 4)]
    rows = project.export()
    assert {rows[item]["split"] for item in done} == {"train", "test", "diag"}


def test_copies_of_evaluation_items_are_neither_learned_from_nor_asked_about(sqlite_site):
    sqlite_site.worker_alive()
    project, tests = sqlite_site.project(0), texts.rows(6, seed=1, prefix="x")
    project.add(tests, labels=True, gold=True, split="test", source="elsewhere")
    changes = [str.upper, lambda text: f" {text}!!", lambda text: text + "s"] * 2
    copies = [
        each | {"id": f"copy{n}", "text": change(each["text"]), "label": texts.wrong(each["label"])}
        for n, (each, change) in enumerate(zip(tests, changes, strict=True))
    ]
    project.add(texts.rows(45) + copies[:3], labels=True, gold=True)
    project.add(texts.rows(10, seed=2, prefix="u") + copies[3:])
    project.round(10)
    progress = project.get("/progress")
    assert progress["curve"][-1]["score"] == 1
    assert progress["counts"]["copies"] == 3
    assert {item[0] for item in project.label(project.person("a"), 10)} == {"u"}
    assert project.round(10)["result"]["queued"] == 3


def test_where_repeats_are_the_nature_of_the_data_they_are_learned_from(sqlite_site):
    project = sqlite_site.project(0, test_size=100)
    records = [each | {"id": str(n)} for n, each in enumerate(texts.rows(3) * 30)]
    project.add(records, labels=True, gold=True)
    project.round(0)
    assert project.get("/progress")["curve"][-1]["score"] == 1


def test_the_score_weighs_each_import_by_its_size(sqlite_site):
    project = sqlite_site.project(0, test_size=100)
    project.add(texts.rows(200), labels=True, gold=True)
    # Four times as many items, sampled at half the rate, on which the model is always wrong.
    later = texts.rows(800, seed=1, prefix="x")
    project.add(later)
    project.round(0)
    assert project.get("/progress")["test"]["covers"] == pytest.approx(0.2)
    rulings = [
        {"item": item, "label": texts.wrong(project.truth[item])}
        for item, row in project.export().items()
        if row["split"] == "test" and not row["tier"]
    ]
    project.admin.post(project.path("/reviews"), reviews=rulings)
    point = project.get("/progress")["curve"][-1]
    assert (point["n"], point["score"]) == (120, pytest.approx(0.2))


def test_a_run_of_small_imports_is_sampled_too(sqlite_site):
    project = sqlite_site.project(10, test_size=1000)
    for number in range(25):
        project.add(texts.rows(2, seed=number, prefix=f"s{number}-"))
    assert 4 <= splits(project)["test"]["items"] - 2 <= 17


def test_a_test_set_that_copies_most_of_the_pool_is_still_a_leak(sqlite_site):
    project, records = sqlite_site.project(0), texts.rows(100)
    project.add(records, labels=True, gold=True)
    copies = [each | {"id": f"x{each['id']}"} for each in records[:70]]
    project.add(copies, labels=True, gold=True, split="test", source="elsewhere")
    project.round(0)
    assert project.get("/progress")["counts"]["copies"] == 70
    with pytest.raises(Refusal, match="sealed"):
        project.get("/history", item="xt0")
