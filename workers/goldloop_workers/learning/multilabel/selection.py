"""Choosing a batch when each class has a boundary of its own."""

from dataclasses import replace
from functools import partial

import torch
from torch.nn.functional import pad

from goldloop.plugins import DEFAULT
from goldloop_workers.learning.candidates import Candidates
from goldloop_workers.learning.herding import herd
from goldloop_workers.learning.plugins import find_strategy
from goldloop_workers.learning.selection import without_near_copies
from goldloop_workers.learning.strategies import Picks


def select(name: str, candidates: Candidates, thresholds: torch.Tensor) -> Picks:
    """`candidates.probabilities` are each class's own chances."""
    if name == DEFAULT:
        return without_near_copies(partial(_cover, thresholds), candidates)
    chances = candidates.probabilities
    view = None if chances is None else rival_answers(chances, thresholds)
    count = candidates.class_count + 1
    return find_strategy(name)(replace(candidates, probabilities=view, class_count=count))


def rival_answers(chances: torch.Tensor, thresholds: torch.Tensor) -> torch.Tensor:
    """A distribution [C, K + 1] for strategies that expect one class an item.

    Column k is the predicted answer with class k switched, and the last is that answer as it is. A
    class at its threshold is as likely switched as not.
    """
    distances = (chances.logit(1e-6) - thresholds.logit(1e-6)).abs()
    return pad(-distances, (0, 1)).softmax(1)


def _cover(thresholds: torch.Tensor, candidates: Candidates) -> Picks:
    doubt = candidates.features.new_ones(len(candidates))
    if candidates.probabilities is not None:
        doubt = 1 - rival_answers(candidates.probabilities, thresholds)[:, -1]
    rows = doubt.argsort(descending=True, stable=True)[: max(1000, candidates.size)]
    known = torch.cat([candidates.labelled, candidates.pending])
    return rows[herd(candidates.features[rows], doubt[rows], known, candidates.size)].cpu().numpy()
