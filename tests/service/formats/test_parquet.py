import datetime
import io
import json
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow.parquet import ParquetFile, write_table

from goldloop.formats.files import parquet

NAMES = {"_type": "ClassLabel", "names": ["O", "B-PER"]}


def written(features=None, **columns):
    out, about = io.BytesIO(), {"huggingface": json.dumps({"info": {"features": features}})}
    write_table(pa.table(columns, metadata=about if features else None), out)
    return out.getvalue()


def test_columns_of_every_type_are_read(read):
    content = written(
        id=[1.0, 2.0],
        text=pa.array(["a", "b"]).dictionary_encode(),
        label=[3.0, float("nan")],
        embedding=pa.array([[0.5, 1], [2, 3]], pa.list_(pa.float32(), 2)),
        meta=[{"day": datetime.date(2024, 3, 1), "price": Decimal("1.50")}, None],
    )
    first, second = read(content, "upload")
    assert (first.id, first.text, first.labels, first.embedding) == ("1", "a", ("3",), [0.5, 1])
    assert first.extra == {"meta": {"day": "2024-03-01", "price": "1.50"}}
    assert (second.line, second.labels) == (2, ())


def test_class_numbers_become_their_names(items):
    content = written({"label": NAMES}, text=["a", "b"], label=[1, -1])
    assert items(content) == [(None, "a", "B-PER"), (None, "b")]


@pytest.mark.parametrize("feature", [[NAMES], {"_type": "List", "feature": NAMES}])
def test_class_numbers_in_lists_become_their_names(items, feature):
    several = written({"labels": feature}, text=["a"], labels=[[1, 0]])
    assert items(several) == [(None, "a", ["B-PER", "O"])]
    tags = written({"ner_tags": feature}, tokens=[["Hi", "Ana"]], ner_tags=[[0, 1]])
    assert items(tags) == [(None, "Hi Ana", [{"start": 3, "end": 6, "label": "PER"}])]


def test_a_damaged_or_oversized_file_is_refused(refusal, monkeypatch):
    content = written(text=["a", "b"])
    assert "damaged" in refusal(content[:-20])
    monkeypatch.setattr(parquet, "MAX_ROWS", 1)
    assert "smaller files" in refusal(content)


def test_embedded_images_are_the_items(read, kind, png):
    features = {"image": {"_type": "Image"}, "label": NAMES}
    content = written(features, image=[{"bytes": png, "path": None}], label=[1])
    assert kind(content).modality == "image"
    assert [row.labels for row in read(content)] == [("B-PER",)]


def test_a_zipped_data_set_of_images_gives_its_splits(read, zip_of, png):
    features = {"image": {"_type": "Image"}, "label": NAMES}
    part = written(features, image=[{"bytes": png, "path": None}], label=[1], id=["a"])
    files = {"README.md": "", "data/test-0.parquet": part, "data/train-0.parquet": part}
    assert [row.split for row in read(zip_of(files), "a.zip")] == ["test", "train"]


def test_an_exported_image_keeps_its_path_only_if_that_is_plain_and_free(read, png):
    paths = ["cat/a.png", "cat/a.png", "../a.png", "/a.png", "metadata.jsonl"]
    same = {"split": "train", "tier": None, "label": "cat", "image": {"bytes": png, "path": None}}
    columns = {name: [value] * len(paths) for name, value in same.items()}
    content = written({"image": {"_type": "Image"}}, id=list("abcde"), text=paths, **columns)
    first, *rest = [row.extra["file"] for row in read(content)]
    assert (first, len(rest), set(rest) & set(paths)) == ("cat/a.png", 4, set())


def test_a_long_value_that_repeats_is_read_a_few_rows_at_a_time(tmp_path):
    column = pa.DictionaryArray.from_arrays([0] * 50, ["a" * 5_000_000])
    write_table(pa.table({"text": column}), path := tmp_path / "a", store_schema=False)
    with ParquetFile(path) as file:
        assert parquet._rows_at_once(path, file) < 20
