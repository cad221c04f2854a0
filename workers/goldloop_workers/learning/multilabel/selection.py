"""Choosing a batch when each class has a boundary of its own."""

from dataclasses import replace
from functools import partial

import torch
from torch.nn.functional import pad

from goldloop.plugins import DEFAULT
from goldloop_workers.learning.plugins import find_strategy
from goldloop_workers.learning.strategies import Picks
from goldloop_workers.learning.strategies.candidates import Candidates
from goldloop_workers.learning.strategies.herding import (
    SEARCHES_PER_CLASS,
    SHORTLIST_PER_PICK,
    cover_shortlist,
)
from goldloop_workers.learning.strategies.selection import without_near_copies

SHORTLIST = 1000
COLD_SHORTLIST = 2500  # With no label every item is doubtful, and the whole pool is worth covering.
RARITY = 0.3  # Doubt about a class is divided by its count of labels to this power.
RARE_LABELS = 3  # A class with fewer is searched for.
SEARCH_SHARE = 0.1  # The most of a batch that goes on that.


def select(
    name: str, candidates: Candidates, thresholds: torch.Tensor, counts: torch.Tensor
) -> Picks:
    """`candidates.probabilities` are each class's own chances, and `counts` [K] its labels."""
    if name == DEFAULT:
        return without_near_copies(partial(_cover, thresholds, counts), candidates)
    chances = candidates.probabilities
    view = None if chances is None else rival_answers(chances, thresholds)
    count = candidates.class_count + 1
    return find_strategy(name)(replace(candidates, probabilities=view, class_count=count))


def rival_answers(chances: torch.Tensor, thresholds: torch.Tensor) -> torch.Tensor:
    """A distribution [C, K + 1] for strategies that expect one class an item.

    Column k is the predicted answer with class k switched, and the last is that answer as it is. A
    class at its threshold is as likely switched as not.
    """
    return pad(-_distances(chances, thresholds), (0, 1)).softmax(1)


def _distances(chances: torch.Tensor, thresholds: torch.Tensor) -> torch.Tensor:
    return (chances.logit(1e-6) - thresholds.logit(1e-6)).abs()


def _cover(thresholds: torch.Tensor, counts: torch.Tensor, candidates: Candidates) -> Picks:
    """The likeliest examples of rare classes, then a cover of the items near any threshold."""
    doubt, length = candidates.features.new_ones(len(candidates)), COLD_SHORTLIST
    first: list[int] = []
    if (chances := candidates.probabilities) is not None:
        doubt = (-_distances(chances, thresholds)).sigmoid() @ (counts + 1) ** -RARITY
        first = _likely_examples(chances, counts)[: round(SEARCH_SHARE * candidates.size)]
        length = SHORTLIST
    doubt[first] = -1
    length = min(max(length, SHORTLIST_PER_PICK * candidates.size), len(candidates) - len(first))
    rows = doubt.argsort(descending=True, stable=True)[:length]
    return cover_shortlist(candidates, rows, doubt, first)


def _likely_examples(chances: torch.Tensor, counts: torch.Tensor) -> list[int]:
    """A few items for each rare class. A class that the pool may lack altogether comes last."""
    rare = counts < RARE_LABELS
    best, places = chances[:, rare].topk(min(SEARCHES_PER_CLASS, len(chances)), dim=0)
    order = (best[0] / (1 + counts[rare])).argsort(descending=True, stable=True)
    return list(dict.fromkeys(places[:, order].flatten().tolist()))
