import json

import numpy as np
import pytest

from goldloop_workers.learning.features.familiarity import find_familiarity
from goldloop_workers.learning.features.readers import OWN
from goldloop_workers.learning.items import Items, Ragged
from tests.support import texts


def sentences(count, seed):
    return Items([each["text"] for each in texts.rows(count, seed)])


def points(count, seed, shift=0):
    vectors = np.random.default_rng(seed).normal(shift, size=(count, 8))
    return Items([""] * count, {OWN: vectors})


def records(count, seed, shift=0):
    numbers = points(count, seed, shift).embeddings[OWN].tolist()
    rows = [json.dumps(dict(zip("abcdefgh", each, strict=True))) for each in numbers]
    return Items(rows, {}, "table")


def tokens(count, seed, shift=0):
    vectors = np.random.default_rng(seed).normal(size=(3 * count, 8)) + 9 * np.eye(8)[shift]
    return Items([""] * count, {"encoder": Ragged(vectors, np.full(count, 3))})


@pytest.mark.parametrize(
    ("make", "strange"),
    [
        (sentences, Items(["Zahlung abgelehnt", "明日の予定"])),
        (points, points(20, 2, 3)),
        (records, records(20, 2, 3)),
        (tokens, tokens(20, 2, 3)),
    ],
)
def test_ordinary_items_spread_evenly_and_strange_ones_lie_beyond(make, strange):
    familiarity = find_familiarity(make(1500, 0))
    ordinary = familiarity.unfamiliarity(make(1500, 1))
    assert (ordinary > 0.95).mean() == pytest.approx(0.05, abs=0.025)
    assert np.median(ordinary) == pytest.approx(0.5, abs=0.06)
    assert familiarity.unfamiliarity(strange).min() > 0.95


def test_the_score_keeps_rising_past_the_farthest_of_the_pool():
    familiarity = find_familiarity(points(100, 0))
    far, farther = (familiarity.unfamiliarity(points(1, 1, shift))[0] for shift in (5, 50))
    assert far < farther < 1


def test_one_number_far_out_of_range_makes_a_record_unfamiliar():
    usual = dict.fromkeys("abcdefgh", 0)
    given = Items([json.dumps(usual), json.dumps(usual | {"a": 1e9})], {}, "table")
    near, far = find_familiarity(records(500, 0)).unfamiliarity(given)
    assert near < 0.95 < far


@pytest.mark.parametrize("count", [1, 2, 50])
def test_a_pool_of_copies_knows_its_own_item(count):
    found = find_familiarity(Items(["rain"] * count)).unfamiliarity(Items(["rain", "soup"]))
    assert found[0] == 0 < found[1]
