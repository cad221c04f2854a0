"""What all tasks share. Any answer is a set of marks, and the loop needs to know no more."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from goldloop.errors import Refusal
from goldloop.words import class_key, phrase

# An answer as it is stored: JSON that holds class ids, in a shape that only its task reads.
Value = Any
# A class, and where in the text it starts and ends. Both are 0 for the item as a whole.
Mark = tuple[int, int, int]
# The marks of many values, [M, 4]: each one's place among the values, then the mark.
Packed = NDArray[np.int64]


class Task(Protocol):
    METRIC: str
    # Whether an answer is one mark, so that the metric is a plain share of the items.
    EXACT: bool
    # How agreement between people is measured.
    AGREEMENT: str
    # The field that holds an answer in requests, replies and exports.
    FIELD: str
    # What a simulation counts, and what an answer may be priced by.
    UNIT: str
    MODALITIES: tuple[str, ...]
    # Entry-point groups.
    STRATEGIES: str
    HEADS: str
    # Whether a class may have a parent and a threshold.
    HIERARCHICAL: bool
    # Whether many items can have the same answer, and so be confirmed together.
    GRID: bool
    # Whether an answer can be right as far as it goes, and yet leave marks out.
    PARTIAL: bool

    def parse(self, given: Any, class_ids: Mapping[str, int], text: str) -> Value:
        """Turn what a person sent into a value, or refuse it. `class_ids` is by `class_key`."""

    def render(self, value: Value, names: Mapping[int, str]) -> Any:
        """The inverse of `parse`."""

    def class_names(self, given: Any) -> list[str]:
        """The classes that an answer in a file names."""

    def describe(self, given: Any, text: str) -> str:
        """A rendered value in words."""

    def marks(self, value: Value) -> list[Mark]: ...

    def of_marks(self, marks: Iterable[Mark]) -> Value: ...

    def without_overlaps(self, marks: Iterable[Mark]) -> Value:
        """The answer made of as many of the marks, in the order given, as go together."""

    def units(self, text: str) -> int: ...

    def vote(
        self, values: Sequence[Value], accuracies: Sequence[float], class_count: int
    ) -> tuple[Value, float]:
        """The likeliest value, given one answer from each source, and the chance it is right."""


def class_id(name: Any, class_ids: Mapping[str, int]) -> int:
    if not isinstance(name, str) or (found := class_ids.get(class_key(name))) is None:
        raise Refusal(
            phrase("%(name)s is not one of this project's classes.", name=repr(str(name)[:200]))
        )
    return found


def renumber(task: Task, value: Value, numbers: Mapping[int, int] | Sequence[int]) -> Value:
    """The same answer with other numbers for its classes."""
    return task.of_marks((numbers[each], start, end) for each, start, end in task.marks(value))


def with_ancestors(task: Task, value: Value, parents: Mapping[int, int]) -> Value:
    """A child implies its parent."""
    if not parents:
        return value
    marks = set(task.marks(value))
    for each, start, end in list(marks):
        while each in parents:
            each = parents[each]
            marks.add((each, start, end))
    return task.of_marks(marks)


def pack(task: Task, values: Iterable[Value]) -> Packed:
    rows = [(place, *mark) for place, value in enumerate(values) for mark in task.marks(value)]
    return np.array(rows, dtype=np.int64).reshape(-1, 4)


def unpack(task: Task, packed: Packed, count: int) -> list[Value]:
    marks: list[list[Mark]] = [[] for _ in range(count)]
    for place, each, start, end in packed.tolist():
        marks[place].append((each, start, end))
    return [task.of_marks(each) for each in marks]


def mark_chances(
    answers: Sequence[Iterable[Mark]], accuracies: Sequence[float]
) -> dict[Mark, float]:
    """For each mark that anyone made, its share of the sources, weighed by their log odds."""
    weights = [float(np.log(accuracy / (1 - accuracy))) for accuracy in accuracies]
    evidence: dict[Mark, float] = {}
    for marks, weight in zip(answers, weights, strict=True):
        for mark in marks:
            evidence[mark] = evidence.get(mark, -sum(weights)) + 2 * weight
    return {mark: float(1 / (1 + np.exp(-odds))) for mark, odds in evidence.items()}


def least_sure(chances: Iterable[float], accuracies: Sequence[float]) -> float:
    """How sure a vote on marks is: no surer than of its most contested mark."""
    unanimous = mark_chances([[(0, 0, 0)]] * len(accuracies), accuracies).values()
    return min(max(chance, 1 - chance) for chance in (*chances, *unanimous))
