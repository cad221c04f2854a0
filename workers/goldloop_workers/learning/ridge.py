"""Kernel ridge regression with leave-one-out scores, exact for few labels and low-rank for many."""

from dataclasses import dataclass, field

import torch

from goldloop_workers.learning.device import solving_device
from goldloop_workers.learning.items import TRAINING_ONLY

NARROWNESS = 1.5  # Of the Gaussian kernel.
EXACT_LABELS = 4096
# Labels × centres², which is what the low-rank solver's time follows.
LOW_RANK_WORK = 3e10
MIN_CENTRES = 512
JITTER = 1e-3  # Keeps equal items from making a float32 kernel singular.
ROWS_AT_ONCE = 1024


def kernel(a: torch.Tensor, b: torch.Tensor, narrowness: float = NARROWNESS) -> torch.Tensor:
    """The Gaussian kernel of unit rows."""
    return (a @ b.T).sub_(1).mul_(narrowness).exp_()


def kernel_product(
    a: torch.Tensor, b: torch.Tensor, right: torch.Tensor, narrowness: float = NARROWNESS
) -> torch.Tensor:
    """`kernel(a, b) @ right`, without holding the kernel."""
    return torch.cat([kernel(part, b, narrowness) @ right for part in torch.split(a, ROWS_AT_ONCE)])


def inverse_root(matrix: torch.Tensor) -> torch.Tensor:
    """R such that RᵀR is the inverse of a positive definite matrix."""
    factor = torch.linalg.cholesky(matrix.to(solving_device(matrix.device)))
    identity = torch.eye(len(factor), dtype=factor.dtype, device=factor.device)
    root: torch.Tensor = torch.linalg.solve_triangular(factor, identity, upper=False)
    return root.to(matrix.device)


@dataclass(frozen=True, eq=False)
class Solution:
    centres: torch.Tensor  # [M, d]
    coefficients: torch.Tensor  # [M, K]
    # [L, K] each example's scores had it not been fitted on
    left_out: torch.Tensor = field(metadata=TRAINING_ONLY)
    narrowness: float = NARROWNESS

    def scores(self, features: torch.Tensor) -> torch.Tensor:
        return kernel_product(features, self.centres, self.coefficients, self.narrowness)


def solve(
    features: torch.Tensor,
    targets: torch.Tensor,
    noise: torch.Tensor,
    narrowness: float = NARROWNESS,
) -> Solution:
    """Fit targets [L, K] from features [L, d]. `noise` [L] is each example's own ridge."""
    if len(features) <= EXACT_LABELS:
        return solve_exact(features, targets, noise, narrowness)
    count = max(MIN_CENTRES, int((LOW_RANK_WORK / len(features)) ** 0.5))
    # Evenly spaced in class order, so that the centres are spread over the classes.
    order = targets.argmax(1).argsort(stable=True)
    spaced = torch.linspace(0, len(order) - 1, count, device=order.device).long()
    return solve_low_rank(features, targets, noise, features[order[spaced]], narrowness)


def solve_exact(
    features: torch.Tensor,
    targets: torch.Tensor,
    noise: torch.Tensor,
    narrowness: float = NARROWNESS,
) -> Solution:
    gram = kernel(features, features, narrowness)
    gram.diagonal().add_(noise + JITTER)
    root = inverse_root(gram)
    coefficients = root.T @ (root @ targets)
    left_out = targets - coefficients / root.square().sum(0)[:, None]
    return Solution(features, coefficients, left_out, narrowness)


def solve_low_rank(
    features: torch.Tensor,
    targets: torch.Tensor,
    noise: torch.Tensor,
    centres: torch.Tensor,
    narrowness: float = NARROWNESS,
) -> Solution:
    """The Nyström method: ridge regression on whitened similarities to some centres [M, d]."""
    gram = kernel(centres, centres, narrowness)
    gram.diagonal().add_(JITTER)
    whiten = inverse_root(gram).T
    trust = (noise + JITTER).rsqrt()[:, None]
    design = kernel_product(features, centres, whiten, narrowness).mul_(trust)  # [L, M]
    normal = design.T @ design
    normal.diagonal().add_(1 + 1e-6 * normal.diagonal().max())
    root = inverse_root(normal)
    weights = root.T @ (root @ (design.T @ (targets * trust)))
    parts = torch.split(design, ROWS_AT_ONCE)
    leverage = torch.cat([(part @ root.T).square().sum(1) for part in parts])
    residuals = targets - design @ weights / trust
    left_out = targets - residuals / (1 - leverage[:, None]).clamp(min=1e-4)
    return Solution(centres, whiten @ weights, left_out, narrowness)
