import re

import numpy as np
import pytest
from safetensors.numpy import load, save
from scipy.stats import hypergeom

from goldloop.errors import Refusal
from goldloop_workers.learning.certification import (
    RISK,
    Plan,
    certify,
    plan,
    prospects,
    risk,
    sureness,
)
from goldloop_workers.learning.model import Guesses


def sure(count):
    return np.linspace(1, 0.9, count)


def planned(confidence, size=300, rate=0.05, attempt=1, seed=0):
    return plan(confidence, rate, size, attempt, np.random.default_rng(seed))


@pytest.mark.parametrize(("count", "size"), [(6000, 300), (700, 300), (1000, 97)])
def test_the_chance_of_passing_with_one_error_too_many_is_within_the_risk(count, size):
    """Worked out exactly, for errors that are spread evenly or lie in one stretch."""
    made = planned(sure(count), size)
    rows, drawn = np.diff(made.ends, prepend=0), np.diff(made.audited, prepend=0)
    for last, allowed in enumerate(made.allowed):
        errors = int(0.05 * (made.ends[last] - made.audited[last])) + 1
        even = np.diff(errors * made.ends[: last + 1] // made.ends[last], prepend=0)
        for spread in (even, [errors] + [0] * last):
            found = np.ones(1)
            for total, n, wrong in zip(rows, drawn, spread, strict=False):
                found = np.convolve(found, hypergeom.pmf(range(n + 1), total, wrong, n))
            assert found[: allowed + 1].sum() <= risk(1)


def test_a_model_that_is_slightly_too_bad_is_seldom_certified():
    wrong = np.arange(4000) % 19 == 0
    made = [planned(sure(4000), seed=seed) for seed in range(200)]
    passed = sum(len(certify(each, wrong[each.audit]).rows) > 0 for each in made)
    assert passed <= 200 * RISK


def test_the_sure_part_of_a_good_model_is_certified_despite_an_early_error():
    confidence = np.random.default_rng(0).permutation(sure(6000))
    wrong, made = confidence < 0.92, planned(confidence)
    wrong[made.audit[confidence[made.audit].argmax()]] = True
    found = certify(made, wrong[made.audit])
    assert 0.65 < len(found.rows) / 6000 < 0.85
    assert wrong[found.rows].mean() <= found.bound <= 0.05
    assert confidence[found.rows].min() >= found.threshold
    assert not set(found.rows) & set(made.audit)


def test_no_threshold_counts_after_one_has_failed():
    made = planned(sure(6000))
    first = made.audit[made.audit < made.ends[0]][: made.allowed[0] + 1]
    assert len(first) <= made.allowed[-1]
    found = certify(made, np.isin(made.audit, first))
    assert (len(found.rows), found.threshold) == (0, None)
    assert found.bound > 0.05


def test_ties_are_split_at_random_and_not_by_row():
    made = planned(np.full(6000, 0.99))
    assert made.ranked[: made.ends[0]].mean() == pytest.approx(3000, rel=0.05)
    assert len(certify(made, np.zeros(300)).rows) == 5700


def test_a_close_runner_up_counts_for_more_than_scattered_doubt():
    chances = np.array([[0.6, 0.4, 0, 0], [0.55, 0.15, 0.15, 0.15]], np.float32)
    guesses = Guesses([0, 0], chances.max(1), chances)
    assert sureness("single", guesses).argmax() == 1
    assert sureness("multilabel", guesses).argmax() == 0


def test_attempts_share_the_risk():
    assert sum(map(risk, range(1, 5000))) == pytest.approx(RISK, rel=1e-3)
    assert sum(map(risk, range(1, 5000))) < RISK
    assert planned(sure(6000), attempt=2).allowed[-1] < planned(sure(6000)).allowed[-1]


@pytest.mark.parametrize(
    ("count", "rate", "attempt"), [(9000, 0.05, 1), (900, 0.05, 2), (60, 0.3, 1)]
)
def test_an_audit_that_is_too_small_is_refused_with_the_least_that_works(count, rate, attempt):
    with pytest.raises(Refusal, match="at least") as refused:
        planned(sure(count), 3, rate, attempt)
    least = int(re.findall(r"\d+", str(refused.value))[-1])
    assert len(certify(planned(sure(count), least, rate, attempt), np.zeros(least)).rows)
    with pytest.raises(Refusal, match=f"at least {least}"):
        planned(sure(count), least - 1, rate, attempt)


@pytest.mark.parametrize("count", [0, 1, 100])
def test_a_tiny_pool_is_refused(count):
    with pytest.raises(Refusal, match="too few"):
        planned(sure(count))


def test_a_near_miss_names_a_larger_audit_and_a_clear_one_does_not():
    made = planned(sure(100_000))
    ranked = np.argsort(np.argsort(made.audit))
    near, clear = (certify(made, ranked % every == every // 2) for every in (32, 8))
    assert len(near.rows) == len(clear.rows) == 0
    assert clear.larger_audits == []
    size, items = near.larger_audits[0]
    assert size > 300 and items > 30_000


def test_a_stored_plan_decides_alike_and_needs_the_whole_audit():
    made = planned(sure(6000))
    again, wrong = Plan.of_arrays(load(save(made.to_arrays()))), made.audit > 5000
    assert certify(again, wrong).rows.tolist() == certify(made, wrong).rows.tolist() != []
    with pytest.raises(Refusal, match="299 are reviewed"):
        certify(made, wrong[1:])


def test_a_forecast_is_what_audits_of_a_calibrated_model_give():
    rng = np.random.default_rng(0)
    right = 1 - rng.beta(0.4, 3, 3000)
    found = prospects(right, right, 400, 1, rng)
    assert [each.error_rate for each in found][-3:] == [0.1, 0.15, 0.2]
    for each in found[-4::2]:
        assert each.audit_size <= 400
        made = [planned(right, each.audit_size, each.error_rate, seed=seed) for seed in range(100)]
        counts = [len(certify(it, rng.random(len(it.audit)) > right[it.audit]).rows) for it in made]
        assert np.mean(counts) == pytest.approx(each.chance * each.labelled, rel=0.2)


@pytest.mark.parametrize(("right", "largest"), [(0.5, 400), (1.0, 0)])
def test_nothing_is_forecast_for_a_poor_model_or_with_no_money(right, largest):
    chances = np.full(1000, right)
    assert not prospects(chances, chances, largest, 1, np.random.default_rng(0))
