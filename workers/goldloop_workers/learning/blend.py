"""How a fine-tuned encoder joins the frozen model, and the contest that it must win first.

A fine-tuned encoder has memorised its training labels, so no score on them says how far to trust
it. That is learned on a fold of items which no fine-tuning ever trains on.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize, special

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


def fit_head(vectors: Array, labels: Labels, class_count: int) -> Callable[[Array], Array]:
    """Ridge regression on the labelled rows of `vectors`, as a map from [N, d] to logits [N, K].

    Every round fits it again, so labels and classes that came after the fine-tuning count.
    """
    centre = vectors[labels.rows].mean(0, dtype=np.float32)
    x, weights = _unit(vectors[labels.rows], centre), labels.weights.astype(np.float32)
    targets = np.eye(class_count, dtype=np.float32)[labels.values] * weights[:, None]
    solved = SHARPNESS * linalg.solve(_gram(x, weights), x.T @ targets, assume_a="pos")
    return lambda items: _unit(items, centre) @ solved


def most_promising(embeddings: Mapping[str, Array], labels: Labels) -> str:
    """The frozen encoder with the best leave-one-out accuracy, or the first of equals."""

    def accuracy(name: str) -> float:
        vectors, weights = embeddings[name][labels.rows], labels.weights.astype(np.float32)
        x = _unit(vectors, vectors.mean(0, dtype=np.float32))
        targets = np.eye(np.max(labels.values) + 1, dtype=np.float32)[labels.values]
        spread = linalg.solve(_gram(x, weights), x.T * weights, assume_a="pos")  # [d, L]
        leverage = np.einsum("ld,dl->l", x, spread)[:, None]
        left_out = x @ (spread @ targets) - leverage * targets
        return float(weights @ (left_out.argmax(1) == labels.values))

    return max(embeddings, key=accuracy)


def opinions(frozen: Array, tuned: Array | None = None) -> Array:
    """Logits [N, K, 1 or 2], from the frozen model's probabilities and the tuned head's logits."""
    logits = np.log(frozen.clip(min=SMALLEST_CHANCE))
    return np.stack([logits] if tuned is None else [logits, tuned], axis=-1)


def mix(logits: Array, powers: Powers) -> NDArray[np.float32]:
    return np.asarray(special.softmax(logits @ np.array(powers), axis=1), dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Fold:
    accepted: NDArray[np.bool_]  # [n, K], the right classes of each item
    weights: Array  # [n]

    def take(self, chosen: NDArray[np.bool_]) -> "Fold":
        return Fold(self.accepted[chosen], self.weights[chosen])


@dataclass(frozen=True)
class Verdict:
    n: int
    current: float  # Accuracy on the fold, weighted as the labels are.
    challenger: float
    lead: float  # The challenger's in log loss, in standard errors.
    powers: Powers  # The challenger's, fitted on the whole fold.

    @property
    def wins(self) -> bool:
        """A small fold's accuracy moves by luck. Log loss uses every item, and so moves less."""
        return self.challenger > self.current and self.lead > LEAD


def contest(current: Array, challenger: Array, fold: Fold) -> Verdict:
    """Compare two models' `opinions` of the fold. Both are calibrated on it in the same way."""
    (old, old_losses), (new, new_losses) = (_judge(each, fold) for each in (current, challenger))
    gains = fold.weights * (old_losses - new_losses)
    error = gains.std(ddof=1) / np.sqrt(len(gains))
    lead = float(gains.mean() / max(error, 1e-9))
    return Verdict(len(gains), old, new, lead, fit_powers(challenger, fold))


def _judge(logits: Array, fold: Fold) -> tuple[float, Array]:
    """Accuracy, and each item's log loss."""
    chances = np.empty(fold.accepted.shape)
    for part in range(PARTS):
        held = np.arange(len(chances)) % PARTS == part
        chances[held] = mix(logits[held], fit_powers(logits[~held], fold.take(~held)))
    right = fold.accepted[np.arange(len(chances)), chances.argmax(1)]
    losses = -np.log((chances * fold.accepted).sum(1).clip(min=SMALLEST_CHANCE))
    return float(np.average(right, weights=fold.weights)), losses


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
