import gzip
import json
from io import BytesIO
from zipfile import ZipFile

from goldloop.formats.exported import About, Export
from goldloop.formats.files.archives import zip_folder
from goldloop.formats.reading import read_rows
from goldloop.formats.rows import ClassNote, Kind
from goldloop.formats.writers import WRITERS
from goldloop.pool import attributes

TREE = {
    "data/seeds/grade1/Move/def.md": "Go somewhere.\r\n",
    "data/seeds/grade1/Move/positive/polite/def.md": "With please.",
    "data/seeds/grade1/Move/positive/polite/seed.csv": "id,text\na,Please move\nb,Kindly go\n",
    "data/seeds/grade2/Move/negative/negated/def.md": "Says not to.",
    "data/seeds/grade2/Move/negative/negated/seed.csv": "id,text\nc,Do not move\n",
    "data/generated/grade2/positive/positive/seed.csv": "Good, thanks\nFine\n",
    "data/Tag.json": '{"a": ["use_case:login", "failure:timeout"], "gone": ["x"]}',
    "data/Pair.json": '{"p1": ["a", "c"]}',
}
CLASSES = {
    ClassNote("None"),
    ClassNote("Move", None, "Go somewhere."),
    ClassNote("positive"),
    ClassNote("polite", "Move", "With please."),
    ClassNote("not Move: negated", "None", "Says not to."),
}


def exported(rows):
    return [
        {
            "id": row.id or row.text,
            "text": row.text,
            "split": row.split,
            "tier": "gold_verified" if row.gold else None,
            "label": next(iter(row.labels), None),
            "extra": row.extra,
        }
        for row in sorted(rows, key=lambda row: row.text)
    ]


def written(records, classes):
    about = About(classes=tuple(classes))
    export = Export(records, Kind("text", "single"), about=about, attributes=attributes.of)
    with ZipFile(BytesIO(b"".join(WRITERS["tree"].write(export)))) as archive:
        return {path: archive.read(path) for path in archive.namelist()}


def test_the_tree_gives_classes_grades_tags_and_pairs(read, zip_of):
    notes = []
    rows = read(zip_of(TREE), "a.zip", notes)
    good, _, a, _, c = rows
    assert (good.text, good.labels) == ("Good, thanks", ("positive",))
    assert (a.labels, c.labels) == (("Move",), ("None",))
    assert attributes.of(a.extra) == {
        "grade": ["1"],
        "source": ["seeds"],
        "subclass": ["polite"],
        "tag": ["use_case:login", "failure:timeout"],
        "pair": ["p1"],
    }
    assert (c.extra["negative_of"], c.extra["subclass"]) == ("Move", "not Move: negated")
    assert {each for row in rows for each in row.classes} == CLASSES
    assert '1 id of no item: "gone"' in notes[-1]


def test_a_negative_takes_the_projects_own_none(read, zip_of):
    assert read(zip_of(TREE), classes=("Move", "oos"))[-1].labels == ("oos",)
    assert read(zip_of(TREE), task="multilabel")[-1].labels == ([],)


def test_the_shortest_seed_is_read_and_a_blank_file_is_passed_over(items, zip_of):
    files = {"grade1/Yes/seed.csv": "ok", "grade1/No/seed.csv": "\ufeff\r\n"}
    assert items(zip_of(files)) == [(None, "ok", "Yes")]


def test_a_tree_is_written_back_as_it_was(read, zip_of):
    records = exported(read(zip_of(TREE)))
    files = written(records, sorted(CLASSES, key=str))
    assert files.keys() >= {path for path in TREE if path.endswith(("seed.csv", "def.md"))}
    again = read(zip_of(files))
    assert exported(again) == records
    assert set(again[0].classes) == CLASSES


def test_any_class_and_item_survive_the_tree(read, zip_of):
    names = ["a/b", "..", "100%25", "unlabelled", "grade2", "CON", "長" * 100, "child", None]
    records = [
        {"id": str(n), "text": f"={n}", "split": "test", "tier": name and "gold_verified"}
        | {"label": name, "extra": {"grade": 3, "tags": "x, y", "note": "kept"}}
        for n, name in enumerate(names)
    ]
    files = written(records, [ClassNote("a/b"), ClassNote("child", "a/b")])
    rows = read(zip_of(files))
    assert exported(rows) == records
    assert ClassNote("child", "a/b") in rows[0].classes


def test_a_tree_of_images(read, zip_of, png):
    paths = ["grade1/cat/positive/tabby/1.png", "grade2/cat/negative/dog/2.png"]
    rows = read(zip_of(dict.fromkeys(paths, png)))
    assert [(row.labels, row.extra["grade"]) for row in rows] == [(("cat",), "1"), (("None",), "2")]


def test_a_folder_is_read_like_its_upload(tmp_path, read):
    for path, content in TREE.items():
        (file := tmp_path / "tree" / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode())
    with (tmp_path / "tree.zip").open("wb") as target:
        zip_folder(tmp_path / "tree", target)
    assert list(read_rows(tmp_path / "tree")) == list(read_rows(tmp_path / "tree.zip"))


def test_data_files_take_their_splits_from_their_names(read, zip_of):
    files = {
        "README.md": "A card",
        "dataset_info.json": json.dumps({"features": {}}),
        "data/train-00000-of-00001.jsonl.gz": gzip.compress(b'{"text": "a", "label": "x"}'),
        "data/validation.csv": "text,label\nb,y\n",
        "data/test/part.csv": "text\nc\n",
    }
    rows = read(zip_of(files))
    assert {row.text: row.split for row in rows} == {"a": "train", "b": "val", "c": "test"}
    assert {row.split for row in read(zip_of(files), split="test")} == {"test"}


def test_a_fault_names_the_file_inside(refusal, zip_of):
    content = zip_of({"a.csv": "text\nHi\n", "b.csv": "id,text\n1,\n"})
    assert refusal(content, "a.zip").startswith("a.zip, b.csv, line 2: ")
    assert "Tag.json" in refusal(zip_of(TREE | {"data/Tag.json": "{"}))


def test_a_folder_of_text_files_has_an_item_in_each(read, zip_of):
    rows = read(zip_of({"train/pos/1.txt": "Good.\nVery.", "train/neg/2.txt": "Bad."}))
    assert [(row.text, row.labels, row.split) for row in rows] == [
        ("Bad.", ("neg",), "train"),
        ("Good.\nVery.", ("pos",), "train"),
    ]
