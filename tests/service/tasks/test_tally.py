import numpy as np
import pytest
from sklearn.metrics import f1_score

from goldloop import stats
from goldloop.tasks import TASKS
from goldloop.tasks.marks import pack, unpack
from goldloop.tasks.tally import Truth

MULTILABEL, SPANS = TASKS["multilabel"], TASKS["spans"]


def tally(task, truth, predicted):
    return Truth(task, [[each] for each in truth]).tally(pack(task, predicted))


def sets(matrix):
    return [np.flatnonzero(row).tolist() for row in matrix]


def noisy(rng, count):
    true = rng.random((count, 6)) < [0.5, 0.3, 0.2, 0.2, 0.1, 0.1]
    # An item is hard as a whole, so its mistakes come together.
    return true, true ^ (rng.random(true.shape) < 0.5 * (rng.random((count, 1)) < 0.2))


def test_micro_and_macro_f1_equal_scikit_learns():
    true, predicted = noisy(np.random.default_rng(0), 200)
    found = tally(MULTILABEL, sets(true), sets(predicted))
    assert found.micro_f1() == pytest.approx(f1_score(true, predicted, average="micro"))
    assert found.macro_f1() == pytest.approx(f1_score(true, predicted, average="macro"))


def test_a_span_counts_only_with_its_exact_edges_and_class():
    truth = [[[0, 3, 1], [4, 8, 2], [9, 12, 1]], []]
    found = tally(SPANS, truth, [[[0, 3, 1], [4, 7, 2], [9, 12, 2]], [[0, 3, 1]]])
    assert found.by_item.tolist() == [[1, 3, 3], [0, 1, 0]]


def test_a_prediction_is_held_to_the_nearest_right_answer():
    truth = Truth(MULTILABEL, [[[0], [1, 2]], [[3]], [[0, 1], []]])
    found = truth.tally(pack(MULTILABEL, [[1, 2], [3], []]))
    assert found.by_item.tolist() == [[2, 2, 2], [1, 1, 1], [0, 0, 0]]


def test_the_bootstrap_intervals_cover_the_true_f1():
    rng = np.random.default_rng(1)
    whole = tally(MULTILABEL, *map(sets, noisy(rng, 20_000)))
    covered = []
    for _ in range(150):
        sample = tally(MULTILABEL, *map(sets, noisy(rng, 100)))
        micro, macro = stats.bootstrap_f1(sample.by_item), sample.macro_estimate()
        covered.append(
            [
                micro.low <= whole.micro_f1() <= micro.high,
                macro.low <= whole.macro_f1() <= macro.high,
            ]
        )
    assert np.mean(covered, 0).min() > 0.9


def test_a_few_perfect_items_leave_room_for_doubt():
    found = stats.bootstrap_f1(np.array([[2, 2, 2]] * 5))
    assert (found.score, found.high) == (1, 1)
    assert found.low < 0.75


@pytest.mark.parametrize(
    ("task", "values"),
    [("single", [2, 0]), ("multilabel", [[], [0, 4], []]), ("spans", [[[0, 2, 5], [2, 3, 1]], []])],
)
def test_packing_loses_nothing(task, values):
    assert unpack(TASKS[task], pack(TASKS[task], values), len(values)) == values
