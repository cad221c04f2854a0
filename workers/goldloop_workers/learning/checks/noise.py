"""The chance that a label is wrong, from a model's guesses and the mistakes that labellers make.

A label is taken to come from the true class through a matrix of confusions. The matrix, and the
power that turns the model's probabilities into those of the true class, are fitted together by
expectation-maximisation. So a slip that is common is believed sooner than one that is not.
"""

import numpy as np
import torch
from numpy.typing import NDArray

FITTED_CELLS = 3_000_000  # Items × classes.
STEPS = 20
# Before any evidence: this share of labels is wrong, a belief worth so many labels a class.
USUAL_NOISE = 0.05
PRIOR_LABELS = 20.0
POWERS = 0.5, 4.0
AT_ONCE = 16_384


def error_chances(
    chances: torch.Tensor, given: torch.Tensor
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """For out-of-fold probabilities [N, K] and labels [N]; also the likeliest other classes."""
    order = torch.randperm(len(given), generator=torch.Generator().manual_seed(0))
    some = order[: FITTED_CELLS // chances.shape[1]]
    power, confusions = _fit(_logits(chances[some]), given[some])
    wrong, better = [], []
    for part, labels in zip(
        torch.split(chances, AT_ONCE), torch.split(given, AT_ONCE), strict=True
    ):
        truth = _truth(power * _logits(part).double(), confusions, labels)
        truth.scatter_(1, labels[:, None], 0)
        wrong.append(truth.sum(1).clamp(max=1))
        better.append(truth.argmax(1))
    return torch.cat(wrong).numpy(), torch.cat(better).numpy()


def _logits(chances: torch.Tensor) -> torch.Tensor:
    return chances.clamp(min=1e-9).log()


def _truth(logits: torch.Tensor, confusions: torch.Tensor, given: torch.Tensor) -> torch.Tensor:
    return (logits + confusions.log()[given]).softmax(1)


def _fit(logits: torch.Tensor, given: torch.Tensor) -> tuple[float, torch.Tensor]:
    """The power, and the chance [K, K] of each label (row) for each true class (column)."""
    count = logits.shape[1]
    usual = torch.full((count, count), USUAL_NOISE / max(count - 1, 1))
    usual.fill_diagonal_(1 - USUAL_NOISE)
    power, confusions = 1.0, usual
    for _ in range(STEPS):
        truth = _truth(power * logits, confusions, given)
        tallies = (PRIOR_LABELS * usual).index_add_(0, given, truth)
        confusions = tallies / tallies.sum(0)
        # One Newton step towards the power that best predicts these truths.
        weighted = (power * logits).softmax(1) * logits
        means = weighted.sum(1)
        slope = (truth * logits).sum() - means.sum()
        curve = (weighted * logits).sum() - means.square().sum()
        power = float((power + slope / curve.clamp(min=1e-6)).clamp(*POWERS))
    return power, confusions
