"""Can the learner fit its own labels: one item, then one batch, then each grade in turn?"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from goldloop.tasks import Value
from goldloop_workers.learning.difficulty.measuring import features
from goldloop_workers.learning.items import Rows
from goldloop_workers.learning.model import Model, Prepared

BATCH = 32
UNGRADED = 7
# Two items are the same to the model from this cosine on.
ALIKE = 0.85


@dataclass(frozen=True)
class Step:
    """Items are places among those that were given."""

    name: str
    taught: Rows
    # Those that it is judged on: of a grade's step, that grade's items.
    asked: Rows


@dataclass(frozen=True)
class Miss:
    """An item that the model gets wrong although it was taught it."""

    place: int
    guess: Value
    # An item that looks the same to the model, and has another label.
    rival: int | None


@dataclass(frozen=True)
class Result:
    misses: list[Miss]
    # How many of those asked it gets right when each is left out of the fit.
    unseen: int | None


def steps(grades: NDArray[np.int64]) -> Iterator[Step]:
    """Items come in random order. Each grade is learned together with those below it."""
    easiest = np.argsort(grades, kind="stable")
    yield Step("One item", easiest[:1], easiest[:1])
    if len(grades) > 1:
        yield Step("One batch", easiest[:BATCH], easiest[:BATCH])
    for grade in np.unique(grades).tolist():
        rest = "With no grade" if grades.min() < UNGRADED else "All labels"
        name = rest if grade == UNGRADED else f"Grade {grade}"
        yield Step(name, np.flatnonzero(grades <= grade), np.flatnonzero(grades == grade))


def attempt(
    pool: Prepared,
    rows: Rows,
    accepted: Sequence[Sequence[Value]],
    step: Step,
    fit: Callable[[Rows], tuple[Model, Rows]],
) -> Result:
    """`fit` learns from some rows of the pool, and gives the model and each label's row."""
    model, label_rows = fit(rows[step.taught])
    asked = step.asked.tolist()
    guesses = model.score(rows[step.asked], np.random.default_rng(0)).guesses
    assert guesses  # Any label makes a model.
    wrong = [(p, v) for p, v in zip(asked, guesses.values, strict=True) if v not in accepted[p]]
    likeness = _likeness(pool, model, rows[step.taught], rows[[place for place, _ in wrong]])
    misses = []
    for (place, guess), alike in zip(wrong, likeness, strict=True):
        nearest = np.argsort(-alike)[: (alike >= ALIKE).sum()]
        near = step.taught[nearest].tolist()
        rivals = (it for it in near if not any(value in accepted[place] for value in accepted[it]))
        misses.append(Miss(place, guess, next(rivals, None)))
    if model.out_of_fold is None or len(step.taught) <= BATCH:
        return Result(misses, None)
    left_out = dict(zip(label_rows.tolist(), model.out_of_fold.values, strict=True))
    return Result(misses, sum(left_out[rows[place]] in accepted[place] for place in asked))


def _likeness(pool: Prepared, model: Model, taught: Rows, missed: Rows) -> NDArray[np.float32]:
    """[missed, taught]. The spans of two items can be compared only where their text is equal."""
    if (vectors := features(pool, model, np.r_[missed, taught])) is not None:
        products: NDArray[np.float32] = vectors[: len(missed)] @ vectors[len(missed) :].T
        return products
    items, numbers = pool.items.take(np.r_[missed, taught]), dict[object, int]()
    predicates = [()] * len(items) if items.predicates is None else map(tuple, items.predicates)
    inputs = zip(items.texts, predicates, strict=True)
    same: Rows = np.array([numbers.setdefault(each, len(numbers)) for each in inputs])
    equal = same[: len(missed), None] == same[len(missed) :]
    return np.asarray(equal, np.float32)
