"""Whether a stream has moved away from the pool, from sums alone."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import pi, sqrt
from typing import Literal

from pydantic import Field

from goldloop import stats
from goldloop.models.model_cards import UNFAMILIAR_SHARE
from goldloop.models.predicted import Baseline, Prediction, classes_of
from goldloop.values import View

Verdict = Literal["too_few", "steady", "shifted", "stale"]

FEWEST_ITEMS = 100
# The verdict is taken again with each request, so being significant is not enough for an alarm.
UNFAMILIAR_FACTOR = 1.5
MIX_MOVED = 0.15
CONFIDENCE_LOST = 0.1
LISTED_CLASSES = 8


class Sums(View):
    items: int = 0
    unfamiliar: int = 0
    confidence: float = 0.0
    classes: dict[str, float] = Field(default_factory=dict)
    # Each item also adds what its own model says of the pool, so a new round is no drift.
    landmarks: int = 0
    sampled: int = 0
    pool_classes: dict[str, float] = Field(default_factory=dict)
    compared: int = 0
    """The items whose model has a confidence on the pool."""
    pool_confidence: float = 0.0
    confidence_lost: float = 0.0


def sums_of(said: Sequence[Prediction], pool: Baseline) -> Sums:
    count, confidence = len(said), sum(each.confidence for each in said)
    sums = Sums(
        items=count,
        unfamiliar=sum(each.unfamiliar for each in said),
        confidence=confidence,
        classes=Counter(name for each in said for name in classes_of(each)),
        landmarks=count * pool.landmarks,
        sampled=count * pool.n,
        pool_classes={name: count * marks for name, marks in pool.classes.items()},
    )
    if pool.confidence is not None:
        sums.compared, sums.pool_confidence = count, count * pool.confidence
        sums.confidence_lost = sums.pool_confidence - confidence
    return sums


def total(parts: Iterable[Sums]) -> Sums:
    added = dict(Sums())
    for part in parts:
        for name, value in part:
            if isinstance(value, dict):
                added[name] |= {key: added[name].get(key, 0) + it for key, it in value.items()}
            else:
                added[name] += value
    return Sums(**added)


class ClassShare(View):
    name: str
    stream: float
    pool: float


class Comparison(View):
    verdict: Verdict
    unfamiliar: stats.Estimate
    pool_unfamiliar: stats.Estimate
    """The flag is set to this share of the pool, as exactly as the pool's size allows."""
    alarm_above: float
    """The data is stale once the whole interval of `unfamiliar` lies above this."""
    confidence: float
    pool_confidence: float | None
    less_confident: bool
    mix_moved: float
    """The share of predicted classes that would have to change to match the pool, less chance."""
    classes: list[ClassShare]
    """Those whose share has moved most."""


def compare(sums: Sums) -> Comparison:
    """Of at least one item."""
    landmarks = sums.landmarks / sums.items
    unfamiliar = stats.wilson(sums.unfamiliar, sums.items)
    usual = stats.wilson(UNFAMILIAR_SHARE * landmarks, landmarks)
    alarm_above = max(usual.high, UNFAMILIAR_FACTOR * UNFAMILIAR_SHARE)
    moved, shares = _mix(sums)
    # Three standard errors of a difference of means, where the variance is at most a ninth.
    doubt = sqrt(1 / max(sums.compared, 1) + sums.items / max(sums.sampled, 1))
    less_confident = sums.confidence_lost > max(CONFIDENCE_LOST, doubt) * sums.compared
    verdict: Verdict = "steady"
    if sums.items < FEWEST_ITEMS:
        verdict = "too_few"
    elif unfamiliar.low > alarm_above:
        verdict = "stale"
    elif less_confident or moved > MIX_MOVED:
        verdict = "shifted"
    return Comparison(
        verdict=verdict,
        unfamiliar=unfamiliar,
        pool_unfamiliar=usual,
        alarm_above=alarm_above,
        confidence=sums.confidence / sums.items,
        pool_confidence=sums.pool_confidence / sums.compared if sums.compared else None,
        less_confident=less_confident,
        mix_moved=moved,
        classes=shares[:LISTED_CLASSES],
    )


def _mix(sums: Sums) -> tuple[float, list[ClassShare]]:
    """Total variation distance, less what two samples of one mix have on average."""
    here, there = sum(sums.classes.values()), sum(sums.pool_classes.values())
    if not (here and there):
        return 0.0, []
    shares = [
        ClassShare(
            name=name,
            stream=sums.classes.get(name, 0) / here,
            pool=sums.pool_classes.get(name, 0) / there,
        )
        for name in sums.pool_classes | sums.classes
    ]
    spread = 1 / here + sums.items**2 / (there * sums.sampled)
    means = ((each.stream + each.pool) / 2 for each in shares)
    chance = sum(sqrt(2 / pi * mean * (1 - mean) * spread) for mean in means)
    shares.sort(key=lambda each: -abs(each.stream - each.pool))
    return max(sum(abs(each.stream - each.pool) for each in shares) - chance, 0) / 2, shares
