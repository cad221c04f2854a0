import io
import json
import zipfile
from dataclasses import replace
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest
from PIL import Image

from goldloop.client import saving
from goldloop.errors import Refusal
from goldloop.formats.writers import WRITERS
from tests.support import texts
from tests.support.exports import fetch, formats_of, rows, with_test


def legible(content):
    """Everything that a file says, unpacked."""
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return "".join(legible(archive.read(name)) for name in archive.namelist())
    if content.startswith(b"PAR1"):
        return str(pq.read_table(io.BytesIO(content)).to_pylist())
    return content.decode()


def disclosures(project):
    return len(project.get("/progress")["seal"]["disclosures"])


def act(project, action, *items, **rest):
    project.admin.post(project.path("/actions"), action=action, items=items, **rest)


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Opens a zipped data set folder with `datasets`, and gives its card too."""
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)

    def load(content):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            archive.extractall(folder := tmp_path / "set")
        found = datasets.load_dataset(str(folder), cache_dir=str(tmp_path / "cache"))
        return found, (folder / "README.md").read_text(encoding="utf-8")

    return load


def test_items_are_chosen_by_split_tier_and_filter(site):
    project = with_test(site)
    project.add(texts.rows(2, 2, "u"))
    project.gold("t0")
    act(project, "tag", "t1", "t2", "u0", value="odd")
    assert list(rows(project, tier="gold", test=False)) == ["t0"]
    assert list(rows(project, tier=["none", "gold"], split="train")) == ["t0", "u0", "u1"]
    assert list(rows(project, tag="odd", tier="silver", test=False)) == ["t1", "t2"]
    assert list(rows(project, tag="odd", split="train", **{"class": "sport"})) == ["t2"]
    assert rows(project, q="absent", split="train") == {}
    assert disclosures(project) == 0
    assert (
        list(rows(project, q="secret")) == list(rows(project, split="test")) == ["s0", "s1", "s2"]
    )
    assert disclosures(project) == 2


@pytest.mark.parametrize("release", [None, "v1"])
def test_the_seal_holds_for_every_format(sqlite_site, release):
    project = with_test(sqlite_site, task="spans")
    project.finished(project.admin.post(project.path("/releases"), name="v1")["job"])
    engineer = project.person("e", "engineer")
    for name in formats_of("spans"):
        assert "SECRET" not in legible(fetch(project, name, release, engineer, answers=True))
        for asked in ({"test": True}, {"split": "test"}):
            with pytest.raises(Refusal, match="Test is sealed"):
                fetch(project, name, release, engineer, **asked)
    assert rows(project, api=engineer, item="s0") == rows(project, api=engineer, q="secret") == {}
    with pytest.raises(Refusal, match="--with-test"):
        fetch(project, release=release, split="test", test=False)
    with pytest.raises(Refusal, match="Nobody called"):
        fetch(project, test=True, annotator="nobody")
    assert disclosures(project) == 0
    assert "SECRET" in legible(fetch(project, "huggingface", release, test=True))
    assert disclosures(project) == 1


def test_answers_and_skips_are_listed_by_annotator(site):
    project = site.project(1, opinions=3)
    project.round(1)
    said = [("cy", None), ("ann", "sport"), ("bo", "weather")]
    people = {name: project.person(name) for name, _ in said}
    for name, label in said:
        (assignment,) = project.take(api := people[name])
        if label:
            project.answer(api, assignment, label)
        else:
            api.put(f"/assignments/{assignment['id']}/skip")
    expected = [{"annotator": name, "label": label} for name, label in said]
    assert "answers" not in rows(project)["t0"]
    assert rows(project, answers=True)["t0"]["answers"] == expected
    parquet = pq.read_table(io.BytesIO(fetch(project, "parquet", answers=True)))
    assert parquet["answers"].to_pylist() == [expected]

    project.gold("t0")
    (task,) = json.loads(fetch(project, "label-studio"))
    marks = [(it["was_cancelled"], it["ground_truth"]) for it in task["annotations"]]
    assert marks == [(True, False), (False, False), (False, False), (False, True)]
    assert task["annotations"][1]["completed_by"] == {"email": "ann"}
    assert task["annotations"][3]["result"][0]["value"] == {"choices": ["weather"]}


def test_the_labelling_config_names_the_classes_as_typed(sqlite_site):
    project = sqlite_site.project(0, classes=['<a b="c">', "d & e"], task="multilabel")
    config = ElementTree.fromstring(fetch(project, "label-studio-config"))
    assert [each.get("value") for each in config.iter("Choice")] == ['<a b="c">', "d & e"]
    assert config.find("Choices").get("choice") == "multiple"


def test_a_workbook_keeps_texts_as_texts(sqlite_site):
    awkward = ["=1+1", "007", "1e3", "https://example.org", "{=A1}", "<r><t>a</t></r>", " a\nb "]
    project = sqlite_site.project(0)
    project.add([{"id": text.strip(), "text": text} for text in awkward])
    _, *cells = openpyxl.load_workbook(io.BytesIO(fetch(project, "xlsx"))).active.iter_rows()
    assert [(row[0].value, row[1].value) for row in cells] == [(it.strip(), it) for it in awkward]
    assert {(cell.data_type, cell.hyperlink) for row in cells for cell in row[:2]} == {("s", None)}


def test_what_a_sheet_cannot_hold_is_refused(sqlite_site, monkeypatch):
    project = sqlite_site.project(3)
    project.add([{"id": "long", "text": "😀" * 16_384}])
    with pytest.raises(Refusal, match='32,767 characters, and the text of item "long"'):
        fetch(project, "xlsx")
    monkeypatch.setitem(WRITERS, "xlsx", replace(WRITERS["xlsx"], most_rows=3))
    with pytest.raises(Refusal, match="holds 3 items, and these are 4"):
        fetch(project, "xlsx")


def test_a_table_keeps_its_types_edits_and_exclusions(site):
    records = [
        {"id": f"r{n}", "age": 30 + n, "rate": n / 2, "zip": "007", "label": "sport"}
        for n in range(3)
    ]
    project = site.project(0, modality="table")
    project.add(records, labels=True)
    act(project, "tag", "r0", value="odd")
    act(project, "exclude", "r1")
    frame = pd.read_parquet(io.BytesIO(fetch(project, "parquet")))
    assert [frame[name].dtype.kind for name in ("age", "rate")] == ["i", "f"]
    assert frame["zip"].tolist() == ["007"] * 3
    assert frame["record"].isna().all()
    cells = pd.read_csv(io.BytesIO(fetch(project, "csv")))
    sheet = pd.read_excel(io.BytesIO(fetch(project, "xlsx")), engine="openpyxl")
    for each in (frame, cells, sheet):
        assert list(map(json.loads, each["extra"][:2])) == [
            {"tags": ["odd"]},
            {"goldloop_excluded": True},
        ]


@pytest.mark.parametrize("task", texts.MAKERS)
def test_datasets_loads_the_folder_and_its_card_names_the_origins(sqlite_site, load, task):
    project = with_test(sqlite_site, task=task, name="<b>: #1")
    field, (first,) = project.field, texts.MAKERS[task](1, 5, "v")
    project.add([first], split="val")
    project.add([{"id": "g", "text": first["text"] + " too", "seed_id": "t0"}])
    project.gold("g", **{field: first[field]})
    found, card = load(fetch(project, "huggingface", test=False))
    assert found.num_rows == {"train": 13, "validation": 1}
    feature, given = found["train"].features[field], list(found["train"][field])
    if task != "spans":
        given = list(map(getattr(feature, "feature", feature).int2str, given))
    assert given == [row[field] for row in rows(project, split="train").values()]
    assert found["validation"][0][field] == (-1 if task == "single" else None)
    assert "| train | 13 | 13 | 1 |" in card
    assert "| person | People, in Goldloop | 1 | 0 |" in card
    assert "| silver | Silver: not checked | 12 | 0 |" in card
    assert "Test is not in this copy. It had never been exported" in card
    assert r"# \<b\>: \#1" in card
    fetch(project, test=True)
    assert "It had been exported or unsealed" in legible(fetch(project, "huggingface", test=False))


def test_a_data_set_of_images_holds_their_pixels(sqlite_site, load, tmp_path):
    for name, colour in (("sport", "red"), ("weather", "blue")):
        (folder := tmp_path / "images" / name).mkdir(parents=True)
        Image.new("RGB", (8, 8), colour).save(folder / f"{colour}.bmp")
    project = sqlite_site.project(0)
    project.finished(project.admin.upload("p", tmp_path / "images"))
    found, _ = load(fetch(project, "huggingface"))
    assert [each.getpixel((0, 0)) for each in found["train"]["image"]] == [(255, 0, 0), (0, 0, 255)]
    assert "digest" not in fetch(project).decode()
    (file := tmp_path / "set.zip").write_bytes(fetch(project, "huggingface"))
    copy = sqlite_site.project(0, "copy")
    copy.finished(copy.admin.upload("copy", file))
    assert project.finished(project.admin.upload("p", file))["result"]["skipped"] == 2
    assert rows(copy) == rows(project)


def test_a_data_set_holds_a_table_whose_column_has_values_of_several_types(sqlite_site, load):
    project = sqlite_site.project(0, modality="table")
    project.add([{"id": "a", "zip": 7, "age": 1}, {"id": "b", "zip": "007", "age": 2}])
    found, _ = load(fetch(project, "huggingface"))
    assert list(found["train"]["zip"]) == ["7", "007"]


def test_every_format_takes_an_empty_project(sqlite_site):
    project = sqlite_site.project(0, task="spans")
    for name in formats_of("spans"):
        legible(fetch(project, name))
    assert json.loads(fetch(project, "label-studio")) == []
    assert pq.read_table(io.BytesIO(fetch(project, "parquet"))).num_rows == 0
    with pytest.raises(Refusal, match="format: Input should be 'jsonl', 'csv'"):
        fetch(project, "pdf")


@pytest.mark.parametrize(
    "name", ["jsonl", "csv", "xlsx", "parquet", "huggingface", "tree", "label-studio"]
)
@pytest.mark.parametrize("modality", ["text", "table"])
def test_another_project_imports_it_unchanged(sqlite_site, tmp_path, name, modality):
    classes = [{"name": "sport", "slots": ["live"]}, {"name": "tennis", "parent": "sport"}, "none"]
    project = sqlite_site.project(0, classes=classes, modality=modality)
    copy = sqlite_site.project(0, "copy", classes=classes, modality=modality)
    said = [{"annotator": "ann", "label": "sport"}, {"annotator": "bo", "label": None}]
    records = [{"id": f"00{n}", "text": f"=1+{n}", "grade": "2"} for n in range(4)]
    records[0]["answers"] = said
    project.add(records, labels=True)
    project.gold("001", label="tennis", slots=["live"])
    act(project, "tag", "002", value="odd")
    act(project, "exclude", "003")
    (file := tmp_path / f"export.{WRITERS[name].suffix}").write_bytes(
        fetch(project, name, answers=True)
    )
    assert copy.finished(copy.admin.upload("copy", file))["error"] is None
    sent, back = rows(project, answers=True), rows(copy, answers=True)
    assert sent["000"]["answers"] == said
    if name == "label-studio":
        del sent["001"]["slots"]
    for each in (sent, back):
        each["001"].pop("origin"), each["001"].pop("answers", None)
    assert back == sent


def test_an_excluded_item_is_still_excluded_after_an_export_and_an_import(sqlite_site):
    first, second = sqlite_site.project(3), sqlite_site.project(0, name="second")
    first.add([{"id": "own", "text": "A study", "excluded": True, "tags": "theirs"}])
    act(first, "exclude", "t1")
    (path := sqlite_site.folder / "back.csv").write_bytes(fetch(first, "csv"))
    second.finished(second.admin.upload("second", path))
    for project in (first, second):
        listed = project.get("/labels", tier="excluded")["labels"]
        assert [each["item"]["id"] for each in listed] == ["t1"]


def test_a_suffix_that_no_format_has_is_refused(sqlite_site, tmp_path):
    project = sqlite_site.project(1)
    with pytest.raises(Refusal, match="End the name with one of"):
        saving.download(project.admin, project.path("/export"), str(tmp_path / "a.tsv"), None)
