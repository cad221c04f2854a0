"""Each fast path of the default learner equals its plain formula."""

from collections import Counter

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize, one_hot

from goldloop_workers.learning import calibration, ridge
from goldloop_workers.learning.features.graph import NEIGHBOURS, nearest
from goldloop_workers.learning.features.lexical import count_grams
from goldloop_workers.learning.features.pool import prepare_pool
from goldloop_workers.learning.features.readers import INNER
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.strategies import herding


def normal(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


FEATURES = normalize(normal(40, 8))
TARGETS = normal(40, 3, seed=1)
NOISE = torch.linspace(0.1, 1, 40)


def low_rank(features, targets, noise):
    return ridge.solve_low_rank(features, targets, noise, FEATURES[:10])


@pytest.mark.parametrize("solve", [ridge.solve_exact, low_rank])
def test_leave_one_out_equals_refitting(solve):
    left_out = solve(FEATURES, TARGETS, NOISE).left_out
    for row in range(40):
        rest = torch.arange(40) != row
        refitted = solve(FEATURES[rest], TARGETS[rest], NOISE[rest]).scores(FEATURES[[row]])
        assert torch.allclose(left_out[row], refitted[0], atol=1e-3)


def test_low_rank_with_every_centre_equals_exact():
    queries = normalize(normal(9, 8, seed=2))
    exact = ridge.solve_exact(FEATURES, TARGETS, NOISE).scores(queries)
    full = ridge.solve_low_rank(FEATURES, TARGETS, NOISE, FEATURES).scores(queries)
    assert torch.allclose(full, exact, atol=0.02)


def test_herding_equals_recomputing_every_gain():
    features, known = normalize(normal(120, 6)), normalize(normal(5, 6, seed=1))
    doubt = normal(120, seed=2).sigmoid()
    narrowness = (20 / herding.ITEMS_AT_UNIT_WIDTH) ** 0.5
    kernel = (narrowness * (features @ torch.cat([features, known]).T - 1)).exp()
    covering = list(range(120, 125))
    for _ in range(15):
        cover = kernel[:, covering].amax(1, keepdim=True)
        covering.append(int((doubt @ (kernel[:, :120] - cover).clamp(min=0)).argmax()))
    assert herding.herd(features, doubt, known, 15) == covering[5:]


def test_neighbours_equal_a_full_sort():
    queries, points = normal(600, 8), normal(1003, 8, seed=1)
    assert torch.equal(nearest(queries, points), (queries @ points.T).topk(NEIGHBOURS).indices)


def test_hashed_grams_equal_counted_ones():
    texts = ["banana bandana", "", "a", "東京と京都", "an 😀 ana"]
    counters = [
        Counter(f" {text} "[i : i + n] for n in (2, 3, 4) for i in range(len(text) + 3 - n))
        for text in texts
    ]
    plain = [
        [sum((1 + np.log(a[gram])) * (1 + np.log(b[gram])) for gram in a & b) for b in counters]
        for a in counters
    ]
    counts = count_grams(texts)
    assert np.allclose((counts @ counts.T).toarray(), plain)


def test_calibration_recovers_the_true_sharpness_and_offset():
    scores, generator = 0.3 * normal(4000, 5), torch.Generator().manual_seed(0)

    def calibrated(offsets):
        truth = torch.multinomial((4 * scores + offsets).softmax(1), 1, generator=generator)
        return calibration.calibrate(scores, one_hot(truth[:, 0]).float())

    assert calibrated(torch.zeros(5)).sharpness == pytest.approx(4, rel=0.1)
    offsets = calibrated(torch.tensor([1.0, 0, 0, 0, 0])).offsets
    assert offsets[0] - offsets[1:].mean() == pytest.approx(1, abs=0.2)


def test_describing_an_item_later_equals_its_prepared_views():
    texts = [f"item {i * 7919} of kind {i % 7}" for i in range(300)]
    items = Items(texts, {"encoder": normal(300, 16).half().numpy()})
    pool = prepare_pool(items)
    prepared, later = pool.views(np.arange(300)), pool.outside_views(items)
    assert "encoder" + INNER in prepared
    assert prepared.keys() == later.keys()
    for name, view in prepared.items():
        assert torch.allclose(view, later[name], atol=1e-3)
