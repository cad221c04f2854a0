"""Certify the share of a pool that a model labels within a tolerable error rate.

Items are ranked by confidence and cut at fixed thresholds. Each stretch between two thresholds is
audited at random, at the same rate. The errors found above a threshold are then a sum of
independent trials, whose lower tail the binomial's bounds (Hoeffding 1956). Thresholds are tested
in order until one fails, which needs no correction for their number.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import beta, binom

from goldloop.errors import Refusal
from goldloop_workers.learning.crowd.votes import Floats
from goldloop_workers.learning.items import Arrays, Rows
from goldloop_workers.learning.model import Guesses

RISK = 0.05  # That any attempt in a project certifies too much.
FIRST_SHARE = 0.9  # Of that risk, for the first attempt.
# The audit stays among the surest items, as far down as the model's own confidence puts their
# error rate at so many times the tolerable one. A model may be too modest, so the audit covers at
# least a share of the pool, and so many items for each audited one.
HOPE = 1.5
LEAST_SHARE, ITEMS_PER_AUDITED = 0.25, 10
# The first threshold has at least this share of the audit above it. Any earlier, and an error or
# two among the surest items would end the whole sequence.
START = 0.45
MOST_THRESHOLDS = 30
ROUNDING = 0.995  # Room for stretches being whole numbers of items.
LARGER_AUDITS = (2, 4, 8, 16)
# A forecast tries each of these rates with each of these audits, so many times. It names the
# smallest audit that certifies this share of what the best would.
FORECAST_RATES = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2)
FORECAST_SIZES = (25, 40, 60, 100, 150, 200, 300, 500, 750, 1000, 1500, 2000, 3000)
REHEARSALS, NEARLY = 1000, 0.9


@dataclass(frozen=True, eq=False)
class Plan:
    """All that is fixed before the audit. Rows are places in the `confidence` it was made from."""

    error_rate: float
    attempt: int
    ranked: Rows  # The rows that may be certified, surest first, with ties in random order.
    audit: Rows  # The rows to review, in random order.
    # Each [T], for the thresholds in the order in which they are tested.
    thresholds: Floats  # The lowest confidence above it.
    ends: Rows  # How many of `ranked` are above it,
    audited: Rows  # how many of those are audited,
    allowed: Rows  # and how many of those may be wrong.

    def to_arrays(self) -> Arrays:
        return {each.name: np.atleast_1d(getattr(self, each.name)) for each in fields(self)}

    @classmethod
    def of_arrays(cls, arrays: Arrays) -> Plan:
        given: dict[str, Any] = {name: arrays[name].item() for name in ("error_rate", "attempt")}
        return cls(**{name: given.get(name, array) for name, array in arrays.items()})


@dataclass(frozen=True, eq=False)
class Certificate:
    rows: Rows  # To label with the model's answers. None of them was audited.
    threshold: float | None  # Their lowest confidence. An item that ties with it may be left out.
    # The test that passed last, or else the first: its counts, and its bound on the error rate.
    audited: int
    wrong: int
    bound: float
    # Sizes for the next attempt's audit, and how many more items each would probably certify.
    larger_audits: list[tuple[int, int]]


@dataclass(frozen=True)
class Prospect:
    error_rate: float
    audit_size: int
    chance: float  # That it certifies anything,
    labelled: int  # and the mean number of items if it does.


def risk(attempt: int) -> float:
    """The shares of attempts 1, 2, 3 and so on without end add up to `RISK`."""
    return RISK * (FIRST_SHARE if attempt == 1 else (1 - FIRST_SHARE) / (attempt * (attempt - 1)))


def sureness(task: str, guesses: Guesses) -> Floats:
    """What to rank items by. With one class an item, it is the chance against the runner-up.

    That orders the errors better than the confidence does, which many unlikely classes dilute.
    """
    if task != "single" or guesses.chances.shape[1] < 2:
        return guesses.confidence
    second, best = np.partition(guesses.chances, -2, axis=1)[:, -2:].astype(np.float64).T
    found: Floats = best / (best + second)
    return found


def plan(
    confidence: Floats, error_rate: float, audit_size: int, attempt: int, rng: np.random.Generator
) -> Plan:
    """`confidence` [N] is the model's `sureness`, for the items that have no label."""
    if not 0 < error_rate < 1:
        raise Refusal(f"The tolerable error rate must lie between 0 and 1, not at {error_rate}.")
    ranked = _ranked(confidence, rng)
    ends, audited, allowed = _thresholds(confidence[ranked], error_rate, audit_size, attempt)
    stretches = np.split(ranked[: ends[-1]], ends[:-1])
    counts = np.diff(audited, prepend=0)
    drawn = [rng.choice(rows, n, replace=False) for rows, n in zip(stretches, counts, strict=True)]
    audit = rng.permutation(np.concatenate(drawn))
    thresholds = confidence[ranked[ends - 1]]
    return Plan(error_rate, attempt, ranked[: ends[-1]], audit, thresholds, ends, audited, allowed)


def prospects(
    confidence: Floats, right: Floats, largest: int, attempt: int, rng: np.random.Generator
) -> list[Prospect]:
    """What audits of up to `largest` would certify, if each answer's chance is as `right` says.

    It uses no review, so it takes none of the risk. A hopeless rate is left out.
    """
    ranked = _ranked(confidence, rng)
    confidence, errors = confidence[ranked], np.cumsum(1 - right[ranked], dtype=np.float64)

    def rehearse(rate: float, size: int) -> Prospect:
        try:
            ends, audited, allowed = _thresholds(confidence, rate, size, attempt)
        except Refusal:
            return Prospect(rate, size, 0, 0)
        rates = (np.diff(errors[ends - 1], prepend=0) / np.diff(ends, prepend=0)).clip(0, 1)
        found = rng.binomial(np.diff(audited, prepend=0), rates, (REHEARSALS, len(ends))).cumsum(1)
        passed = np.cumprod(found <= allowed, axis=1).sum(1)
        lasts = passed[passed > 0] - 1
        counts = (ends - audited)[lasts]
        mean = int(counts.sum() / max(len(counts), 1))
        return Prospect(rate, int(audited[-1]), len(counts) / REHEARSALS, mean)

    chosen = []
    for rate in FORECAST_RATES:
        tried = [rehearse(rate, size) for size in sorted({min(n, largest) for n in FORECAST_SIZES})]
        gains = np.array([each.chance * each.labelled for each in tried])
        chosen.append(tried[np.argmax(gains >= NEARLY * gains.max())])
    return [each for each in chosen if each.chance > RISK]


def _ranked(confidence: Floats, rng: np.random.Generator) -> Rows:
    if not np.isfinite(confidence).all():
        raise Refusal("The model's confidence is not a number for some items. Run another round.")
    shuffled = rng.permutation(len(confidence))
    return shuffled[np.argsort(-confidence[shuffled], kind="stable")]


def _thresholds(
    confidence: Floats, error_rate: float, audit_size: int, attempt: int
) -> tuple[Rows, Rows, Rows]:
    """A plan's `ends`, `audited` and `allowed`, for a confidence that is in order."""
    count = len(confidence)
    expected = np.cumsum(1 - confidence, dtype=np.float64) / np.arange(1, count + 1)
    hopeful = max(int((expected <= HOPE * error_rate).sum()), int(LEAST_SHARE * count))

    # An audit of more than half would leave too little for its errors to be a share of.
    sizes = np.arange(1, count // 2 + 1)
    reaches = np.maximum(hopeful, ITEMS_PER_AUDITED * sizes).clip(max=count)
    rates = ROUNDING * error_rate * (1 - sizes / reaches)
    enough = sizes[(1 - rates) ** sizes <= risk(attempt)]
    size = min(audit_size, len(sizes))
    aim = f"certify {100 * error_rate:g}% errors"
    if not len(enough):
        raise Refusal(
            f"{count:,} unlabelled items are too few to {aim}, even with half of them "
            "audited. Have people label them, or tolerate more errors."
        )
    if size < enough[0]:
        raise Refusal(
            f"An audit of {audit_size:,} items cannot {aim}, even if it finds none. "
            f"That takes at least {enough[0]:,}."
        )
    audited = _audited_above_thresholds(size, float(rates[size - 1]), risk(attempt))
    ends = audited * int(reaches[size - 1]) // size
    return ends, audited, _allowed(audited, _intolerable(error_rate, ends, audited), risk(attempt))


def certify(plan: Plan, wrong: ArrayLike) -> Certificate:
    """`wrong` says of each row of `plan.audit` whether the model's whole answer was wrong.

    An item that a reviewer could not decide must count as wrong.
    """
    wrong = np.asarray(wrong, bool)
    if wrong.shape != plan.audit.shape:
        raise Refusal(f"The audit has {len(plan.audit):,} items, and {wrong.size:,} are reviewed.")
    is_error = np.isin(plan.ranked, plan.audit[wrong])
    found = np.cumsum(is_error, dtype=np.int64)[plan.ends - 1]
    passed = int(np.cumprod(found <= plan.allowed).sum())
    last = max(passed - 1, 0)
    above = plan.ranked[: plan.ends[last] if passed else 0]
    rows = above[~np.isin(above, plan.audit)]

    audited, errors = int(plan.audited[last]), int(found[last])
    rate = beta.isf(risk(plan.attempt), errors + 1, audited - errors) if errors < audited else 1
    most = np.ceil(rate * audited / _least_share(plan.ends, plan.audited)[last]) - 1
    return Certificate(
        rows=rows,
        threshold=float(plan.thresholds[last]) if passed else None,
        audited=audited,
        wrong=errors,
        bound=min(float(most / (plan.ends[last] - audited)), 1.0),
        larger_audits=_larger_audits(plan, found, len(rows)),
    )


def _audited_above_thresholds(size: int, rate: float, chance: float) -> Rows:
    """A threshold goes wherever the audit has just grown enough to allow one more error."""
    counts = np.arange(1, size + 1)
    allowed = _allowed(counts, np.full(size, rate), chance)
    steps = counts[(np.diff(allowed, prepend=-1) > 0) & (counts >= START * size)]
    return np.unique(np.r_[steps[:: 1 + len(steps) // MOST_THRESHOLDS], size])


def _least_share(ends: Rows, audited: Rows) -> Floats:
    """The lowest chance of being audited, among the items above each threshold."""
    shares: Floats = np.minimum.accumulate(np.diff(audited, prepend=0) / np.diff(ends, prepend=0))
    return shares


def _intolerable(error_rate: float, ends: Rows, audited: Rows) -> Floats:
    """The least error rate to expect of the audit, if too many of the other items are wrong."""
    errors = np.floor(error_rate * (ends - audited)) + 1
    rates: Floats = errors * _least_share(ends, audited) / audited
    return rates


def _allowed(audited: Rows, rates: Floats, chance: float) -> Rows:
    """The most errors that are too few to be luck at these rates, or -1."""
    allowed: Rows = binom.ppf(chance, audited, rates).astype(np.int64) - 1
    return allowed


def _larger_audits(plan: Plan, found: Rows, certified: int) -> list[tuple[int, int]]:
    """If the error rates that were seen hold. It is a forecast, and certifies nothing."""
    rates = (found + 0.5) / (plan.audited + 1)
    left = plan.ends - plan.audited
    forecasts, best = [], certified
    for times in LARGER_AUDITS:
        audited = times * plan.audited
        if 2 * audited[-1] > left[-1]:
            break
        tolerable = plan.error_rate * (1 - audited / left)
        passes = rates * audited <= _allowed(audited, tolerable, risk(plan.attempt + 1))
        if (count := int((left - audited)[passes].max(initial=0))) > best:
            forecasts.append((int(audited[-1]), count - certified))
            best = count
    return forecasts
