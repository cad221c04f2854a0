"""Any scikit-learn classifier as the head, on the features that strategies see."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from goldloop.errors import Refusal
from goldloop_workers.learning.items import TRAINING_ONLY

# scikit-learn takes a second to import and the default head does without it, so the functions
# here import it themselves.

FOLDS = 3
DOUBT = 1e-3  # Spread over all classes, so that one with no label yet is never impossible.

Array = NDArray[Any]
Factory = Callable[[], Any]


def logistic() -> Any:
    """Logistic regression. Features have unit length, so it needs little regularisation."""
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(alpha=0.01, max_iter=500)


@dataclass(frozen=True, eq=False)
class Estimate:
    """From features to probabilities over all classes, labelled or not."""

    classifier: Any  # None where there was nothing to tell apart.
    seen: NDArray[np.int64]
    class_count: int
    lean: float

    def __call__(self, items: Array) -> Array:
        shape = len(items), self.class_count
        probabilities = np.full(shape, 1 / self.class_count, dtype=np.float32)
        if self.classifier is None:  # Lean towards the one class, and stay unsure.
            probabilities[:, self.seen] += self.lean
            probabilities /= 1 + self.lean * len(self.seen)
        elif len(items):
            probabilities *= DOUBT
            probabilities[:, self.seen] += (1 - DOUBT) * self.classifier.predict_proba(items)
        return probabilities


@dataclass(frozen=True, eq=False)
class FittedClassifier:
    name: str
    estimate: Estimate
    label_count: int
    out_of_fold: torch.Tensor = field(metadata=TRAINING_ONLY)  # [L, K]

    def predict(self, features: torch.Tensor) -> torch.Tensor:
        """[N, d] to probabilities [N, K]"""
        try:
            return torch.from_numpy(self.estimate(features.cpu().numpy())).to(features.device)
        except ValueError as error:
            cause = f"{self.name} could not predict from {self.label_count:,} labels: {error}"
            raise Refusal(cause) from error


def fit_classifier(
    make: Factory,
    features: torch.Tensor,
    rows: NDArray[np.int64],
    classes: NDArray[np.int64],
    weights: Array,
    class_count: int,
    seed: int,
    lean: float = 1,
) -> FittedClassifier:
    """Fit on at least one label. The arrays are those of `Labels`, with `features` [L, d].

    Where all labels are of one class, `lean` is their weight against an even spread.
    """
    x = features.cpu().numpy()
    name = type(_unfitted(make, seed)).__name__

    def fit(used: NDArray[np.bool_]) -> Estimate:
        classifier = _unfitted(make, seed)
        return _fit(classifier, x[used], classes[used], weights[used], class_count, lean)

    try:
        model = fit(np.ones(len(x), dtype=bool))
    except ValueError as error:
        raise Refusal(f"{name} could not be fitted on {len(x):,} labels: {error}") from error

    folds = _folds(rows, classes, seed)
    out_of_fold = np.full((len(x), class_count), 1 / class_count, dtype=np.float32)
    for fold in np.unique(folds):
        held = folds == fold
        # Too few labels may be left to fit on. Those rows then keep "no idea".
        with suppress(ValueError):
            out_of_fold[held] = fit(~held)(x[held])

    return FittedClassifier(name, model, len(x), torch.from_numpy(out_of_fold).to(features.device))


def fit_one_versus_rest(
    make: Factory, features: torch.Tensor, marks: torch.Tensor, weights: torch.Tensor, seed: int
) -> list[FittedClassifier]:
    """One classifier for each column of `marks` [E, K]."""
    rows, given = np.arange(len(marks)), weights.cpu().numpy()
    return [
        fit_classifier(make, features, rows, column, given, 2, seed, lean=len(rows))
        for column in (marks >= 0.5).T.long().cpu().numpy()
    ]


def _unfitted(make: Factory, seed: int) -> Any:
    classifier = make()
    if not all(hasattr(classifier, method) for method in ("fit", "predict_proba", "get_params")):
        raise Refusal(
            f"A head must be a scikit-learn classifier with predict_proba, and "
            f"{type(classifier).__name__} is not. CalibratedClassifierCV can add the method."
        )
    unseeded = [
        name
        for name, value in classifier.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    return classifier.set_params(**dict.fromkeys(unseeded, seed % 2**32))


def _fit(
    classifier: Any, x: Array, y: NDArray[np.int64], weights: Array, class_count: int, lean: float
) -> Estimate:
    seen = np.unique(y)
    if len(seen) > 1:
        with warnings.catch_warnings():
            # Early rounds have about one label a class, which scikit-learn takes for regression.
            warnings.filterwarnings("ignore", "The number of unique classes is greater")
            classifier.fit(x, y, **_weight_arguments(classifier, weights))
    return Estimate(classifier if len(seen) > 1 else None, seen, class_count, lean)


def _weight_arguments(classifier: Any, weights: Array) -> dict[str, Array]:
    """How this classifier takes the labels' weights, if it does."""
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    if isinstance(classifier, Pipeline):
        step, last = classifier.steps[-1]
        return {f"{step}__{key}": value for key, value in _weight_arguments(last, weights).items()}
    return {"sample_weight": weights} if has_fit_parameter(classifier, "sample_weight") else {}


def _folds(rows: NDArray[np.int64], classes: NDArray[np.int64], seed: int) -> NDArray[np.int64]:
    """Each label's fold. A class is dealt across the folds, and an item's labels stay together."""
    _, first, item = np.unique(rows, return_index=True, return_inverse=True)
    order = np.lexsort((np.random.default_rng(seed).random(len(first)), classes[first]))
    return np.asarray(np.argsort(order)[item] % FOLDS, dtype=np.int64)
