import datetime
import io
import json
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow.parquet import write_table

from goldloop.formats import parquet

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
