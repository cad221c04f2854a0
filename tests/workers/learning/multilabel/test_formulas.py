import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.linalg import block_diag
from sklearn.linear_model import LogisticRegression

from goldloop_workers.learning.model import Labels
from goldloop_workers.learning.multilabel import words
from goldloop_workers.learning.multilabel.hierarchy import Hierarchy
from goldloop_workers.learning.multilabel.selection import rival_answers
from goldloop_workers.learning.multilabel.stacking import Prior, fit_slopes
from goldloop_workers.learning.multilabel.targets import gather_targets
from goldloop_workers.learning.multilabel.thresholds import tune_thresholds


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_stacking_equals_one_logistic_regression_with_shared_and_own_columns(rng):
    evidence = rng.normal(size=(3, 2, 200))
    marks = rng.random((200, 3)) < 1 / (1 + np.exp(-2 * evidence[:, 0].T * [1, 1, -1]))
    weights = rng.uniform(0.5, 1.5, (200, 1))
    tensors = (torch.tensor(each).float() for each in (evidence, marks, weights))
    slopes = fit_slopes(*tensors, [Prior(0, 2, 0.5)] * 2)

    blocks = [each.T for each in evidence]
    design = np.hstack([2 * np.vstack(blocks), 0.5 * block_diag(*blocks)])
    plain = LogisticRegression(fit_intercept=False, tol=1e-8)
    found = plain.fit(design, marks.T.ravel(), np.tile(weights[:, 0], 3)).coef_[0]
    assert slopes.numpy() == pytest.approx(2 * found[:2] + 0.5 * found[2:].reshape(3, 2), abs=0.01)


def calibrated(rng, count, mean):
    chances = torch.tensor(rng.normal(mean, 1.5, (count, len(mean)))).float().sigmoid()
    return chances, (torch.tensor(rng.random(chances.shape)) < chances).float()


def best_cut(chances, marks):
    def f1(cut):
        return 2 * marks[chances >= cut].sum() / ((chances >= cut).sum() + marks.sum())

    return max(np.arange(0.02, 1, 0.02), key=f1)


def test_thresholds_suit_the_pool_though_the_labels_are_its_likeliest_items(rng):
    pool, marks = calibrated(rng, 100_000, [-3.0])
    asked = pool[:2000, 0].argsort(descending=True)[:200]
    (threshold,) = tune_thresholds(pool, pool[asked], marks[asked])
    assert threshold == pytest.approx(best_cut(pool, marks), abs=0.04)


def test_many_labels_move_a_threshold_and_a_few_do_not(rng):
    pool, marks = calibrated(rng, 20_000, [-1.0] * 4)
    pool[:, 0] = (pool[:, 0].logit() + 2).sigmoid()  # This class is far too sure of itself.
    many, few = (tune_thresholds(pool, pool[:count], marks[:count]) for count in (20_000, 10))
    assert many[0] > many[1] + 0.25
    assert few == pytest.approx(tune_thresholds(pool, pool[:0], marks[:0]), abs=0.05)


def test_a_keyword_score_left_out_equals_one_counted_without_that_item(rng):
    found = sparse.csr_array(rng.random((60, 12)) < 0.2, dtype=np.float32)
    marks = (found.toarray()[:, :2] + (rng.random((60, 2)) < 0.1)).clip(max=1)
    names = sparse.csr_array(np.eye(2, 12, 1, dtype=np.float32))
    left_out = words.find_keywords(found, marks, names).left_out(found, marks)
    for row in range(20):
        rest = np.arange(60) != row
        plain = words.find_keywords(found[rest], marks[rest], names).scores(found[[row]])
        # Only the class's share of all items still counts that one.
        assert left_out[row] == pytest.approx(plain[0], abs=0.02)
    assert left_out[marks > 0].mean() > 2 * left_out[marks == 0].mean()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Refunds, REFUNDED; 2 cards?", {"refun", "card", "?"}),
        ("返金をplease", {"返", "金", "を", "返金", "金を", "pleas"}),
        ("पैसे वापस 👍", {"पैसे", "वापस", "👍"}),
        ("", set()),
    ],
)
def test_words_are_found_in_any_script(text, expected):
    assert words.stems(text) == expected


def test_answers_for_one_item_are_averaged_by_weight_and_imply_their_ancestors():
    labels = Labels(np.array([7, 3, 7]), [[0], [], [1]], np.array([0.75, 0.25, 0.25]))
    targets = gather_targets(labels, Hierarchy(4, {0: 2, 2: 3}), torch.device("cpu"))
    assert targets.rows.tolist() == [3, 7]
    assert targets.marks.tolist() == [[0, 0, 0, 0], [0.75, 0.25, 0.75, 0.75]]
    assert targets.weights.tolist() == [0.5, 1.5]
    assert targets.of_label.tolist() == [1, 0, 1]


def test_a_cascade_multiplies_down_and_a_flat_hierarchy_raises_parents():
    learned, parents = torch.tensor([[0.75, 0.5, 0.25]]), {0: 1, 1: 2}
    assert Hierarchy(3, parents, cascade=True).chances(learned).tolist() == [[3 / 32, 1 / 8, 1 / 4]]
    assert Hierarchy(3, parents).chances(learned).tolist() == [[0.75] * 3]


def test_other_strategies_see_doubt_at_the_threshold_and_not_at_one_half():
    view = rival_answers(torch.tensor([[0.2, 0.0], [0.5, 0.0]]), torch.tensor([0.2, 0.5]))
    assert view.numpy() == pytest.approx(np.array([[0.5, 0, 0.5], [0.2, 0, 0.8]]), abs=1e-4)
