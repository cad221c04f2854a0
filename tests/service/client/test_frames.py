from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from goldloop import Refusal
from goldloop.client import frames
from tests.support import texts

pytestmark = pytest.mark.no_exploring


def cells(column):
    return column.astype(object).where(column.notna(), None).tolist()


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(frames, "CHUNK_ROWS", 3)


def test_awkward_values_survive(new_project):
    frame = pd.DataFrame(
        {
            "id": ["007", "NA", "1e3", "null"],
            "text": ["NA", "two\nlines \u2028 😀", "=1+1", "007"],
            "label": pd.Categorical(["sport", None, "weather", None]),
            "day": pd.to_datetime(["2024-01-02 03:04", None, None, None], utc=True),
            7: pd.array([2**60 + 1, None, 3, 4], dtype="Int64"),
            "seen": [np.array([1.5, np.nan]), [], {"a": (1,)}, Decimal("0.10")],
        },
        index=pd.Index(list("wxyz"), name="shelf"),
    )
    project = new_project()
    assert project.add(frame).result["labelled"] == 2
    back = project.export()
    for name in ("id", "text", "label"):
        assert cells(back[name]) == cells(frame[name])
    assert cells(back["7"]) == [2**60 + 1, None, 3, 4]
    assert cells(back["seen"]) == [[1.5, None], [], {"a": [1]}, "0.10"]
    assert pd.Timestamp(back["day"][0]) == frame["day"].iloc[0]
    assert cells(back["shelf"]) == list("wxyz")

    project.make_gold({"NA": "cooking"})
    labelled = project.labelled(frame)
    pd.testing.assert_frame_equal(
        labelled.drop(columns=["label", "tier"]),
        frame.drop(columns="label"),
        check_column_type=False,
    )
    assert cells(labelled["label"]) == ["sport", "cooking", "weather", None]
    assert cells(labelled["tier"]) == ["silver", "gold_verified", "silver", None]


@pytest.mark.parametrize(
    ("index", "first"),
    [
        (pd.Index(["007", "NA", "c", "d"]), "007"),
        (pd.Index([10, 20, 30, 40], name="ticket"), "10"),
        (pd.date_range("2024-01-01", periods=4), "2024-01-01T00:00:00"),
        (pd.MultiIndex.from_product([["a", "b"], [1, 2]]), '["a",1]'),
        (pd.MultiIndex.from_product([["a", "b"], [1, 2]], names=["doc", "line"]), '["a",1]'),
    ],
)
def test_a_meaningful_index_gives_the_ids(new_project, index, first):
    frame, project = (
        pd.DataFrame({1: list("pqrs"), 0: [1, 0, None, 1]}, index=index),
        new_project([]),
    )
    project.add(frame, text_column=1, label_column=0)
    assert project.export().loc[0, ["id", "text", "label"]].tolist() == [first, "p", "1"]
    assert cells(project.labelled(frame[::-1])["label"]) == ["1", None, "0", "1"]


def test_row_numbers_do_not_clash_between_frames(new_project):
    project = new_project()
    first = pd.DataFrame(
        {"text": ["same", "same", "rain", "goal"], "label": [None] * 3 + ["sport"]}
    )
    second = pd.DataFrame({"text": ["soup", "wind"]})
    stacked = pd.concat([second, second]).assign(copy=True)
    added = [project.add(it).result["added"] for it in (first[:2], first, second, first, stacked)]
    assert added == [2, 2, 2, 0, 4]
    assert cells(project.labelled(first.iloc[[3, 0]])["label"]) == ["sport", None]
    assert project.labelled(project.labelled(second)).shape == (2, 3)
    with pytest.raises(Refusal, match="same columns and index"):
        project.labelled(second.assign(more=1))


@pytest.mark.parametrize(("task", "field"), [("multilabel", "labels"), ("spans", "spans")])
def test_lists_and_spans_survive_and_none_differs_from_unlabelled(new_project, task, field):
    frame = pd.DataFrame(texts.MAKERS[task](5))
    answers = [*frame[field][:3], [], None]
    frame[field] = [np.array(answers[0], dtype=object), *answers[1:4], np.nan]
    project, copy = new_project(task=task), new_project(name="copy", task=task)
    project.add(frame)
    assert cells(project.export()[field]) == cells(project.labelled(frame)[field]) == answers
    copy.add(project.export())
    pd.testing.assert_frame_equal(copy.export(), project.export())


def test_a_table_comes_back_as_its_fields(new_project):
    frame = pd.DataFrame(
        {"age": [31, 40, 52, 8], "size": [1.5, None, 2.5, 3], "label": list("abab")}
    )
    project, copy = new_project([]), new_project([], name="copy")
    project.add(frame)
    assert project.settings().modality == "table"
    pd.testing.assert_frame_equal(project.export()[list(frame)], frame)
    copy.add(project.export())
    pd.testing.assert_frame_equal(copy.export(), project.export())


@pytest.mark.parametrize(
    ("items", "message"),
    [
        (pd.DataFrame({"text": []}), "no items"),
        (pd.DataFrame([["a", "b"]], columns=[1, "1"]), "two columns named '1'"),
        (pd.DataFrame({"text": ["a", "b"]}, index=pd.Index([1, 1], name="n")), "twice"),
        (pd.DataFrame({"text": ["a", None]}), "line 2: This row has no text"),
        (["half \ud83d"], "cannot be sent"),
        ([1], "Item 1 is of type int"),
        ("one text " * 1000, "Give texts in a list"),
    ],
    ids=range(7),
)
def test_what_cannot_be_added_is_refused_with_its_cause(new_project, items, message):
    with pytest.raises(Refusal, match=message):
        new_project().add(items)
