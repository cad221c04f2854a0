import numpy as np
import pytest
import torch
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from goldloop.errors import Refusal
from goldloop_workers.learning.classifiers import fit_classifier, logistic
from goldloop_workers.learning.features.pool import prepare_pool
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.model import Classes, Labels, Request
from goldloop_workers.learning.round import run_round

AXES = torch.eye(12)


def fit(make, features, classes, weights=None, rows=None, class_count=4):
    rows = np.arange(len(classes)) if rows is None else np.array(rows)
    weights = np.ones(len(classes)) if weights is None else np.array(weights)
    return fit_classifier(make, features, rows, np.array(classes), weights, class_count, seed=0)


def test_classes_with_no_label_keep_their_place_and_a_little_probability():
    probabilities = fit(logistic, AXES[[0, 0, 1, 1]], [1, 1, 3, 3]).predict(AXES[:2])
    assert probabilities.argmax(1).tolist() == [1, 3]
    assert (probabilities > 0).all()
    assert probabilities.sum(1).tolist() == pytest.approx([1, 1])


@pytest.mark.parametrize("classes", [[2], [2, 2, 2], [2, 0]])
def test_the_first_few_labels_give_probabilities(classes):
    head = fit(logistic, AXES[: len(classes)], classes)
    assert head.predict(AXES[:1]).argmax() == 2
    assert head.predict(AXES[:0]).shape == (0, 4)
    assert head.out_of_fold.sum(1).tolist() == pytest.approx([1] * len(classes))


@pytest.mark.parametrize(
    "make",
    [logistic, lambda: make_pipeline(StandardScaler(), logistic())],
    ids=["plain", "pipeline"],
)
def test_one_sure_label_outweighs_two_doubtful_ones(make):
    head = fit(make, AXES[[0, 0, 0, 1]], [0, 1, 1, 1], weights=[1, 0.1, 0.1, 1])
    assert head.predict(AXES[:1]).argmax() == 0


def test_out_of_fold_probabilities_come_from_none_of_the_items_own_labels():
    # Item 0 alone has classes 2 and 3, and one neighbour would give either back.
    rows, classes = [0, 0, *range(1, 7)], [2, 3, 0, 0, 0, 1, 1, 1]
    features = AXES[[5, 5, 0, 0, 0, 1, 1, 1]]
    head = fit(lambda: KNeighborsClassifier(1), features, classes, rows=rows)
    assert head.out_of_fold[:2, 2:].max() < 0.01
    assert head.out_of_fold[2:].argmax(1).tolist() == classes[2:]


def test_a_classifier_that_draws_at_random_is_seeded():
    first, second = (
        fit(lambda: ExtraTreesClassifier(3), AXES[:8], [0, 1, 2, 3] * 2).predict(AXES + AXES[3])
        for _ in range(2)
    )
    assert torch.equal(first, second)


def test_a_classifier_without_probabilities_is_refused():
    with pytest.raises(Refusal, match="predict_proba, and LinearSVC"):
        fit(LinearSVC, AXES[:2], [0, 1])


def test_a_classifier_that_needs_more_labels_says_so():
    with pytest.raises(Refusal, match="KNeighborsClassifier could not predict from 2 labels"):
        fit(KNeighborsClassifier, AXES[:2], [0, 1]).predict(AXES)


@pytest.mark.parametrize("count", [0, 1, 12])
def test_a_round_runs_on_the_logistic_head(count):
    truth = np.arange(30) % 3
    vectors = np.eye(3, 8)[truth] + np.random.default_rng(0).normal(0, 0.05, (30, 8))
    items = Items([f"text {i}" for i in range(30)], {"own": vectors.astype(np.float32)})
    labels = Labels(np.arange(count), truth[:count], np.ones(count))
    request = Request(5, head="logistic")
    outcome = run_round(prepare_pool(items), Classes(["a", "b", "c"]), labels, request, items)
    assert len(outcome.picks) == 5
    if count == 12:
        assert "LogisticRegression" in outcome.model["summary"]
        assert (outcome.held_out.chances.argmax(1) == truth).all()
        assert (outcome.out_of_fold.chances.argmax(1) == truth[:count]).all()
