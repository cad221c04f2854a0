"""From several kinds of evidence about each class to one calibrated probability.

This is a logistic regression with one set of slopes for all classes, from which each class departs
as far as its own labels justify. So a class with two labels borrows what the others have shown.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch.nn.functional import softplus

from goldloop_workers.learning.device import solving_device

NEWTON_STEPS = 12
HALVINGS = 8
TOLERANCE = 0.02  # In nats, over all the marks.


@dataclass(frozen=True)
class Prior:
    """What is believed of one kind of evidence's slope before any label."""

    mean: float
    spread: float  # The standard deviation of the shared slope.
    own_spread: float  # That of a class's departure from it.


def weigh(evidence: torch.Tensor, slopes: torch.Tensor) -> torch.Tensor:
    """Log odds [N, K] from evidence [K, F, N] and slopes [K, F]."""
    return (slopes[:, None] @ evidence)[:, 0].T


def fit_slopes(
    evidence: torch.Tensor,
    marks: torch.Tensor,
    weights: torch.Tensor,
    priors: Sequence[Prior],
    start: torch.Tensor | None = None,
) -> torch.Tensor:
    """The likeliest slopes [K, F], given out-of-fold evidence, marks [N, K] and weights [N, 1]."""
    table = [[prior.mean, prior.spread**-2, prior.own_spread**-2] for prior in priors]
    mean, firmness, own_firmness = evidence.new_tensor(table).T
    shared, own = mean, evidence.new_zeros(evidence.shape[:2])
    if start is not None:
        shared, own = start.mean(0), start - start.mean(0)

    def loss(shared: torch.Tensor, own: torch.Tensor) -> float:
        logits = weigh(evidence, shared + own)
        penalty = firmness @ (shared - mean).square() + (own.square() @ own_firmness).sum()
        return float((weights * (softplus(logits) - marks * logits)).sum() + penalty / 2)

    before = loss(shared, own)
    for _ in range(NEWTON_STEPS):
        chances = weigh(evidence, shared + own).sigmoid()
        slope = (evidence @ (weights * (chances - marks)).T[:, :, None])[:, :, 0]
        curve = (evidence * (weights * chances * (1 - chances)).T[:, None]) @ evidence.mT
        step, own_step = _newton_step(
            curve,
            slope.sum(0) + firmness * (shared - mean),
            slope + own_firmness * own,
            firmness,
            own_firmness,
        )
        for _ in range(HALVINGS):
            if (after := loss(shared - step, own - own_step)) <= before:
                break
            step, own_step = step / 2, own_step / 2
        else:
            break
        shared, own = shared - step, own - own_step
        if before - after < TOLERANCE:
            break
        before = after
    return torch.add(shared, own)


def _newton_step(
    curve: torch.Tensor,
    slope: torch.Tensor,
    own_slope: torch.Tensor,
    firmness: torch.Tensor,
    own_firmness: torch.Tensor,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Classes meet only in the shared slopes, so each one's block [F, F] is eliminated apart."""
    device = curve.device
    curve, slope, own_slope, firmness, own_firmness = (
        each.to(solving_device(device)).double()
        for each in (curve, slope, own_slope, firmness, own_firmness)
    )
    inverse = torch.linalg.inv(curve + own_firmness.diag())
    passed = curve @ inverse
    reduced = (curve - passed @ curve).sum(0) + firmness.diag()
    step = torch.linalg.solve(reduced, slope - (passed @ own_slope[:, :, None]).sum(0)[:, 0])
    own_step = (inverse @ (own_slope - curve @ step)[:, :, None])[:, :, 0]
    return step.float().to(device), own_step.float().to(device)
