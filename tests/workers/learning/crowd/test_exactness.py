"""The fast paths equal the plain formulas."""

from itertools import combinations, permutations, product

import numpy as np
import pytest

from goldloop_workers.learning.crowd import Votes, agreement
from goldloop_workers.learning.crowd.overlaps import Overlaps
from tests.support.crowds import crowd


@pytest.mark.parametrize("seed", range(8))
def test_overlapping_spans_are_summed_over_every_possible_set(seed):
    rng = np.random.default_rng(seed)
    starts = np.sort(rng.integers(20, size=8))
    ends, odds = starts + rng.integers(1, 6, 8), rng.normal(0, 2, 8)
    sets = np.array(
        [
            kept
            for kept in product([False, True], repeat=8)
            if all(ends[a] <= starts[b] for a, b in combinations(np.flatnonzero(kept), 2))
        ]
    )
    weights = np.exp(sets @ odds)
    overlaps = Overlaps(starts, ends)
    assert overlaps.chances(odds) == pytest.approx(weights @ sets / weights.sum())
    assert overlaps.log_totals(odds).sum() == pytest.approx(np.log(weights.sum()))
    assert overlaps.likeliest(odds).tolist() == sets[weights.argmax()].tolist()


def by_item(task):
    votes = crowd(task, [0.8] * 4, 30, 3).votes
    kept = np.flatnonzero(np.random.default_rng(0).random(90) < 0.7)
    votes = Votes(votes.items[kept], votes.sources[kept], [votes.values[v] for v in kept])
    groups = [[votes.values[v] for v in np.flatnonzero(votes.items == i)] for i in range(30)]
    return votes, [group for group in groups if len(group) > 1]


@pytest.mark.parametrize(
    ("task", "distance"),
    [("single", lambda a, b: a != b), ("multilabel", lambda a, b: len(set(a) ^ set(b)))],
)
def test_alpha_is_krippendorffs(task, distance):
    votes, groups = by_item(task)
    values = [value for group in groups for value in group]
    seen = sum(distance(*pair) / (len(g) - 1) for g in groups for pair in permutations(g, 2))
    expected = sum(distance(*pair) for pair in permutations(values, 2)) / (len(values) - 1)
    found = agreement(task, votes)
    assert found.score == pytest.approx(1 - seen / expected)
    assert found.low < found.score < found.high
    assert found.n == len(groups)


def test_agreement_on_spans_is_pairwise_f1():
    votes, groups = by_item("spans")
    pairs = [pair for group in groups for pair in combinations(group, 2)]
    shared = sum(span in b for a, b in pairs for span in a)
    made = sum(len(a) + len(b) for a, b in pairs)
    assert agreement("spans", votes).score == pytest.approx(2 * shared / made)


@pytest.mark.parametrize("task", ["single", "multilabel", "spans"])
def test_there_is_no_agreement_without_a_second_answer(task):
    assert agreement(task, crowd(task, [0.8] * 2, 20, 1).votes) is None
    assert agreement(task, Votes(np.arange(0), np.arange(0), [])) is None
