import numpy as np
import pytest

from goldloop_workers.learning.difficulty import cscore
from goldloop_workers.learning.difficulty.cscore import c_scores


def clusters(count=90):
    classes = np.arange(count) % 3
    return np.eye(3, 16)[classes] + np.random.default_rng(0).normal(0, 0.1, (count, 16)), classes


@pytest.mark.parametrize("signed", [True, False])
def test_a_wrong_label_scores_lowest(signed):
    vectors, classes = clusters()
    classes[0] = 1
    scores = cscore.both_forms(vectors, classes)[not signed]
    assert scores.argmin() == 0
    assert (scores[0] < 0) == signed


def test_only_the_signed_form_minds_other_classes_nearby():
    # A narrow kernel's mean rests on a few pairs, so it takes many items to steady it.
    vectors, classes = clusters(900)
    split = np.where(np.arange(900) % 6 == 0, 3, classes)
    for signed in (True, False):
        before, after = (cscore.both_forms(vectors, y)[not signed][3::6] for y in (classes, split))
        assert (after.mean() < before.mean() / 2) == signed


def test_working_in_pieces_changes_nothing(monkeypatch):
    vectors, classes = clusters()
    whole = c_scores(vectors, classes)
    monkeypatch.setattr(cscore, "ROWS_AT_ONCE", 7)
    assert c_scores(vectors, classes) == pytest.approx(whole, abs=1e-7)


@pytest.mark.parametrize("count", [0, 1, 2, 5])
def test_few_and_equal_items_get_numbers(count):
    scores = c_scores(np.ones((count, 4)), np.arange(count) % 2)
    assert np.isfinite(scores).sum() == count


def test_both_forms_are_the_plain_kernel_sums():
    vectors, classes = clusters(12)
    x = vectors - vectors.mean(0)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    kernel = np.exp(-((x[:, None] - x) ** 2).sum(2) / 0.5) - np.eye(12)
    same = classes[:, None] == classes
    for labels in (classes, np.eye(3, dtype=bool)[classes]):
        signed, own = cscore.both_forms(vectors, labels, lambda _: 0.5)
        assert signed == pytest.approx(np.where(same, kernel, -kernel).sum(1) / 11, abs=1e-5)
        assert own == pytest.approx((kernel * same).sum(1) / 3, abs=1e-5)


def test_the_unit_scale_keeps_the_order_and_puts_a_balance_in_the_middle():
    signed, own = cscore.on_unit_scale(np.array([-9, -1e-4, 0, 1e-3, 5]), np.array([0, 1e-6, 2]))
    assert 0 < signed[0] < signed[1] < signed[2] == 0.5 < signed[3] < signed[4] < 1
    assert 0 == own[0] < own[1] == 0.5 < own[2] < 1
