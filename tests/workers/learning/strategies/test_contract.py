"""What every installed strategy must do, through the round that the service runs."""

from functools import cache

import numpy as np
import pytest

from goldloop.plugins import STRATEGIES, installed
from goldloop_workers.learning.features.pool import prepare_pool
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.model import Classes, Labels, Request
from goldloop_workers.learning.round import run_round

CLASSES = Classes(["first", "second", "third"])
CENTRES = np.eye(3, 12)
HARD = "I was charged twice for one order and the refund has not come"
COPIES = 200


@pytest.fixture(params=installed(STRATEGIES))
def strategy(request):
    if request.param.startswith("modal:"):
        pytest.importorskip("modAL")
    return request.param


@cache
def pool_of(count, copies=0, exact=False):
    """Row i < count is of class i % 3. The copies follow, midway between the classes."""
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("abcdefghijklmnopqrst    "), 30)) for _ in range(count)]
    texts += [
        HARD if exact else f"{['', 'Hi, ', 'Hello! '][i % 3]}{HARD}{'.!?'[i % 2]} #{i * 37}"
        for i in range(copies)
    ]
    vectors = np.concatenate(
        [
            CENTRES[np.arange(count) % 3] + rng.normal(0, 0.1, (count, 12)),
            CENTRES.mean(0) + rng.normal(0, 0 if exact else 0.01, (copies, 12)),
        ]
    )
    return prepare_pool(Items(texts, {"own": vectors.astype(np.float32)}))


def pick(pool, strategy, size, labelled=(), classes=CLASSES, **request):
    rows = np.array(labelled, dtype=np.int64)
    labels = Labels(rows, rows % 3, np.ones(len(rows)))
    picks = run_round(pool, classes, labels, Request(size, strategy, **request)).picks
    assert picks.dtype == np.int64
    assert len(set(picks.tolist())) == len(picks)
    assert set(picks.tolist()) <= set(range(len(pool))) - set(labelled)
    return picks.tolist()


@pytest.mark.parametrize(
    ("items", "labelled", "size", "expected"),
    [
        pytest.param(60, range(9), 10, 10, id="ordinary"),
        pytest.param(60, range(9), 1, 1, id="one pick"),
        pytest.param(60, [], 10, 10, id="no labels yet"),
        pytest.param(60, [0, 3, 6], 10, 10, id="one class so far"),
        pytest.param(60, [0, 3, 6, 1], 10, 10, id="a class with one example"),
        pytest.param(5, [], 3, 3, id="a pool of 5"),
        pytest.param(5, [], 40, 5, id="more than the pool"),
        pytest.param(5, range(4), 40, 1, id="one item left"),
        pytest.param(5, range(5), 3, 0, id="a pool used up"),
    ],
)
def test_picks_are_distinct_unlabelled_and_as_many_as_asked(
    strategy, items, labelled, size, expected
):
    assert len(pick(pool_of(items), strategy, size, labelled)) == expected


def test_a_project_with_one_class_gets_a_batch(strategy):
    assert len(pick(pool_of(60), strategy, 5, [0], Classes(["only"]))) == 5


@pytest.mark.parametrize("labelled", [[], range(9)], ids=["cold", "warm"])
def test_the_same_seed_gives_the_same_batch(strategy, labelled):
    first, second = (pick(pool_of(60), strategy, 10, labelled, seed=7) for _ in range(2))
    assert first == second


def test_pending_and_barred_items_are_never_picked(strategy):
    pending, barred = np.arange(10, 30), np.arange(30, 50)
    picks = pick(pool_of(60), strategy, 40, range(10), pending=pending, barred=barred)
    assert sorted(picks) == list(range(50, 60))


@pytest.mark.parametrize("exact", [False, True], ids=["near", "exact"])
@pytest.mark.parametrize("labelled", [[], range(9)], ids=["cold", "warm"])
def test_at_most_two_of_200_copies_of_a_hard_item_are_in_a_batch(strategy, labelled, exact):
    picks = pick(pool_of(60, COPIES, exact), strategy, 20, labelled)
    copies = sum(row >= 60 for row in picks)
    assert len(picks) == 20
    assert copies > 2 if strategy == "random" else copies <= 2


def test_copies_fill_the_batch_when_nothing_else_is_left(strategy):
    assert len(pick(pool_of(6, 30, True), strategy, 20, range(3))) == 20
