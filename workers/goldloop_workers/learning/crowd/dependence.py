"""People err on the same items, so several votes are worth less than as many independent ones.

An item's log chances are divided by 1 + alike × (votes - 1). Its likeliest value stays the same.
"""

from collections.abc import Callable

import numpy as np

from goldloop_workers.learning.crowd.votes import Floats

# The correlation assumed between two people's errors, as firmly as so many pairs would show it.
CORRELATION, PAIRS = 0.02, 20
# Errors that everyone makes look like the truth, so most of the correlation is out of sight.
HIDDEN, MOST_ALIKE = 9, 0.45
TRIED = np.linspace(0, 1, 11)
SPREAD = 0.15  # How far Gold may be expected to move `alike`.


def sharpness(
    votes: Floats,
    together: float,
    apart: float | np.floating,
    gold_fit: Callable[[Floats], float] | None,
) -> Floats:
    """[N], what to multiply each item's log chances by, from its number of `votes`.

    `together` sums the products of two people's surprises at the same truth, and `apart` is what
    that would be if they always erred together. `gold_fit` is the log chance of the Gold values.
    """
    others = (votes - 1).clip(min=0)
    correlation = (together + CORRELATION * PAIRS) / (apart + PAIRS)
    alike = float(np.clip(HIDDEN * correlation, 0, MOST_ALIKE))
    if gold_fit is not None and others.any():
        tried = np.r_[alike, TRIED]
        fits = np.array([gold_fit(1 / (1 + each * others)) for each in tried.tolist()])
        alike = float(tried[np.argmax(fits - (tried - alike) ** 2 / (2 * SPREAD**2))])
    found: Floats = 1 / (1 + alike * others)
    return found


def pair_products(amounts: Floats, add: Callable[[Floats], Floats]) -> Floats:
    """For each group that `add` sums over, the sum of products of two different members."""
    return add(amounts) ** 2 - add(amounts**2)
