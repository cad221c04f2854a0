"""Any number of classes for each item. A value is their ids in order, and may be empty."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from goldloop import plugins, words
from goldloop.errors import Refusal
from goldloop.tasks.marks import Mark, class_id, least_sure, mark_chances
from goldloop.words import phrase

METRIC = "micro_f1"
EXACT = False
AGREEMENT = "Krippendorff's alpha"
FIELD = words.FIELDS["multilabel"]
UNIT = "item"
MODALITIES: tuple[str, ...] = words.MODALITIES
STRATEGIES = plugins.STRATEGIES
HEADS = plugins.HEADS
HIERARCHICAL = True
GRID = True
PARTIAL = True


def parse(given: Any, class_ids: Mapping[str, int], text: str) -> list[int]:
    if not isinstance(given, list):
        raise Refusal(
            'This project takes several classes for each item: send {"labels": ["CLASS", …]}, '
            "with an empty list for none of them."
        )
    return sorted({class_id(name, class_ids) for name in given})


def render(value: list[int], names: Mapping[int, str]) -> list[str]:
    return [names[each] for each in value]


def class_names(given: list[str]) -> list[str]:
    return given


def describe(given: list[str], text: str) -> str:
    return ", ".join(given) or phrase("None of these")


def marks(value: list[int]) -> list[Mark]:
    return [(each, 0, 0) for each in value]


def of_marks(marks: Iterable[Mark]) -> list[int]:
    return sorted({each for each, _, _ in marks})


without_overlaps = of_marks


def units(text: str) -> int:
    return 1


def vote(
    values: Sequence[list[int]], accuracies: Sequence[float], class_count: int
) -> tuple[list[int], float]:
    """Each class is voted on apart. A tie keeps it: people miss more classes than they invent."""
    chances = mark_chances([marks(value) for value in values], accuracies)
    kept = of_marks(mark for mark, chance in chances.items() if chance >= 0.5)
    return kept, least_sure(chances.values(), accuracies)
