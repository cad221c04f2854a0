"""What every task's learner takes and gives. Here a class is its place among the classes."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from goldloop.tasks import Value
from goldloop_workers.learning.items import Arrays, Items, Rows

# Indexed like a list. For one class an item, it may be an array of integers.
Values = Sequence[Value] | NDArray[np.int64]
# Validation items and their right answers.
Val = tuple[Items, Values]


def no_rows() -> Rows:
    return np.empty(0, dtype=np.int64)


def class_text(name: str, definition: str = "") -> str:
    """The text that stands for a class: its name as plain words, then its definition."""
    words = re.sub(r"[_\-\s]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name)).strip()
    return f"{words}: {definition.strip()}" if definition.strip() else words


@dataclass(frozen=True, eq=False)
class Classes:
    """One `class_text` per class. Embeddings [K, d] may lack any of the pool's encoders."""

    texts: Sequence[str]
    embeddings: Mapping[str, Any] = field(default_factory=dict)
    parents: Mapping[int, int] = field(default_factory=dict)
    # Probabilities that the engineer has set in place of tuned thresholds.
    thresholds: Mapping[int, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Labels:
    """Training labels, each field [L]. A row appears once for each answer that is right for it."""

    rows: Rows
    values: Values
    weights: NDArray[np.floating[Any]]  # Gold 1, Silver its confidence


@dataclass(frozen=True, eq=False)
class Request:
    size: int  # The most items to pick. 0 only fits.
    strategy: str = "default"
    seed: int = 0
    pending: Rows = field(default_factory=no_rows)  # Not pickable, and covered.
    barred: Rows = field(default_factory=no_rows)  # Not pickable.
    head: str = "default"
    task: str = "single"
    # Picking stops once the items come to so many of the task's units.
    units: int | None = None
    # Learn each child class only among the items of its parent.
    cascade: bool = False
    # How the frozen and the fine-tuned model's opinions are weighed, where `Items.tuned` is set.
    powers: tuple[float, ...] = ()
    # Pick from both sides of the boundary between these two groups of classes.
    boundary: Sequence[Sequence[int]] = ()
    # Rows to answer besides, whether they are free or not.
    probe: Rows = field(default_factory=no_rows)
    # The `state` of the last round's model, for a head that trains on from where it was.
    # Its classes are a prefix of today's.
    start: Arrays | None = None


@dataclass(frozen=True, eq=False)
class Guesses:
    """A model's answers for N items."""

    values: list[Value]
    confidence: NDArray[np.float32]  # [N], the chance that the whole value is right
    # Probabilities [N, K]. For spans a list of N arrays [S, 4]: the start, end, class and
    # probability of each span that is not ruled out.
    chances: Any

    def take(self, places: Rows) -> Guesses:
        wanted = places.tolist()
        dense = isinstance(self.chances, np.ndarray)
        chances = self.chances[places] if dense else [self.chances[place] for place in wanted]
        return Guesses([self.values[place] for place in wanted], self.confidence[places], chances)


@dataclass(frozen=True, eq=False)
class Scored:
    """The C candidates of a round, once the model has looked at them."""

    guesses: Guesses | None
    # Distinct places among the candidates, best first.
    select: Callable[[], Rows]
    # For each of some places, the answers to offer an annotator, likeliest first.
    suggest: Callable[[Rows], list[list[Value]]]


class Predictor(Protocol):
    """What answers for a model: a tree of dataclasses and arrays, which can be written to files."""

    def guess(self, items: Items, /) -> Guesses:
        """Given at least one item."""


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted model. Its guesses are None while it has nothing to go on."""

    record: dict[str, Any]  # JSON, with a "summary" for people
    # Takes free rows of the pool, in random order. There may be none.
    score: Callable[[Rows, np.random.Generator], Scored]
    # Takes items from outside the pool. The same object comes again in later rounds.
    predict: Callable[[Items], Guesses | None]
    # One for each label, made without that row's labels.
    out_of_fold: Guesses | None
    candidates: int  # How many free items are worth scoring.
    state: Arrays | None = None
    predictor: Predictor | None = None  # Answers as `predict` does, without the pool.


class Prepared(Protocol):
    """A pool after the work that needs no label."""

    @property
    def items(self) -> Items: ...

    @property
    def device(self) -> torch.device: ...


class Learner(Protocol):
    """One task's module."""

    # The kind of encoder that it needs, if that is not the one of the items' modality.
    READS: str | None

    def prepare(self, items: Items) -> Any:
        """A `Prepared`. Callers keep it between rounds."""

    def check(self, strategy: str, head: str) -> None:
        """Refuse a plug-in that cannot be loaded, or does not suit the task."""

    def fit(
        self, pool: Any, classes: Classes, labels: Labels, request: Request, val: Val | None
    ) -> Model:
        """There is at least one class. There may be no label."""
