"""The default strategy: cover the items that the model is unsure of."""

import numpy as np
import torch
from numpy.typing import NDArray

from goldloop_workers.learning.candidates import Candidates

SHORTLIST = 2000


def uncertainty_herding(candidates: Candidates) -> NDArray[np.int64]:
    """Greedily maximise the uncertainty-weighted similarity of items to their nearest pick."""
    doubt = candidates.features.new_ones(len(candidates))
    if candidates.probabilities is not None and candidates.class_count > 1:
        top = candidates.probabilities.topk(2).values
        doubt = 1.0001 - (top[:, 0] - top[:, 1])
    rows = doubt.argsort(descending=True, stable=True)[: max(SHORTLIST, candidates.size)]
    features, doubt = candidates.features[rows], doubt[rows]
    kernel = torch.exp(2 * (features @ features.T - 1))
    known = torch.cat([candidates.labelled, candidates.pending])
    cover = torch.zeros_like(doubt)
    if len(known):
        cover = torch.exp(2 * ((features @ known.T).amax(1) - 1))
    gains = (kernel - cover).clamp_(min=0) @ doubt
    picks = []
    for _ in range(candidates.size):
        pick = int(gains.argmax())
        picks.append(pick)
        raised = (kernel[pick] > cover).nonzero()[:, 0]
        before, after = cover[raised, None], kernel[pick, raised, None]
        gains -= doubt[raised] @ (kernel[raised].clamp(before, after) - before)
        gains[pick] = -torch.inf
        cover[raised] = after[:, 0]
    return rows[picks].cpu().numpy()
