import json

import numpy as np
import pytest
import torch

from goldloop_workers.learning.features import pool as pools
from goldloop_workers.learning.features.pool import prepare_pool
from goldloop_workers.learning.features.readers import COLUMNS
from goldloop_workers.learning.features.views import wrap
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.model import Classes, Labels, Request
from goldloop_workers.learning.round import run_round
from goldloop_workers.learning.tables import forest, metric

TWO = Classes(["no", "yes"])


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setattr(forest, "TREES", 32)


def table(rows):
    return Items([json.dumps(row) for row in rows], modality="table")


def measured(values):
    return table([{f"c{i}": value for i, value in enumerate(row)} for row in values.tolist()])


def gold(truth, count):
    return Labels(np.arange(count), np.asarray(truth[:count], dtype=np.int64), np.ones(count))


def learn(items, truth, count, size=0, **request):
    """The outcome of a round on the first labels, and its accuracy on the last 200 items."""
    pool, test = (items.take(part) for part in np.split(np.arange(len(items)), [-200]))
    outcome = run_round(prepare_pool(pool), TWO, gold(truth, count), Request(size, **request), test)
    return outcome, np.mean(outcome.held_out.values == truth[-200:])


def normal(columns, count=600):
    return np.random.default_rng(0).normal(size=(count, columns))


def test_a_ring_is_told_from_its_middle():
    values = normal(2)
    assert learn(measured(values), np.hypot(*values.T) > 1.2, 80)[1] > 0.9


def test_the_labels_find_the_columns_that_matter():
    values = normal(20)
    outcome, accuracy = learn(measured(values), values[:, 3] + values[:, 7] > 0, 80)
    assert set(list(outcome.model["views"])[:2]) == {"c3", "c7"}
    assert accuracy > 0.9


def test_thresholds_go_to_the_forest_and_slopes_to_the_kernel():
    values = normal(8)
    boxed, accuracy = learn(measured(values), (values[:, :3] > -0.8).all(1), 300)
    sloped, _ = learn(measured(values), values.sum(1) > 0, 300)
    assert (boxed.model["head"], sloped.model["head"]) == ("forest", "kernel ridge")
    assert boxed.model["summary"].startswith("A forest")
    assert accuracy > 0.9


def test_out_of_fold_guesses_cannot_predict_noise():
    truth = np.random.default_rng(1).integers(2, size=600)
    outcome, _ = learn(measured(normal(30)), truth, 150)
    assert np.mean(outcome.out_of_fold.values == truth[:150]) < 0.62
    assert outcome.out_of_fold.confidence.mean() < 0.65


def test_words_and_categories_both_count():
    rng = np.random.default_rng(0)
    late, north = rng.integers(2, size=(2, 500))
    notes = ["came in good time", "was delayed for weeks"]
    rows = [
        {"note": f"Parcel {rng.integers(9999)} {notes[a]}", "region": "SN"[b], "kg": rng.normal()}
        for a, b in zip(late, north, strict=True)
    ]
    assert learn(table(rows), late & north, 60)[1] > 0.97


def test_a_row_number_that_gives_the_label_away_is_not_used():
    order = np.random.default_rng(0).permutation(600)
    rows = [{"n": int(n), "size": size} for n, size in zip(order, normal(1)[:, 0], strict=True)]
    assert learn(table(rows), order < 300, 100)[1] < 0.65


def test_near_copies_of_a_hard_record_take_two_places_and_other_records_are_no_copies():
    values = normal(12, 700)
    values[100:300] = 1e-3 * values[100:300]
    outcome, _ = learn(measured(values), values[:, 0] > 0, 60, size=30, strategy="margin")
    assert len(outcome.picks) == 30
    assert ((outcome.picks >= 100) & (outcome.picks < 300)).sum() <= 2
    doubt = np.sort(outcome.sampled.confidence[(outcome.sample < 100) | (outcome.sample >= 300)])
    assert outcome.picked.confidence.max() <= doubt[30]


def test_the_closed_form_is_the_gradient_of_the_marginal_likelihood():
    points, targets = torch.tensor(normal(5, 20)).split([3, 2], 1)
    gram = (points @ points.T + torch.eye(20)).requires_grad_()
    plain = gram.logdet() / 2 + 10 * (targets * torch.linalg.solve(gram, targets)).sum().log()
    slopes = [torch.autograd.grad(y, gram)[0] for y in (plain, metric._surprise(gram, targets))]
    torch.testing.assert_close(*slopes)


def test_the_forest_fits_several_outputs_and_leaves_each_example_out():
    points = torch.tensor(normal(3, 200)).float()
    noise = torch.tensor(np.random.default_rng(1).random((200, 1)) > 0.5)
    marks, views = torch.cat([points[:, :2] > 0, noise], 1), {COLUMNS: wrap(points)}
    grown = forest.fit_forest(views, marks.float(), torch.ones(200))
    assert ((grown.scores(views) > 0.5) == marks).all()
    right = ((grown.left_out > 0.5) == marks).float().mean(0)
    assert right[:2].min() > 0.85
    assert right[2] < 0.62


def test_records_beyond_the_reference_sample_are_described_alike(monkeypatch):
    monkeypatch.setattr(pools, "REFERENCE_ITEMS", 50)
    items = measured(normal(4, 120))
    pool = prepare_pool(items)
    torch.testing.assert_close(pool.views(np.arange(120)), pool.outside_views(items))


AWKWARD = {
    "empty": [],
    "one": [{"a": 1}],
    "no cells": [{}] * 12,
    "only ids": [{"id": i} for i in range(12)],
    "equal": [{"a": "1,5", "b": "x"}] * 12,
    "only prose": [{"a": f"note number {i} says little"} for i in range(12)],
    "ragged": [
        {f"k{i}": i, "a": [None, "x", 1e308, [1], {"b": "\ud800"}][i % 5]} for i in range(12)
    ],
    "wide": [dict(enumerate(row)) for row in normal(450, 12).tolist()],
}


@pytest.mark.parametrize("rows", AWKWARD.values(), ids=AWKWARD)
def test_awkward_tables_give_full_batches_and_sound_chances(rows):
    items = table(rows)
    pool = prepare_pool(items)
    for count in sorted({min(count, len(rows)) for count in (0, 1, 3, 9, 12)}):
        outcome = run_round(pool, TWO, gold(np.arange(12) % 2, count), Request(3), items)
        assert len(outcome.picks) == min(3, len(rows) - count)
        json.dumps(outcome.model, allow_nan=False)
        if count:
            np.testing.assert_allclose(outcome.held_out.chances.sum(1), 1, atol=1e-5)
        else:
            assert outcome.held_out is outcome.picked is outcome.out_of_fold is None


@pytest.mark.parametrize("head", ["default", "logistic"])
def test_a_val_set_calibrates_any_head(head):
    values = normal(3, 300)
    items, truth = measured(values), (values[:, 0] > 0).astype(np.int64)
    val = items.take(np.arange(200, 300)), truth[200:]
    pool = prepare_pool(items.take(np.arange(200)))
    outcome = run_round(pool, TWO, gold(truth, 40), Request(5, head=head), val[0], val)
    assert outcome.model["calibrated_on"] == "val"
    assert np.mean(outcome.held_out.values == val[1]) > 0.9
