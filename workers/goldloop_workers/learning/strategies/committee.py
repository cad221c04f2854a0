"""Plausible alternatives to the fitted model, for strategies that measure disagreement."""

from collections.abc import Iterator

import numpy as np
import torch

from goldloop_workers.learning.strategies.candidates import Candidates

MEMBERS = 16
LOGIT_SPREAD = 2.0  # The standard deviation of a logit for an item unlike any that is labelled.
LABEL_NOISE = 0.1  # One label cuts the variance at its own item to about this share.


def committee(candidates: Candidates, probabilities: torch.Tensor) -> Iterator[torch.Tensor]:
    """Each member's probabilities [C, K].

    A member adds to the head's log-probabilities a linear function drawn from the zero-mean
    posterior of Bayesian linear regression on the labelled and pending features. Members agree
    near those items and differ away from them. That takes no refit, and suits any head.
    """
    known = torch.cat([candidates.labelled, candidates.pending])
    width = known.shape[1]
    precision = (known.T @ known).cpu().double() / LABEL_NOISE + torch.eye(width)
    root = torch.linalg.cholesky(precision, upper=True)
    logits = probabilities.clamp(min=1e-9).log()
    for _ in range(MEMBERS):
        noise = candidates.rng.standard_normal((width, candidates.class_count), dtype=np.float64)
        weights = torch.linalg.solve_triangular(root, torch.from_numpy(noise), upper=True)
        shift = candidates.features @ weights.float().to(candidates.features)
        yield (logits + LOGIT_SPREAD * shift).softmax(1)
