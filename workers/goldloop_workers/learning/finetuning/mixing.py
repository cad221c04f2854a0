"""How a fine-tuned encoder joins the frozen model, and the contest that it must win first.

A fine-tuned encoder has memorised its training labels, so no score on them says how far to trust
it. That is learned on a fold of items which no fine-tuning ever trains on.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize, special

from goldloop_workers.learning.items import Rows
from goldloop_workers.learning.model import Labels

Array = NDArray[Any]
# The powers of the frozen model's and the fine-tuned head's probabilities, in their product.
Powers = tuple[float, ...]

FOLD_SHARE = 0.15
RIDGE = 1.0
# Ridge scores lie near 0 and 1. Times this they are roughly logits.
SHARPNESS = 6.0
SMALLEST_CHANCE = 1e-6
# The powers that score one part of the fold are fitted on the others.
PARTS = 5
# Standard errors by which a winner must lead: one-sided, 95%.
LEAD = 1.645


def in_fold(texts: Sequence[str]) -> NDArray[np.bool_]:
    """Decided by the text alone, so an item never changes sides and its copies are on its side."""

    def draw(text: str) -> float:
        plain = " ".join(text.casefold().split()).encode(errors="replace")
        return int.from_bytes(hashlib.sha256(plain).digest()[:4]) / 2**32

    return np.array([draw(text) < FOLD_SHARE for text in texts], dtype=bool)


def _unit(vectors: Array, centre: Array) -> Array:
    centred = vectors.astype(np.float32) - centre
    unit: Array = centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-6)
    return unit


def _gram(x: Array, weights: Array) -> Array:
    gram: Array = (x.T * weights) @ x + RIDGE * np.eye(x.shape[1], dtype=np.float32)
    return gram


@dataclass(frozen=True, eq=False)
class TunedHead:
    """From a fine-tuned encoder's vectors [N, d] to logits [N, K]."""

    centre: Array
    middle: Array
    slopes: Array
    shares: Array

    def __call__(self, vectors: Array) -> Array:
        centred = _unit(vectors, self.centre) - self.middle
        logits: Array = SHARPNESS * (centred @ self.slopes + self.shares)
        return logits


def fit_head(
    vectors: Array, labels: Labels, class_count: int, *, lopsided: bool = False
) -> TunedHead:
    """Ridge regression on the labelled rows of `vectors`.

    Every round fits it again, so labels and classes that came after the fine-tuning count.
    Where one class holds most vectors, and so lies around their centre, it needs an intercept.
    """
    centre = vectors[labels.rows].mean(0, dtype=np.float32)
    x, weights = _unit(vectors[labels.rows], centre), labels.weights.astype(np.float32)
    targets = np.eye(class_count, dtype=np.float32)[labels.values]
    middle, shares = (lopsided * (weights @ each) / weights.sum() for each in (x, targets))
    x -= middle
    solved = linalg.solve(_gram(x, weights), (x.T * weights) @ targets, assume_a="pos")
    return TunedHead(centre, middle, solved, shares)


def left_out_accuracy(vectors: Array, labels: Labels) -> float:
    """How well ridge regression on the labelled rows of `vectors` predicts each from the rest."""
    vectors, weights = vectors[labels.rows], labels.weights.astype(np.float32)
    x = _unit(vectors, vectors.mean(0, dtype=np.float32))
    targets = np.eye(int(np.max(labels.values)) + 1, dtype=np.float32)[labels.values]
    spread = linalg.solve(_gram(x, weights), x.T * weights, assume_a="pos")  # [d, L]
    leverage = np.einsum("ld,dl->l", x, spread)[:, None]
    left_out = x @ (spread @ targets) - leverage * targets
    return float(np.average(left_out.argmax(1) == labels.values, weights=weights))


def opinions(frozen: Array, tuned: Array | None = None) -> Array:
    """Logits [N, K, 1 or 2], from the frozen model's probabilities and the tuned head's logits."""
    logits = np.log(frozen.clip(min=SMALLEST_CHANCE))
    return np.stack([logits] if tuned is None else [logits, tuned], axis=-1)


def mix(logits: Array, powers: Powers) -> NDArray[np.float32]:
    return np.asarray(special.softmax(logits @ np.array(powers), axis=1), dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Fold:
    """V decisions about n items: one for each item, or one for each of its units."""

    accepted: NDArray[np.bool_]  # [V, K], the right classes
    weights: Array  # [V]
    owners: Rows  # [V], each one's item

    def take(self, chosen: NDArray[np.bool_]) -> Fold:
        return Fold(self.accepted[chosen], self.weights[chosen], self.owners[chosen])


@dataclass(frozen=True)
class Verdict:
    n: int
    current: float  # The task's score on the fold, weighted as the labels are.
    challenger: float
    lead: float  # The challenger's in log loss, in standard errors.
    powers: Powers  # The challenger's, fitted on the whole fold.

    @property
    def wins(self) -> bool:
        """A small fold's score moves by luck. Log loss uses every item, and so moves less."""
        return self.challenger > self.current and self.lead > LEAD


def contest(
    current: Array, challenger: Array, fold: Fold, score: Callable[[Array], float]
) -> Verdict:
    """Compare two models' `opinions` of the fold. Both are calibrated on it in the same way.

    `score` takes probabilities [V, K].
    """
    old, new = (_calibrated(each, fold) for each in (current, challenger))
    right = [(each * fold.accepted).sum(1).clip(min=SMALLEST_CHANCE) for each in (old, new)]
    # An item's decisions go right or wrong together, so they are one piece of evidence.
    gains = np.bincount(fold.owners, fold.weights * np.log(right[1] / right[0]))
    error = gains.std(ddof=1) / np.sqrt(len(gains))
    lead = float(gains.mean() / max(error, 1e-9))
    return Verdict(len(gains), score(old), score(new), lead, fit_powers(challenger, fold))


def _calibrated(logits: Array, fold: Fold) -> Array:
    chances = np.empty(fold.accepted.shape)
    for part in range(PARTS):
        held = fold.owners % PARTS == part
        chances[held] = mix(logits[held], fit_powers(logits[~held], fold.take(~held)))
    return chances


def fit_powers(logits: Array, fold: Fold) -> Powers:
    """Least log loss, with a pull towards equal shares that only a small fold feels."""
    equal = np.full(logits.shape[-1], 1 / logits.shape[-1])
    logits = logits.astype(np.float64)

    def loss(powers: Array) -> tuple[float, Array]:
        everything = special.log_softmax(logits @ powers, axis=1)
        right = np.where(fold.accepted, everything, -np.inf)
        surplus = np.exp(everything) - special.softmax(right, axis=1)
        value = -fold.weights @ special.logsumexp(right, axis=1) + np.sum((powers - equal) ** 2)
        slope = fold.weights @ np.einsum("nk,nkm->nm", surplus, logits) + 2 * (powers - equal)
        return float(value), slope

    # Never quite 0, which would leave every class equally likely.
    found = optimize.minimize(loss, equal, jac=True, bounds=[(0.01, None)] * len(equal))
    return tuple(found.x.tolist())
