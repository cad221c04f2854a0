"""Scores and their intervals."""

from dataclasses import dataclass
from math import sqrt

Z_95 = 1.959963984540054


@dataclass(frozen=True)
class Estimate:
    """A share of `n` cases, with its 95% interval."""

    score: float
    low: float
    high: float
    n: int


def wilson(right: int, n: int) -> Estimate:
    """The Wilson score interval, which stays honest for small samples and shares near 0 or 1."""
    share = right / n
    pull = Z_95**2 / n
    centre = (share + pull / 2) / (1 + pull)
    reach = Z_95 * sqrt(share * (1 - share) / n + pull / (4 * n)) / (1 + pull)
    low = 0.0 if right == 0 else centre - reach
    high = 1.0 if right == n else centre + reach
    return Estimate(share, low, high, n)
