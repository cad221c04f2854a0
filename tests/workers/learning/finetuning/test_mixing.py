import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import Ridge

from goldloop_workers.learning.finetuning import mixing
from goldloop_workers.learning.finetuning.mixing import Fold, fit_powers, in_fold, opinions
from goldloop_workers.learning.model import Labels
from tests.support import texts


def fold_of(count):
    return Fold(np.eye(4, dtype=bool)[np.arange(count) % 4], np.ones(count), np.arange(count))


def contest(current, challenger, fold):
    def accuracy(chances):
        return fold.accepted[np.arange(len(chances)), chances.argmax(1)].mean()

    return mixing.contest(current, challenger, fold, accuracy)


def logits(fold, skill, rng):
    """Those of a calibrated model, whose errors are its own."""
    return skill * (skill * fold.accepted + rng.normal(size=fold.accepted.shape))


def test_the_fold_depends_on_nothing_but_the_text():
    many = [row["text"] for row in texts.rows(2000)]
    held = in_fold(many)
    assert held.mean() == pytest.approx(mixing.FOLD_SHARE, abs=0.03)
    assert (in_fold([f" {text.upper()}" for text in many[::-1]]) == held[::-1]).all()


@pytest.mark.parametrize("lopsided", [False, True])
def test_the_head_is_weighted_ridge_regression(lopsided):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(30, 8))
    labels = Labels(np.arange(20), np.arange(20) % 3, rng.uniform(0.1, 1, 20))
    x = vectors - vectors[:20].mean(0)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    plain = Ridge(mixing.RIDGE, fit_intercept=lopsided)
    plain.fit(x[:20], np.eye(3)[labels.values], labels.weights)
    found = mixing.fit_head(vectors, labels, 3, lopsided=lopsided)(vectors)
    assert found == pytest.approx(mixing.SHARPNESS * plain.predict(x), abs=1e-4)


def test_the_encoder_that_generalises_scores_above_one_that_can_memorise():
    rng, classes = np.random.default_rng(0), np.arange(60) % 2
    wide, apt = rng.normal(size=(60, 300)), rng.normal(classes, 1, (3, 60)).T
    labels = Labels(np.arange(60), classes, np.ones(60))
    assert mixing.left_out_accuracy(wide, labels) < mixing.left_out_accuracy(apt, labels)


def test_the_fold_undoes_overconfidence():
    rng, fold = np.random.default_rng(0), fold_of(4000)
    both = opinions(softmax(logits(fold, 1, rng), axis=1), 5 * logits(fold, 1, rng))
    assert fit_powers(both, fold) == pytest.approx((1, 0.2), rel=0.12)


def test_a_better_model_wins_and_the_same_one_does_not():
    rng, fold = np.random.default_rng(0), fold_of(200)
    frozen = softmax(logits(fold, 1, rng), axis=1)
    better = opinions(frozen, logits(fold, 1.5, rng))
    assert contest(opinions(frozen), better, fold).wins
    assert not contest(better, better, fold).wins


def test_luck_on_a_small_fold_seldom_wins():
    rng, fold = np.random.default_rng(0), fold_of(30)
    verdicts = []
    for _ in range(60):
        frozen = softmax(logits(fold, 1, rng), axis=1)
        twins = [opinions(frozen, logits(fold, 1, rng)) for _ in range(2)]
        verdicts.append(contest(*twins, fold))
    assert sum(each.challenger > each.current for each in verdicts) > 15
    assert sum(each.wins for each in verdicts) <= 6


def test_the_decisions_of_one_item_are_one_piece_of_evidence():
    rng, fold = np.random.default_rng(0), fold_of(200)
    frozen = softmax(logits(fold, 1, rng), axis=1)
    both = opinions(frozen), opinions(frozen, logits(fold, 1, rng))
    copies = np.repeat(np.arange(200), 9)
    long = Fold(fold.accepted[copies], fold.weights[copies] / 9, copies)
    verdict = contest(*(each[copies] for each in both), long)
    assert verdict.n == 200
    assert verdict.lead == pytest.approx(contest(*both, fold).lead, rel=1e-3)
