"""Scores and their intervals."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from numpy.typing import NDArray

Z_95 = 1.959963984540054
DRAWS = 1_000
# Jeffreys' prior: half a case that is all right, and half a case that is all wrong.
PRIOR_CASES = 0.5


@dataclass(frozen=True)
class Estimate:
    """A share of `n` cases, with its 95% interval."""

    score: float
    low: float
    high: float
    n: int


def wilson(right: float, n: float) -> Estimate:
    """The Wilson score interval, which stays honest for small samples and shares near 0 or 1."""
    share = right / n
    pull = Z_95**2 / n
    centre = (share + pull / 2) / (1 + pull)
    reach = Z_95 * sqrt(share * (1 - share) / n + pull / (4 * n)) / (1 + pull)
    low = 0.0 if right == 0 else centre - reach
    high = 1.0 if right == n else centre + reach
    return Estimate(float(share), float(low), float(high), round(n))


def f1(counts: NDArray[np.number]) -> NDArray[np.float64]:
    """From marks [..., 3] that are right, predicted and true. With none of any, it is 1."""
    total = counts[..., 1] + counts[..., 2]
    scores: NDArray[np.float64] = np.where(
        total > 0, 2 * counts[..., 0] / np.maximum(total, 1e-12), 1.0
    )
    return scores


def bootstrap_f1(
    counts: NDArray[np.int64], weights: NDArray[np.floating] | None = None
) -> Estimate:
    """F1 of the counts [n, 3] of n items, with a Bayesian bootstrap over the items.

    Marks of one item are right or wrong together, so whole items are reweighted. The prior keeps a
    few items that are all right from giving an interval of no width.
    """
    weights = np.ones(len(counts)) if weights is None else weights / weights.mean()
    base, (_, strata) = counts.max(initial=0) + 1, np.unique(weights, return_inverse=True)
    keys = counts @ [base**2, base, 1] + strata * base**3
    _, first, repeats = np.unique(keys, True, return_counts=True)
    size = max(float(counts[:, 1:].mean()), 1.0) * (weights @ weights) / len(counts)
    seen = counts[first] * weights[first, None]
    imagined = size * np.array([[1, 1, 1], [0, 1, 1]])
    kinds = np.vstack([seen, imagined])
    shapes = [*repeats, PRIOR_CASES, PRIOR_CASES]
    draws = f1(np.random.default_rng(0).standard_gamma(shapes, (DRAWS, len(shapes))) @ kinds)
    score, (low, high) = float(f1(weights @ counts)), np.quantile(draws, [0.025, 0.975]).tolist()
    return Estimate(score, min(low, score), max(high, score), len(counts))
