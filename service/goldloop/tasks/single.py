"""One class for each item. A value is the class's id."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import exp, log
from typing import Any

from goldloop.errors import Refusal
from goldloop.formats import class_key

METRIC = "accuracy"
FIELD = "label"


def parse(given: Any, class_ids: Mapping[str, int]) -> int:
    if not isinstance(given, str):
        raise Refusal('This project takes one class for each item: send {"label": "CLASS"}.')
    if (class_id := class_ids.get(class_key(given))) is None:
        raise Refusal(f"{given!r} is not one of this project's classes.")
    return class_id


def render(value: int, names: Mapping[int, str]) -> str:
    return names[value]


def vote(values: Sequence[int], accuracies: Sequence[float], class_count: int) -> tuple[int, float]:
    """The posterior when each source is right at its own rate, and otherwise picks at random."""
    others = max(class_count - 1, 1)
    evidence: dict[int, float] = defaultdict(float)
    for value, accuracy in zip(values, accuracies, strict=True):
        evidence[value] += log(accuracy * others / (1 - accuracy))
    best = max(evidence, key=evidence.__getitem__)
    named = sum(exp(weight - evidence[best]) for weight in evidence.values())
    unnamed = (others + 1 - len(evidence)) * exp(-evidence[best])
    return best, 1 / (named + unnamed)
