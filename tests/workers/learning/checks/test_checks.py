import json
from dataclasses import replace

import numpy as np
import pytest

from goldloop.tasks import TASKS
from goldloop_workers.learning.checks import Data, Kind, errors, run_checks, space
from goldloop_workers.learning.items import Items, Ragged
from goldloop_workers.learning.model import Labels
from goldloop_workers.learning.spans.units import split
from tests.support import texts


def labelled(items, values, classes=("yes", "no"), rows=None, **more):
    rows = np.arange(len(values)) if rows is None else np.array(rows)
    return Data(items, classes=classes, labels=Labels(rows, values, np.ones(len(rows))), **more)


def of(report, kind):
    return [each for each in report.findings if each.kind == kind]


def rows_of(report, kind):
    return [each.rows for each in of(report, kind)]


def topical(task, count=240):
    records, kind = texts.MAKERS[task](count), TASKS[task]
    classes = sorted({name for row in records for name in kind.class_names(row[kind.FIELD])})
    places = {name.casefold(): place for place, name in enumerate(classes)}
    values = [kind.parse(row[kind.FIELD], places, row["text"]) for row in records]
    return labelled(Items([row["text"] for row in records]), values, classes, task=task)


def test_copies_name_their_sources_and_a_conflict_suggests_the_majority():
    items = Items(["open the door", "shut a window", "open the door", "Open the door!"])
    report = run_checks(labelled(items, [0, 1, 0, 1], sources=["web", "web", "app", None]))
    assert rows_of(report, Kind.DUPLICATE) == [(0, 2)]
    assert '"app" and "web"' in of(report, Kind.DUPLICATE)[0].message
    assert rows_of(report, Kind.NEAR_DUPLICATE) == [(0, 2, 3)]
    assert [(it.rows, it.suggested) for it in of(report, Kind.CONFLICT)] == [((0, 2, 3), 0)]


def test_an_answer_that_is_right_for_both_is_no_conflict():
    data = labelled(Items(["fine", "fine"]), [0, 1, 1], rows=[0, 0, 1])
    assert not of(run_checks(data), Kind.CONFLICT)


def test_a_sentence_is_another_input_for_each_predicate():
    items = Items(["She came and saw"] * 3, predicates=np.array([[4, 8], [13, 16], [4, 8]]))
    assert [it.rows for it in run_checks(Data(items, "spans")).findings] == [(0, 2)]


def test_test_items_are_only_the_far_side_of_a_leak():
    words = ["when will my card arrive", "when wil my card arrive", "null", "null", "a", "A"]
    splits = ["test", "train", "test", "test", "val", "train"]
    report = run_checks(labelled(Items(words), [0, 1, 0, 1], splits=splits))
    assert {(it.rows, it.held_out) for it in of(report, Kind.LEAK)} == {((1, 0), 1), ((5, 4), 1)}
    others = {row for it in report.findings if it.kind != Kind.LEAK for row in it.rows}
    assert others == {4, 5}


@pytest.mark.parametrize("task", TASKS)
def test_a_wrong_label_comes_first_with_the_right_one(task):
    data, kind = topical(task), TASKS[task]
    values = list(data.labels.values)
    row = next(row for row, value in enumerate(values) if len(kind.marks(value)) == 1)
    right, ((each, *place),) = values[row], kind.marks(values[row])
    values[row] = kind.of_marks([((each + 1) % len(data.classes), *place)])
    report = run_checks(replace(data, labels=replace(data.labels, values=values)))
    first = of(report, Kind.LABEL_ERROR)[0]
    assert (first.rows, first.suggested) == ((row,), right)
    assert report.guessed.tolist() == list(range(len(values)))


def test_labels_beyond_those_fitted_on_are_guessed_in_their_order(monkeypatch):
    monkeypatch.setitem(errors.FITTED_UNITS, "item", 100)
    data = topical("single")
    report = run_checks(replace(data, splits=["test"] * 10 + ["train"] * 230))
    assert report.guessed.tolist() == list(range(10, 240))
    assert np.mean(np.equal(report.guesses.values, data.labels.values[10:])) > 0.95


def test_token_embeddings_show_an_outlier():
    words = [row["text"] for row in texts.rows(100)]
    lengths = np.array([len(list(split(text))) for text in words])
    vectors = np.random.default_rng(0).normal(size=(lengths.sum(), 16)).astype(np.float16)
    vectors[np.arange(len(vectors)), np.repeat(np.arange(100) % 3, lengths)] += 10
    vectors[: lengths[0], 7] += 100
    report = run_checks(Data(Items(words, {"tokens": Ragged(vectors, lengths)}), "spans"))
    assert rows_of(report, Kind.OUTLIER)[0] == (0,)


def test_faults_of_form_a_long_text_and_a_rare_class_are_found():
    data = topical("single")
    items = Items([*data.items.texts, " ", "cafÃ© au lait and a croissant", "word " * 900])
    count = len(data.classes)
    classes = [*data.classes, data.classes[0] + "s"]
    report = run_checks(labelled(items, [*data.labels.values, 0, 0, count], classes))
    assert set(rows_of(report, Kind.SCHEMA)) == {(240,), (241,), (242,)}
    assert of(report, Kind.SCHEMA)[0].suggested == 0
    assert (242,) in rows_of(report, Kind.LENGTH_OUTLIER)
    assert [it.classes for it in of(report, Kind.IMBALANCE)] == [(count,)]


def test_a_span_over_white_space_is_trimmed():
    report = run_checks(labelled(Items(["to Paris now"]), [[[2, 9, 0]]], task="spans"))
    assert [it.suggested for it in of(report, Kind.SCHEMA)] == [[[3, 8, 0]]]


def test_records_are_compared_without_ids_and_cells_are_held_to_their_column():
    rng = np.random.default_rng(0)
    records = [
        {
            "id": f"r{row}",
            "town": ["Oslo", "Lima"][row % 2],
            **dict(zip("abcd", cells, strict=True)),
        }
        for row, cells in enumerate(rng.normal(50, 10, (200, 4)).round(2).tolist())
    ]
    records[1] = records[0] | {"id": "r1", "town": "OSLO"}
    records[3] = records[2] | {"id": "r3", "a": records[2]["a"] + 0.01}
    records[4]["b"] = "twelve"
    report = run_checks(Data(Items([json.dumps(each) for each in records], modality="table")))
    assert rows_of(report, Kind.NEAR_DUPLICATE) == [(0, 1), (2, 3)]
    assert set(rows_of(report, Kind.SCHEMA)) == {(1,), (4,)}


@pytest.mark.parametrize("exact_items", [10_000, 0])
def test_similar_images_are_found_with_and_without_trees(monkeypatch, exact_items):
    monkeypatch.setattr(space, "EXACT_ITEMS", exact_items)
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(3_000, 64))
    vectors[2_980:] = vectors[:20] + 0.1 * rng.normal(size=(20, 64))
    report = run_checks(Data(Items(list(map(str, range(3_000))), {"pixels": vectors}, "image")))
    assert set(rows_of(report, Kind.NEAR_DUPLICATE)) == {(row, 2_980 + row) for row in range(20)}


def test_findings_are_bounded_and_all_are_counted():
    done = []
    report = run_checks(Data(Items([f"item {row // 2}" for row in range(20)])), done.append, 3)
    assert rows_of(report, Kind.DUPLICATE) == [(0, 1), (2, 3), (4, 5)]
    assert (report.counts[Kind.DUPLICATE], done[-1], sorted(done)) == (10, 1, done)


@pytest.mark.parametrize("modality", ["text", "table", "image"])
@pytest.mark.parametrize(("count", "name"), [(0, "train"), (1, "train"), (40, "test"), (40, "val")])
def test_no_items_or_equal_ones_give_at_most_one_duplicate(modality, count, name):
    items = Items(['{"a": 1}'] * count, modality=modality)
    report = run_checks(labelled(items, [0] * count, ["only"], splits=[name] * count))
    assert [it.kind for it in report.findings] == [Kind.DUPLICATE] * (name == "val")
