"""What the checks take and give."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from goldloop.tasks import TASKS, Value
from goldloop_workers.learning.items import Items, Rows
from goldloop_workers.learning.model import Guesses, Labels, no_rows

TRAIN, TEST = "train", "test"
MAX_DESCRIBED = 200  # Characters of a label in a message.


class Kind(StrEnum):
    """In the order of a report."""

    SCHEMA = "schema"
    LEAK = "leak"
    CONFLICT = "conflict"
    DUPLICATE = "duplicate"
    NEAR_DUPLICATE = "near_duplicate"
    LABEL_ERROR = "label_error"
    LENGTH_OUTLIER = "length_outlier"
    OUTLIER = "outlier"
    IMBALANCE = "imbalance"


def no_labels() -> Labels:
    return Labels(no_rows(), [], np.empty(0, np.float32))


@dataclass(frozen=True, eq=False)
class Data:
    """Items of every split. Those in Test take part only as the far side of a leak."""

    items: Items
    task: str = "single"
    classes: Sequence[str] = ()  # Names. In a value, a class is its place here.
    # A row appears once for each answer that is right for it.
    labels: Labels = field(default_factory=no_labels)
    splits: Sequence[str] | None = None  # [N]. None puts every item in Train.
    sources: Sequence[str | None] | None = None  # [N]

    def in_split(self, name: str) -> NDArray[np.bool_]:
        splits = [TRAIN] * len(self.items) if self.splits is None else self.splits
        return np.array([split == name for split in splits], bool)

    @cached_property
    def sealed(self) -> NDArray[np.bool_]:
        return self.in_split(TEST)

    @cached_property
    def answers(self) -> dict[int, list[Value]]:
        """The right answers of each labelled row outside Test."""
        values, found = self.labels.values, dict[int, list[Value]]()
        plain = values.tolist() if isinstance(values, np.ndarray) else values
        for row, value in zip(self.labels.rows.tolist(), plain, strict=True):
            if not self.sealed[row]:
                found.setdefault(row, []).append(value)
        return found

    def described(self, row: int, value: Value) -> str:
        task = TASKS[self.task]
        words = task.describe(task.render(value, self._names), self.items.texts[row])
        return words if len(words) <= MAX_DESCRIBED else f"{words[:MAX_DESCRIBED]}…"

    @cached_property
    def _names(self) -> dict[int, str]:
        return dict(enumerate(self.classes))


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Kind
    # Copies are in the order of their rows, so the first is the one to keep. A leak starts with
    # the rows that are learned from, and ends with the `held_out` rows that they give away.
    rows: tuple[int, ...]
    score: float  # From 0 to 1. It orders the findings of one kind.
    message: str  # Never quotes an item in Test.
    suggested: Value | None = None  # A better label.
    held_out: int = 0
    classes: tuple[int, ...] = ()  # Where the finding is about classes, and not about items.


@dataclass(frozen=True, eq=False)
class Report:
    findings: list[Finding]  # Kind by kind, the highest score first.
    counts: dict[Kind, int]  # Of all that were found, which may be more than are listed.
    guessed: Rows  # Labelled rows outside Test, each once and in order.
    guesses: Guesses | None  # For each of those, made without its own label.
