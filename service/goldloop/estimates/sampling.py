"""A score and its interval, from a sample whose items may stand for unequal shares of the pool."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goldloop import stats

Counts = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]

# Prediction-powered inference rests on a normal approximation, which needs so many items, and so
# many of both the right and the wrong.
POWERED_ITEMS, POWERED_EACH = 150, 15
# By about so much, confidence out of fold may differ from that on like items never seen at all.
OUT_OF_FOLD_DOUBT = 0.1
# What a model is taken to score before there is one.
TYPICAL_SCORE = 0.88


@dataclass(frozen=True)
class Confidence:
    """The model's own, on the test items and on average over `pool_n` items of the pool."""

    sample: Floats
    pool: float
    pool_n: int
    # The share of the pool that the model learned from, where its confidence is out of fold.
    labelled: float = 0.0


def residuals(counts: Counts, weights: Floats) -> tuple[Floats, Floats]:
    """Scores [...] of counts [..., n, 3], and each item's part [..., n] in their error."""
    right, marks = 2 * counts[..., 0] * weights, counts[..., 1:].sum(-1) * weights
    total = np.maximum(marks.sum(-1, keepdims=True), 1e-12)
    score = np.where(total > 1e-12, right.sum(-1, keepdims=True) / total, 1.0)
    return score[..., 0], (right - score * marks) / total


def equal_items(weights: Floats) -> float:
    """How many items of equal weight would tell as much (Kish)."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def cases(counts: Counts, weights: Floats) -> tuple[float, float]:
    """The score, and how many independent cases would pin a share down as well.

    An item with nothing to find and nothing claimed says nothing about an F1.
    """
    marked = counts.any(1)
    if not marked.any():
        return 0.0, 0.0
    counts, weights = counts[marked], weights[marked]
    score, parts = residuals(counts, weights)
    most = equal_items(weights)
    variance = float(np.square(parts).sum())
    if variance < 1e-20:
        return float(score), most
    most *= max(float(counts[:, 1:].mean()), 1.0)
    return float(score), min(float(score * (1 - score)) / variance, most)


def powered(counts: Counts, *, exact: bool) -> bool:
    right = int(counts[:, 0].sum())
    return (
        exact and len(counts) >= POWERED_ITEMS and min(right, len(counts) - right) >= POWERED_EACH
    )


def estimate(
    counts: Counts, weights: Floats, *, exact: bool, confidence: Confidence | None = None
) -> stats.Estimate:
    if not exact:
        return stats.bootstrap_f1(counts, weights)
    score, n = cases(counts, weights)
    if confidence and powered(counts, exact=exact):
        score, n = _with_confidence(counts[:, 0], weights / weights.sum(), confidence)
    return replace(stats.wilson(score * n, n), score=score, n=len(counts))


def _with_confidence(right: Counts, shares: Floats, confidence: Confidence) -> tuple[float, float]:
    """Prediction-powered inference (Angelopoulos et al. 2023), with the best weight for it.

    Where the sample happens to be easier than the pool, the model's confidence shows it.
    """
    n, score, mean = equal_items(shares), shares @ right, shares @ confidence.sample
    errors, doubts = right - score, confidence.sample - mean
    spread = float(shares @ doubts**2)
    # The variance of the pool's mean.
    unsure = spread / confidence.pool_n + (OUT_OF_FOLD_DOUBT * confidence.labelled) ** 2
    trust = np.clip(shares @ (errors * doubts) / (spread + n * unsure + 1e-12), 0, 1)
    variance = shares @ (errors - trust * doubts) ** 2 / (n - 2) + trust**2 * unsure + 1e-12
    better = np.clip(score + trust * (confidence.pool - mean), 0, 1)
    return float(better), float(score * (1 - score) / variance)


def precision(n: int, score: float | None) -> float:
    """Half the width of the interval that a sample of n items buys."""
    found = stats.wilson((TYPICAL_SCORE if score is None else score) * n, n)
    return (found.high - found.low) / 2
