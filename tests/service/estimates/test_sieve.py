import numpy as np
import pytest

from goldloop.estimates.sieve import Sieve
from goldloop.models.predicted import Prediction


def said(confidence, unfamiliarity=0.5):
    return Prediction(
        confidence=confidence,
        probabilities={},
        unfamiliar=unfamiliarity > 0.95,
        unfamiliarity=unfamiliarity,
    )


@pytest.mark.parametrize("at_once", [1, 500])
def test_it_keeps_the_most_doubtful_at_the_rate_however_sure_the_model_is(at_once):
    rng, sieve, count = np.random.default_rng(0), Sieve(np.empty((0, 2), np.float32), 0), 0
    for phase, lowest in enumerate((0.2, 0.99), 1):
        draws, kept = rng.random(4000), []
        for start in range(0, 4000, at_once):
            batch = [said(lowest + (1 - lowest) * it) for it in draws[start : start + at_once]]
            kept += [start + each for each in sieve.sift(batch, at_once, 0.05, 1000)]
        count += len(kept)
        assert 150 * phase < count <= 200 * phase
        assert np.median(draws[kept]) < 0.05


def test_an_unfamiliar_item_is_kept_though_the_model_is_sure():
    batch = [said(it) for it in np.linspace(0.3, 0.9, 99)] + [said(1, 0.99)]
    kept = Sieve(np.empty((0, 2), np.float32), 0).sift(batch, 100, 0.03, 10)
    assert sorted(kept) == [0, 1, 99]
