"""Simulated people. Only they see the truth; the loop gets their answers and their prices."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse

from goldloop.errors import Refusal
from goldloop.tasks import TASKS, Mark, Value, spans
from goldloop.tasks.marks import pack
from goldloop_workers.learning.crowd.votes import Flags
from goldloop_workers.learning.items import Items, Rows

ACCEPTS = "accepts"
# A class's error rate lies within this share of the person's own, either way.
UNEVEN = 0.75
# So many classes are most like each class. Everyone sends this share of their slips to them.
LOOK_ALIKES, LOOK_ALIKE_SHARE = 2, 0.5
# Of the faults in marks, this share is a mark missed here and one invented somewhere else.
MISSED = 0.5
HASHED_WORDS = 2**12


@dataclass(frozen=True)
class Annotator:
    accuracy: float | None  # None for one who always accepts the suggestion.
    price: float  # For an item, or for a token of spans.

    @classmethod
    def parse(cls, text: str) -> Annotator:
        skill, at, amount = (part.strip() for part in text.partition("@"))
        try:
            share = 100 if skill.endswith("%") else 1
            accuracy = None if skill == ACCEPTS else float(skill.removesuffix("%")) / share
            price = float(amount) if at else 1.0
        except ValueError:
            accuracy = price = math.nan
        if not (0 <= (accuracy or 0) <= 1 and 0 <= price < math.inf):
            raise Refusal(
                f"--annotator {text[:50]!r} is not ACCURACY@PRICE. Give an accuracy from 0 to 1, "
                f"or `{ACCEPTS}`, and a price of 0 or more: 0.8@1, 98%@5 or {ACCEPTS}@1."
            )
        return cls(accuracy, price)

    @property
    def name(self) -> str:
        return f"{ACCEPTS if self.accuracy is None else f'{self.accuracy:g}'}@{self.price:g}"


class Person(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def price(self) -> float: ...

    def able(self, rows: Rows) -> Flags:
        """Which of these they can answer."""

    def answer(self, row: int, shown: Value | None) -> Value: ...


@dataclass(frozen=True)
class Workforce:
    """Who answers in a simulation, and how they are asked."""

    annotators: Sequence[Annotator] = ()
    replayed: Sequence[Person] = ()
    review_price: float | None = None  # None where nobody reviews. A review is always right.
    opinions: int | None = None  # So many people, drawn at random, answer each item. None routes.
    majority: bool = False  # Labels are a plain vote, all of one weight, and nobody is judged.

    def __post_init__(self) -> None:
        count = len(self.annotators) + len(self.replayed)
        if not count:
            raise Refusal(
                "--opinions, --majority and --review-price need people. Add --annotator or --votes."
            )
        if (self.opinions or 0) > count:
            raise Refusal(
                f"--opinions {self.opinions} needs as many people, and there are {count}. "
                "Repeat --annotator for each."
            )
        if self.majority and not self.opinions:
            raise Refusal("--majority does not route. Say how many vote with --opinions N.")
        if self.opinions and self.review_price is not None:
            raise Refusal("Only routing orders reviews. Leave out --opinions or --review-price.")

    @property
    def policy(self) -> str:
        if not self.opinions:
            return "routed"
        plural = "s" * (self.opinions > 1)
        return f"{self.opinions} opinion{plural} each" + ", plain majority" * self.majority

    def people(self, subject: Subject, seed: int) -> list[Person]:
        made = (Simulated(each, subject, (seed, n)) for n, each in enumerate(self.annotators))
        return [*made, *self.replayed]


class Subject:
    """A pool's true answers, and which of its classes are easily mixed up."""

    def __init__(self, task: str, items: Items, truth: Sequence[Value], class_count: int) -> None:
        self.task, self.texts, self.truth = task, items.texts, truth
        marks = pack(TASKS[task], truth)
        self.shares = np.bincount(marks[:, 1], minlength=class_count) / len(marks)
        self.marks_an_item = len(marks) / len(truth)
        self.look_alikes = _look_alikes(task, items, marks, class_count)


def _look_alikes(task: str, items: Items, marks: Rows, class_count: int) -> Rows:
    """[K, LOOK_ALIKES]: the classes whose mean item, or mean span, is nearest to each class's."""
    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.preprocessing import normalize

    if task != "spans" and items.embeddings:
        vectors, places = np.asarray(next(iter(items.embeddings.values())), np.float32), marks[:, 0]
    else:
        texts = [items.texts[row][start : end or None] for row, _, start, end in marks.tolist()]
        vectors = HashingVectorizer(n_features=HASHED_WORDS).transform(texts)
        places = np.arange(len(marks))
    shape = (class_count, vectors.shape[0])
    members = sparse.csr_array((np.ones(len(marks)), (marks[:, 1], places)), shape)
    means = sparse.csr_array(normalize(members, "l1") @ vectors).toarray()
    means = normalize(means - means.mean(0))
    likeness = means @ means.T - 3 * np.eye(class_count)
    return np.argsort(-likeness, axis=1)[:, : min(LOOK_ALIKES, class_count - 1)]


class Simulated:
    """Asked the same thing under the same seed, they answer the same, whatever the policy."""

    def __init__(self, annotator: Annotator, subject: Subject, seed: Sequence[int]) -> None:
        self.name, self.price = annotator.name, annotator.price
        self._accepts, self._subject, self._seed = annotator.accuracy is None, subject, seed
        self._error = 1 - (annotator.accuracy or 0)
        tilts = np.random.default_rng([*seed, 0]).uniform(-1, 1, len(subject.shares))
        tilts -= tilts @ subject.shares  # So that the accuracy on the pool is the one asked for.
        reach = UNEVEN * min(self._error, 1 - self._error)
        self._errors = self._error + reach * tilts / max(np.abs(tilts).max(), 1)

    def able(self, rows: Rows) -> Flags:
        return np.ones(len(rows), bool)

    def answer(self, row: int, shown: Value | None) -> Value:
        subject, rng = self._subject, np.random.default_rng([*self._seed, 1, row])
        if self._accepts and shown is not None:
            return shown
        if self._accepts:
            return int(rng.integers(len(subject.shares))) if subject.task == "single" else []
        marks = []
        for mark in TASKS[subject.task].marks(subject.truth[row]):
            if rng.random() >= self._errors[mark[0]]:
                marks.append(mark)
            elif subject.task == "single" or rng.random() >= MISSED:
                marks.append(self._slip(mark, row, rng))
        if subject.task != "single":
            for _ in range(rng.poisson(MISSED * self._error * subject.marks_an_item)):
                each, words = int(rng.integers(len(subject.shares))), self._words(row)
                marks.append((each, *words[rng.choice(len(words))]))
        if subject.task == "spans":
            return spans.without_overlaps(marks)
        return TASKS[subject.task].of_marks(marks)

    def _words(self, row: int) -> list[tuple[int, int]]:
        """Where a mark can lie."""
        if self._subject.task != "spans":
            return [(0, 0)]
        return [word.span() for word in spans.TOKEN.finditer(self._subject.texts[row])]

    def _slip(self, mark: Mark, row: int, rng: np.random.Generator) -> Mark:
        """Another class, or as often for a span, a word too many."""
        (each, start, end), count = mark, len(self._subject.shares)
        words = self._words(row)
        wider = [(each, first, end) for first, _ in words if first < start][-1:]
        wider += [(each, start, last) for _, last in words if last > end][:1]
        if wider and (count == 1 or rng.random() < 0.5):
            return wider[rng.choice(len(wider))]
        if count > 1 and rng.random() < LOOK_ALIKE_SHARE:
            return int(rng.choice(self._subject.look_alikes[each])), start, end
        return (each + int(rng.integers(1, max(count, 2)))) % count, start, end
