import numpy as np
import pytest

from goldloop_workers.learning.finetuning.trial import Trial
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.model import Classes, Labels, Request
from goldloop_workers.learning.single import learner as single
from goldloop_workers.learning.spans import learner as spans


def challenge(task, pool, labels=None, held=None):
    return Trial(pool, Classes(["a", "b"]), Request(0, task=task), None, labels, held)


def test_the_encoder_that_generalises_is_chosen():
    rng, classes = np.random.default_rng(0), np.arange(60) % 2
    embeddings = {"wide": rng.normal(size=(60, 300)), "apt": rng.normal(classes, 1, (3, 60)).T}
    pool = single.prepare(Items([f"text {n}" for n in range(60)], embeddings))
    labels = Labels(np.arange(60), classes, np.ones(60))
    assert challenge("single", pool, labels).most_promising(["wide", "apt"]) == "apt"


def test_any_accepted_class_is_right_doubtful_labels_count_less_and_copies_count_once():
    items = Items(["one", "two", "two"])
    held = Labels(np.array([0, 0, 1, 2]), [1, 0, 1, 1], np.array([0.5, 0.5, 0.25, 0.25]))
    made = challenge("single", single.prepare(items), held=held)
    fold, score = made._fold(items.take(made._tried), 2)
    assert fold.accepted.tolist() == [[True, True], [False, True]]
    assert score(np.array([[0.9, 0.1]] * 2)) == pytest.approx(0.8)


def test_a_fold_of_spans_has_a_decision_for_each_unit_and_tells_predicates_apart():
    items = Items(["Ana left", "Ana left"], predicates=np.array([[0, 3], [4, 8]]))
    held = Labels(np.array([0, 1, 1]), [[[4, 8, 1]], [[0, 3, 0]], []], np.array([1, 0.5, 0.5]))
    made = challenge("spans", spans.prepare(items), held=held)
    fold, score = made._fold(items.take(made._tried), 5)
    assert [np.flatnonzero(each).tolist() for each in fold.accepted] == [[0], [3], [0, 1], [0]]
    assert fold.owners.tolist() == [0, 0, 1, 1]
    assert score(np.eye(5)[[0, 3, 0, 0]]) == 1
    assert score(np.eye(5)[[0, 0, 1, 0]]) == pytest.approx(2 / 3)
