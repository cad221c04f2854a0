import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score

from goldloop import stats
from goldloop.estimates import forecast, looks, sampling
from goldloop.tasks import TASKS
from goldloop.tasks.marks import pack


def counts_of(right):
    right = np.asarray(right, np.int64)
    return np.stack([right, np.ones_like(right), np.ones_like(right)], -1)


def accuracy(right, weights=None, confidence=None):
    weights = np.ones(len(right)) if weights is None else weights
    return sampling.estimate(counts_of(right), weights, exact=True, confidence=confidence)


@pytest.mark.parametrize("right", [0, 31, 40])
def test_with_equal_weights_the_interval_is_wilsons(right):
    found = accuracy([1] * right + [0] * (40 - right), np.full(40, 7.0))
    assert vars(found) == pytest.approx(vars(stats.wilson(right, 40)))


def test_weights_make_up_for_a_part_of_the_pool_that_is_sampled_less():
    rng, weights = np.random.default_rng(0), np.r_[np.ones(150), np.full(50, 9.0)]
    chances = np.r_[np.full(150, 0.95), np.full(50, 0.6)]
    truth = np.average(chances, weights=weights)
    found = [accuracy(rng.random(200) < chances, weights) for _ in range(400)]
    assert np.mean([each.low <= truth <= each.high for each in found]) > 0.92


def test_confidence_narrows_the_interval_and_keeps_its_coverage_even_if_overconfident():
    rng = np.random.default_rng(0)
    pool = rng.beta(2, 0.5, 20_000)
    covered, ratios = [], []
    for _ in range(400):
        sample = rng.choice(pool, 300)
        right = rng.random(300) < sample
        known = sampling.Confidence(sample**0.3, float((pool**0.3).mean()), len(pool))
        plain, found = accuracy(right), accuracy(right, confidence=known)
        covered.append(found.low <= pool.mean() <= found.high)
        ratios.append((found.high - found.low) / (plain.high - plain.low))
    assert (np.mean(covered) > 0.92, np.mean(ratios) < 0.95) == (True, True)
    assert accuracy(right[:100], confidence=known) == accuracy(right[:100])


def test_77_items_give_about_7_points():
    assert sampling.precision(77, None) == pytest.approx(0.07, abs=0.005)


def test_looks_share_five_per_cent_and_their_bound_is_clopper_pearsons():
    assert sum(map(looks.risk, range(1, 500))) == pytest.approx(0.05)
    exact = binomtest(180, 200, alternative="greater").proportion_ci(1 - looks.risk(3))
    found = looks.lower_bound(counts_of([1] * 180 + [0] * 20), np.ones(200), 3)
    assert found == pytest.approx(exact.low)
    assert [looks.rung(*at) for at in ((500, 49), (40, 50), (59, 99), (60, 99), (60, 100))] == [
        0,
        1,
        1,
        2,
        3,
    ]


def curve(rng, errors, n=400):
    """Harder items stay wrong for longer, with some luck in each round."""
    hardness = rng.random(n)
    return counts_of([hardness * rng.lognormal(0, 0.3, n) > each for each in errors])


def test_the_forecast_follows_a_power_law_and_a_plateau():
    rng, labels = np.random.default_rng(0), np.arange(1, 6) * 50
    falling = forecast.forecast(
        labels, curve(rng, 0.6 * (labels / 50) ** -0.5, 4000), np.ones(4000)
    )
    ahead = falling.at(500)
    assert ahead.low < 1 - 0.6 * 10**-0.5 < ahead.high
    earliest, likeliest, _ = falling.labels_to_reach(0.78)
    assert 250 < earliest < likeliest < 600
    assert falling.labels_to_reach(0.999) == [None] * 3
    flat = forecast.forecast(labels, curve(rng, [0.2] * 5, 4000), np.ones(4000))
    assert flat.gain(500).score < 0.01 < falling.gain(500).low


def test_too_little_data_gives_no_forecast():
    rng = np.random.default_rng(0)
    assert forecast.points_for([0, 0, 40, 80, 80, 130, 120]) == [2, 4, 6]
    assert len(forecast.points_for(range(40, 4000, 40))) == 10
    assert forecast.forecast([40, 80], curve(rng, [0.3, 0.2]), np.ones(400)) is None
    assert forecast.forecast([40, 80, 120], curve(rng, [0.3] * 3, 20), np.ones(20)) is None
    assert forecast.forecast([40, 80, 120], curve(rng, [0] * 3), np.ones(400)).at(240).low > 0.98


def test_stability_is_cohens_kappa():
    rng = np.random.default_rng(0)
    first = rng.integers(100, 104, 300)
    second = np.where(rng.random(300) < 0.2, rng.integers(100, 105, 300), first)
    found = forecast.stability(
        *(pack(TASKS["single"], each) for each in (first, second)), exact=True
    )
    assert found == pytest.approx(cohen_kappa_score(first, second))


def test_items_with_no_marks_do_not_raise_the_bound_on_an_f1():
    counts = np.array([[1, 1, 1]] * 3 + [[0, 0, 0]] * 97)
    assert looks.lower_bound(counts, np.ones(100), 1) < 0.2
    assert looks.lower_bound(counts[3:], np.ones(97), 1) == 0
