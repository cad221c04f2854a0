"""When a score may be held against the target, and the bound that it must then pass.

Looking after every round would stop on a lucky one. So looks come on a ladder that is fixed in
advance, and share one risk between them.
"""

from math import floor, log

from goldloop.estimates.sampling import Counts, Floats, cases

RISK = 0.05
# Each look takes this share of the risk that is left, so there is always some for another.
SHARE = 0.12
# A look is due each time the training labels, or the Gold test items, reach their next rung.
FIRST_LABELS, LABELS_STEP = 40, 1.5
FIRST_GOLD, GOLD_STEP = 50, 2.0


def rung(labels: int, gold: int) -> int:
    """0 until both have reached their first."""
    if labels < FIRST_LABELS or gold < FIRST_GOLD:
        return 0
    ladders = ((labels / FIRST_LABELS, LABELS_STEP), (gold / FIRST_GOLD, GOLD_STEP))
    return 1 + sum(floor(log(times, step) + 1e-9) for times, step in ladders)


def risk(look: int) -> float:
    return RISK * SHARE * (1 - SHARE) ** (look - 1)


def could_pass(gold: int, target: float, look: int) -> bool:
    """A look that not even a perfect model would pass is not taken, and so costs no risk."""
    return bool(risk(look) ** (1 / gold) >= target)


def lower_bound(counts: Counts, weights: Floats, look: int) -> float:
    """Clopper and Pearson's, which is exact for accuracy on items of equal weight."""
    from scipy.special import betaincinv

    score, n = cases(counts, weights)
    return float(betaincinv(score * n, (1 - score) * n + 1, risk(look))) if score else 0.0
