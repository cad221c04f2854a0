"""Each strategy against its plain formula, and modAL's functions against ours."""

import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from goldloop.errors import Refusal
from goldloop_workers.learning import strategies
from goldloop_workers.learning.plugins import find_strategy
from goldloop_workers.learning.strategies.candidates import Candidates
from goldloop_workers.learning.strategies.selection import checked, without_near_copies


def make_candidates(count=50, size=8, **changes):
    rng = np.random.default_rng(1)

    def draw(*shape):
        return torch.from_numpy(rng.normal(size=shape)).float()

    candidates = Candidates(
        size=size,
        rng=np.random.default_rng(2),
        probabilities=draw(count, 4).softmax(1),
        features=normalize(draw(count, 6)),
        labelled=normalize(draw(5, 6)),
        labelled_classes=torch.arange(5) % 4,
        pending=normalize(draw(2, 6)),
        class_count=4,
        texts=["".join(rng.choice(list("abcdefghijklmnop"), 20)) for _ in range(count)],
    )
    return replace(candidates, **changes)


@pytest.mark.parametrize(("name", "best"), [("least-confidence", 0), ("margin", 1), ("entropy", 2)])
def test_each_measure_of_doubt_prefers_its_own_item(name, best):
    probabilities = torch.tensor([[0.36, 0.33, 0.31, 0], [0.5, 0.5, 0, 0], [0.4, 0.2, 0.2, 0.2]])
    assert find_strategy(name)(make_candidates(3, 1, probabilities=probabilities)) == [best]


def test_badge_equals_k_means_plus_plus_on_the_full_gradients():
    candidates = make_candidates()
    p, z = candidates.probabilities.double().numpy(), candidates.features.double().numpy()
    gradients = np.einsum("nk,nd->nkd", p - np.eye(4)[p.argmax(1)], z).reshape(len(p), -1)
    rng = np.random.default_rng(2)
    expected = [np.linalg.norm(gradients, axis=1).argmax()]
    while len(expected) < candidates.size:
        nearest = ((gradients[:, None] - gradients[expected]) ** 2).sum(2).min(1)
        expected.append(rng.choice(len(p), p=nearest / nearest.sum()))
    assert strategies.badge(candidates).tolist() == expected


def test_core_set_equals_greedy_k_centres(monkeypatch):
    monkeypatch.setattr(strategies, "COMPARED_AT_ONCE", 3)
    candidates = make_candidates()
    centres, expected = torch.cat([candidates.labelled, candidates.pending]), []
    for _ in range(candidates.size):
        expected.append(int(torch.cdist(candidates.features, centres).amin(1).argmax()))
        centres = torch.cat([centres, candidates.features[expected[-1:]]])
    assert strategies.core_set(candidates).tolist() == expected


def test_bald_prefers_an_unexplored_item_to_one_that_labels_have_shown_to_be_ambiguous():
    axes = torch.eye(6)
    candidates = make_candidates(
        2,
        1,
        probabilities=torch.tensor([[0.25] * 4, [0.55, 0.15, 0.15, 0.15]]),
        features=axes[:2],
        labelled=axes[[0] * 5],
        pending=axes[:0],
    )
    assert strategies.entropy(candidates) == [0]
    assert strategies.bald(candidates) == [1]


def test_a_batch_without_copies_is_left_as_the_strategy_chose_it():
    candidates = make_candidates()
    assert (find_strategy("margin")(candidates) == strategies.margin(candidates)).all()


def test_surplus_copies_give_way_to_the_next_best_items():
    texts = list(make_candidates().texts)
    texts[:10] = [f"Where is parcel {10**i}?" for i in range(10)]
    texts[12:20] = ["パスワードを忘れました"] * 8
    picks = without_near_copies(lambda c: np.arange(c.size), make_candidates(texts=texts))
    assert picks.tolist() == [0, 1, 10, 11, 12, 13, 20, 21]


@pytest.mark.parametrize("picks", [[0], [1, 1], [0, 50], [-1, 0], [0.0, 1.0], [[0, 1]], None])
def test_picks_that_break_the_contract_are_refused(picks):
    with pytest.raises(Refusal, match="'mine' must return 2 distinct integers from 0 to 49"):
        checked("mine", lambda _: picks, make_candidates(size=2))


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [("uncertainty", "least-confidence"), ("margin", "margin"), ("entropy", "entropy")],
)
def test_modal_agrees_with_our_strategy_of_the_same_formula(theirs, ours):
    pytest.importorskip("modAL")
    picks = find_strategy(f"modal:{theirs}_sampling")(make_candidates())
    assert picks.tolist() == find_strategy(ours)(make_candidates()).tolist()


@pytest.mark.parametrize("name", ["vote_entropy", "consensus_entropy", "max_disagreement"])
def test_modal_committees_find_the_one_item_in_doubt(name):
    pytest.importorskip("modAL")
    probabilities = torch.eye(4)[torch.arange(50) % 4]
    probabilities[17] = 0.25
    candidates = make_candidates(probabilities=probabilities)
    assert find_strategy(f"modal:{name}_sampling")(candidates)[0] == 17


def test_a_modal_strategy_names_the_extra_when_it_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "modAL", None)
    monkeypatch.delitem(sys.modules, "goldloop_workers.learning.strategies.adapters", raising=False)
    with pytest.raises(Refusal, match="modal-strategies extra"):
        find_strategy("modal:margin_sampling")
