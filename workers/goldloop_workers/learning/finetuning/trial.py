"""A fine-tuned encoder's way from labels to a verdict, for any task that has a `Deep` module."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from goldloop.errors import Refusal
from goldloop.stats import f1
from goldloop.tasks import TASKS, Value
from goldloop.tasks.marks import pack
from goldloop.tasks.tally import Truth
from goldloop_workers.learning.difficulty.cscore import c_scores
from goldloop_workers.learning.finetuning import finetune, mixing
from goldloop_workers.learning.finetuning.finetune import Examples, Pieces, Report, Training
from goldloop_workers.learning.finetuning.mixing import Array, Fold, Verdict
from goldloop_workers.learning.finetuning.schedule import Recipe
from goldloop_workers.learning.items import Embeddings, Items, Ragged, Rows, to_arrays
from goldloop_workers.learning.learners import Encoder
from goldloop_workers.learning.model import Classes, Labels, Prepared, Request, Val, Values

MIN_FOLD = 5


class Deep(Protocol):
    """One task's module. It casts the task as choosing a class for each of an encoder's vectors."""

    METRIC: str  # In words.
    RECIPE: Recipe
    LOPSIDED: bool  # See `Examples`.

    def targets(self, items: Items, values: Values) -> Ragged:
        """The right class of each vector of each item."""

    def pieces(self, encoder: Any, texts: Sequence[str]) -> Pieces: ...

    def by_vector(
        self, items: Items, embeddings: Embeddings, labels: Labels, class_count: int
    ) -> tuple[Array, Labels]:
        """Vectors [V, d], and as many labels on them as a linear head needs."""

    def fit_head(
        self, pool: Items, labels: Labels, class_count: int
    ) -> Callable[[Embeddings], Array]:
        """What a round fits on `pool.tuned`: a map to logits [V, K]."""

    def frozen_chances(
        self,
        pool: Any,
        classes: Classes,
        labels: Labels,
        request: Request,
        val: Val | None,
        items: Items,
    ) -> Array:
        """Probabilities [V, K] for the items, from the model that a round would fit."""

    def decide(self, items: Items, chances: Array) -> list[Value]: ...


def _deep(task: str) -> Deep:
    return cast(Deep, import_module(f"..{task}.deep", __package__))


def train(task: str, start: Any, examples: Examples, target: Path, report: Report) -> Training:
    """Needs nothing of the pool, so it can run on another machine."""
    deep = _deep(task)
    pieces = deep.pieces(start, examples.texts)
    return finetune.fine_tune(start, pieces, examples, deep.RECIPE, target, report)


@dataclass(frozen=True, eq=False)
class Trial:
    pool: Prepared
    classes: Classes
    request: Request  # Only its task and head count.
    val: Val | None
    # The labels outside the fold, and those in it.
    labels: Labels
    held: Labels

    @cached_property
    def deep(self) -> Deep:
        return _deep(self.request.task)

    @cached_property
    def _taught(self) -> tuple[list[str], Rows]:
        """The text of each label, and the class of each of their vectors."""
        items = _bare(self.pool.items).take(self.labels.rows)
        return list(items.texts), self.deep.targets(items, self.labels.values).vectors

    @cached_property
    def _tried(self) -> Rows:
        """One row of the pool for each distinct item in the fold: copies are no more evidence."""
        items, rows = self.pool.items, np.unique(self.held.rows)
        marked = np.zeros((len(rows), 2)) if items.predicates is None else items.predicates[rows]
        distinct = {
            (items.texts[row], *at): row for row, at in zip(rows.tolist(), marked, strict=True)
        }
        return np.array(sorted(distinct.values()), dtype=np.int64)

    def check(self) -> None:
        if len(self._tried) < MIN_FOLD or len(np.unique(self._taught[1])) < 2:
            raise Refusal("Fine-tuning needs labels that differ, on more distinct texts.")

    def most_promising(self, names: Sequence[str]) -> str:
        """The frozen encoder with the best leave-one-out accuracy, or the first of equals."""
        items, count = self.pool.items, len(self.classes.texts)

        def accuracy(name: str) -> float:
            found = self.deep.by_vector(items, items.embeddings[name], self.labels, count)
            return mixing.left_out_accuracy(*found)

        return max(names, key=accuracy)

    def easiness(self, name: str) -> NDArray[np.float32]:
        vectors = to_arrays(self.pool.items.embeddings[name][self.labels.rows])["vectors"]
        return c_scores(vectors, self._taught[1])

    def examples(self, new: NDArray[np.bool_], easiness: NDArray[np.float32] | None) -> Examples:
        texts, classes = self._taught
        return Examples(texts, classes, self.labels.weights, new, easiness, self.deep.LOPSIDED)

    def contest(self, challenger: Encoder, report: Report) -> Verdict:
        """Every head is fitted again without the fold, since rounds fit theirs on all labels."""
        deep, labels, items, rows = self.deep, self.labels, self.pool.items, self._tried
        count, tried = len(self.classes.texts), items.take(rows)
        needed = np.union1d(labels.rows, rows)
        some = _bare(items).take(needed)
        vectors = finetune.encode(challenger, some.texts, report)
        renumbered = replace(labels, rows=np.searchsorted(needed, labels.rows))
        head = deep.fit_head(replace(some, tuned=vectors), renumbered, count)
        theirs = head(vectors[np.searchsorted(needed, rows)])
        ours = None if tried.tuned is None else deep.fit_head(items, labels, count)(tried.tuned)
        report(1)
        frozen = deep.frozen_chances(self.pool, self.classes, labels, self.request, self.val, tried)
        opinions = mixing.opinions(frozen, ours), mixing.opinions(frozen, theirs)
        return mixing.contest(*opinions, *self._fold(_bare(tried), frozen.shape[1]))

    def _fold(self, items: Items, width: int) -> tuple[Fold, Callable[[Array], float]]:
        """The right answers for the items that are tried, and what scores a model on them."""
        kept = np.flatnonzero(np.isin(self.held.rows, self._tried))
        places = np.searchsorted(self._tried, self.held.rows[kept])
        values = [self.held.values[each] for each in kept.tolist()]
        weights = np.bincount(places, self.held.weights[kept])
        right = self.deep.targets(items.take(places), values)
        counts = right.lengths[np.unique(places, return_index=True)[1]]
        accepted = np.zeros((counts.sum(), width), dtype=bool)
        accepted[Ragged(np.arange(len(accepted)), counts)[places].vectors, right.vectors] = True
        owners = np.repeat(np.arange(len(items)), counts)

        answers: list[list[Value]] = [[] for _ in counts]
        for place, value in zip(places, values, strict=True):
            answers[place].append(value)
        task = TASKS[self.request.task]
        truth = Truth(task, answers)

        def score(chances: Array) -> float:
            tally = truth.tally(pack(task, self.deep.decide(items, chances)))
            return float(f1(weights @ tally.by_item))

        return Fold(accepted, weights[owners], owners), score


def _bare(items: Items) -> Items:
    """Without the embeddings, which `take` would copy."""
    return replace(items, embeddings={}, tuned=None)
