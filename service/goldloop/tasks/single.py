"""One class for each item. A value is the class's id."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import exp, log
from typing import Any

from goldloop import plugins, words
from goldloop.errors import Refusal
from goldloop.tasks.marks import Mark, class_id

METRIC = "accuracy"
EXACT = True
AGREEMENT = "Krippendorff's alpha"
FIELD = words.FIELDS["single"]
UNIT = "item"
MODALITIES: tuple[str, ...] = words.MODALITIES
STRATEGIES = plugins.STRATEGIES
HEADS = plugins.HEADS
HIERARCHICAL = False
GRID = True
PARTIAL = False


def parse(given: Any, class_ids: Mapping[str, int], text: str) -> int:
    if not isinstance(given, str):
        raise Refusal('This project takes one class for each item: send {"label": "CLASS"}.')
    return class_id(given, class_ids)


def render(value: int, names: Mapping[int, str]) -> str:
    return names[value]


def class_names(given: str) -> list[str]:
    return [given]


def describe(given: str, text: str) -> str:
    return given


def marks(value: int) -> list[Mark]:
    return [(value, 0, 0)]


def of_marks(marks: Iterable[Mark]) -> int:
    return next(iter(marks))[0]


without_overlaps = of_marks


def units(text: str) -> int:
    return 1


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
