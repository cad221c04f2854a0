"""The multi-label peer: one-versus-rest logistic regression, with modAL's and small-text's queries.

It needs `pip install --pre small-text`: two of the three strategies are new in its version 2.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from modAL import multilabel as modal
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from small_text.query_strategies import multi_label as small_text
from torch.nn.functional import pad, softplus

Array = NDArray[Any]

SAMPLE = 10_000  # Free items that a strategy chooses among each round.
SLOW_SAMPLE = 2000  # For the two that loop over items in Python.
THRESHOLDS = (0.5, 0.1, 0.2, 0.3, 0.4, 0.6, 0.7)  # The first is the one that `predict` uses.
NEWTON_STEPS = 30
CONJUGATE_STEPS = 10
TOLERANCE = 1e-3  # The share of its loss by which a class must still improve.


@dataclass(frozen=True)
class Setting:
    strength: float  # scikit-learn's C
    balanced: bool


SETTINGS = (Setting(1, True), Setting(100, True), Setting(10, False))


def fit(
    x: torch.Tensor, y: torch.Tensor, setting: Setting, start: torch.Tensor | None = None
) -> torch.Tensor:
    """Coefficients [d + 1, K] of scikit-learn's `LogisticRegression` for every column of y.

    Newton's method on all classes at once, from the last round's coefficients, because the
    benchmark fits over 300,000 of them. `check_fit` compares it with scikit-learn.
    """
    share = y.mean(0)
    mixed = (share > 0) & (share < 1)
    # As in `OneVsRestClassifier`, a class that never varies is predicted as it is.
    found = pad(60 * share[None] - 30, (0, 0, x.shape[1], 0))
    x, y, share = pad(x, (0, 1), value=1), y[:, mixed], share[mixed]
    weights = (y / share + (1 - y) / (1 - share)) / 2 if setting.balanced else torch.ones_like(y)
    ridge = pad(torch.full((x.shape[1] - 1, 1), 1 / setting.strength), (0, 0, 0, 1))
    w = x.new_zeros(x.shape[1], y.shape[1])
    if start is not None:
        w = (start * start[:-1].any(0))[:, mixed]
    logits = x @ w

    def loss(w: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        return (weights * softplus((1 - 2 * y) * logits)).sum(0) + (ridge * w**2).sum(0) / 2

    before = loss(w, logits)
    for _ in range(NEWTON_STEPS):
        p = logits.sigmoid()
        step = _solve(x, weights * p * (1 - p), ridge, x.T @ (weights * (p - y)) + ridge * w)
        shift, size = x @ step, torch.ones_like(before)
        for _ in range(8):
            after = loss(w - size * step, logits - size * shift)
            if not (worse := after > before * (1 + 1e-5)).any():
                break
            size[worse] /= 2
        w, logits = w - size * step, logits - size * shift
        if (before - after < TOLERANCE * after).all():
            break
        before = after
    found[:, mixed] = w
    return found


def _solve(
    x: torch.Tensor, curve: torch.Tensor, ridge: torch.Tensor, slope: torch.Tensor
) -> torch.Tensor:
    """Conjugate gradients on each class's Hessian. x lies on its principal axes, so the Hessian's
    diagonal is a good preconditioner."""
    diagonal = x.square().T @ curve + ridge + 1e-9
    step, residual, direction = torch.zeros_like(slope), slope, slope / diagonal
    size = (residual * direction).sum(0)
    for _ in range(CONJUGATE_STEPS):
        bent = x.T @ (curve * (x @ direction)) + ridge * direction
        length = size / (direction * bent).sum(0).clamp(min=1e-30)
        step, residual = step + length * direction, residual - length * bent
        size, earlier = (residual.square() / diagonal).sum(0), size
        direction = residual / diagonal + size / earlier.clamp(min=1e-30) * direction
    return step


def decide(x: torch.Tensor, coefficients: torch.Tensor) -> torch.Tensor:
    return torch.addmm(coefficients[-1], x, coefficients[:-1])


def check_fit(x: torch.Tensor, y: torch.Tensor) -> float:
    """The largest gap between `fit`'s probabilities and scikit-learn's, on three common classes."""
    y = y[:, y.sum(0).topk(3).indices]
    gaps = []
    for setting in SETTINGS:
        weight = "balanced" if setting.balanced else None
        real = LogisticRegression(
            alpha=1 / setting.strength, class_weight=weight, tol=1e-8, max_iter=5000
        )
        half = len(x) // 2
        start = fit(x[: half // 2], y[: half // 2], setting)
        ours = decide(x, fit(x[:half], y[:half], setting, start)).sigmoid().numpy()
        for mine, column in zip(ours.T, y[:half].T, strict=True):
            real.fit(x[:half].double().numpy(), column.numpy())
            gaps.append(np.abs(real.predict_proba(x.double().numpy())[:, 1] - mine).max())
    return float(max(gaps))


class Classifier:
    """What both packages ask of a fitted classifier. An item is given by its place in `logits`."""

    multi_label = True

    def __init__(self, logits: torch.Tensor) -> None:
        self.logits = logits.numpy()
        self.chances = logits.double().sigmoid().numpy()
        self.num_classes = logits.shape[1]
        self.classes_ = np.arange(self.num_classes)
        each = [SimpleNamespace(decision_function=column.take) for column in self.logits.T.copy()]
        self.estimator = SimpleNamespace(estimators_=each)

    def predict_proba(self, places: Array) -> Array:
        return self.chances[places]

    def predict(self, places: Array) -> Array:
        return (self.logits[places] > 0).astype(float)


class Places(np.ndarray[Any, Any]):
    """Stands for a small-text data set."""

    is_multi_label = True
    target_labels: Array


# From the classifier, the answers so far [L, K] and a count, to places among the sample.
Query = Callable[[Classifier, Array, int], Array]


def _modal(query: Any, classifier: Classifier, answers: Array, count: int) -> Array:
    places = np.arange(len(classifier.logits))
    return np.asarray(query(classifier, places, n_instances=count, random_tie_break=False)[0])


def _binary_minimum(classifier: Classifier, answers: Array, count: int) -> Array:
    """modAL gives one item a call, so it is asked again, among items that hold its next answers."""
    free = np.argsort(np.abs(classifier.logits).min(1))[: 2 * count].tolist()
    return np.array([free.pop(modal.SVM_binary_minimum(classifier, free)) for _ in range(count)])


def _small_text(
    strategy: Any, sample: int, classifier: Classifier, answers: Array, count: int
) -> Array:
    places = np.arange(len(classifier.logits))[:sample]
    dataset, y = places.view(Places), sparse.csr_matrix(answers)
    dataset.target_labels = classifier.classes_
    return np.asarray(strategy.query(classifier, dataset, places, None, y, n=count))


QUERIES: dict[str, Query] = {
    "random": lambda classifier, answers, count: np.arange(count),
    "SVM_binary_minimum": _binary_minimum,
    **{
        name: partial(_modal, getattr(modal, name))
        for name in (
            "max_loss",
            "mean_max_loss",
            "min_confidence",
            "avg_confidence",
            "max_score",
            "avg_score",
        )
    },
    "CategoryVectorInconsistencyAndRanking": partial(
        _small_text, small_text.CategoryVectorInconsistencyAndRanking(pbar=None), SLOW_SAMPLE
    ),
    "LabelCardinalityInconsistency": partial(
        _small_text, small_text.LabelCardinalityInconsistency(), SAMPLE
    ),
    "AdaptiveActiveLearning": partial(
        _small_text, small_text.AdaptiveActiveLearning(), SLOW_SAMPLE
    ),
}


def standardise(pool: Array, test: Array) -> tuple[torch.Tensor, torch.Tensor]:
    """Last-layer embeddings, centred and scaled as a whole so that one C suits every encoder."""
    x, held = (torch.tensor(each).float().chunk(2, dim=1)[0] for each in (pool, test))
    mean = x.mean(0)
    variances, axes = torch.linalg.eigh((x - mean).T @ (x - mean) / len(x))
    turn = axes / variances.sum().sqrt()  # A rotation changes nothing for this penalty.
    return (x - mean) @ turn, (held - mean) @ turn


def replay(
    pool: tuple[torch.Tensor, torch.Tensor],
    test: tuple[torch.Tensor, torch.Tensor],
    query: Query,
    setting: Setting,
    batch: int,
    rounds: int,
    seed: int,
) -> list[list[float]]:
    """Micro-F1 [rounds, THRESHOLDS], given features and marks. The first batch is random."""
    (x, y), rng = pool, np.random.default_rng(seed)
    asked, scores, coefficients = rng.permutation(len(x))[:batch], [], None
    for done in range(1, rounds + 1):
        coefficients = fit(x[asked], y[asked], setting, coefficients)
        chances = decide(test[0], coefficients).sigmoid()
        true, likely = chances[test[1] > 0], chances[chances > min(THRESHOLDS)]
        f1 = (2 * (true > t).sum() / ((likely > t).sum() + len(true)) for t in THRESHOLDS)
        scores.append([float(each) for each in f1])
        if done < rounds:
            free = rng.permutation(np.setdiff1d(np.arange(len(x)), asked))[:SAMPLE]
            classifier = Classifier(decide(x[free], coefficients))
            asked = np.concatenate([asked, free[query(classifier, y[asked].numpy(), batch)]])
    return scores
