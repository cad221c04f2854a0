"""One round: fit on the labels so far, score the pool, choose a batch."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import one_hot

from goldloop.errors import Refusal
from goldloop_workers.learning.calibration import OFFSET_LABELS, best_power, calibrate, temper
from goldloop_workers.learning.candidates import Candidates
from goldloop_workers.learning.classifiers import fit_classifier
from goldloop_workers.learning.head import Head, fit_head
from goldloop_workers.learning.plugins import find_head, find_strategy
from goldloop_workers.learning.pool import GRAPH, REFERENCE_ITEMS, Items, Pool
from goldloop_workers.learning.ridge import EXACT_LABELS
from goldloop_workers.learning.tuning import Examples
from goldloop_workers.learning.views import Blend

# A round scores a fresh random sample of the free items. It is larger where that is cheap: where
# there are few labels to compare with, and the pool was described in full when it was prepared.
SCORED_ITEMS = 4000
SCORED_PAIRS = 3_500_000  # Items × labels.
SCORED_PER_PICK = 3
MIN_WEIGHT = 1e-3
SUMMARY_WEIGHT = 0.05  # Lighter views go unmentioned.

# Takes rows of the pool [C] and the head's probabilities [C, K]; returns those to select by.
Revise = Callable[[NDArray[np.int64], torch.Tensor], torch.Tensor]
# From features [N, d] to probabilities [N, K].
Predict = Callable[[torch.Tensor], torch.Tensor]


def _no_rows() -> NDArray[np.int64]:
    return np.empty(0, dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Classes:
    """One `class_text` per class. Embeddings [K, d] may lack any of the pool's encoders."""

    texts: Sequence[str]
    embeddings: Mapping[str, NDArray[Any]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Labels:
    """Training labels, each array [L]. A row appears once for each class that is right for it."""

    rows: NDArray[np.int64]
    classes: NDArray[np.int64]
    weights: NDArray[np.floating[Any]]  # Gold 1, Silver its confidence


@dataclass(frozen=True, eq=False)
class Request:
    size: int  # 0 only fits
    strategy: str = "default"
    seed: int = 0
    pending: NDArray[np.int64] = field(default_factory=_no_rows)  # Not pickable, and covered.
    barred: NDArray[np.int64] = field(default_factory=_no_rows)  # Not pickable.
    head: str = "default"


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a round found. Probabilities are None when there is no model at all."""

    picks: NDArray[np.int64]  # Rows of the pool, best first; fewer than asked if it runs out.
    pick_probabilities: NDArray[np.float32] | None  # [picks, K]
    held_out_probabilities: NDArray[np.float32] | None  # [T, K]
    out_of_fold: NDArray[np.float32] | None  # [L, K], each made without that row's labels
    model: dict[str, Any]  # JSON, with a "summary" for people
    device: str
    seconds: dict[str, float]  # fit, score, select


def class_text(name: str, definition: str = "") -> str:
    """The text that stands for a class: its name as plain words, then its definition."""
    words = re.sub(r"[_\-\s]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name)).strip()
    return f"{words}: {definition.strip()}" if definition.strip() else words


def run_round(
    pool: Pool,
    classes: Classes,
    labels: Labels,
    request: Request,
    held_out: Items | None = None,
    val: tuple[Items, NDArray[np.int64]] | None = None,
    revise: Revise | None = None,
) -> Outcome:
    """Fit, score and select. `held_out` is only predicted, and `val` only calibrates."""
    strategy = find_strategy(request.strategy)
    labels = _checked(labels, len(pool), len(classes.texts))
    started = _clock(pool.device)
    model = _fit(pool, classes, labels, request, val)
    fitted = _clock(pool.device)

    rng = np.random.default_rng([request.seed % 2**64, len(labels.rows), len(request.pending)])
    rows = _sample_free_rows(pool, labels, request, rng)
    features = model.features(pool, rows)
    probabilities = model.predict(features) if model.predict else None
    if revise and probabilities is not None and len(rows):
        probabilities = revise(rows, probabilities)
    scored = _clock(pool.device)

    chosen = _no_rows()
    if len(rows):
        candidates = Candidates(
            size=min(request.size, len(rows)),
            rng=rng,
            probabilities=probabilities,
            features=features,
            labelled=model.labelled,
            labelled_classes=torch.from_numpy(labels.classes).to(pool.device),
            pending=model.features(pool, np.asarray(request.pending, dtype=np.int64)),
            class_count=len(classes.texts),
            texts=[pool.items.texts[row] for row in rows.tolist()],
            names=model.names,
        )
        chosen = strategy(candidates)
    selected = _clock(pool.device)

    predicted = None
    if held_out is not None and model.predict:
        predicted = model.predict(model.blend.join(pool.outside_views(held_out)))
    return Outcome(
        picks=rows[chosen],
        pick_probabilities=None if probabilities is None else _array(probabilities[chosen]),
        held_out_probabilities=_array(predicted),
        out_of_fold=_array(model.out_of_fold),
        model=model.record | {"scored": len(rows)},
        device=pool.device.type,
        seconds={"fit": fitted - started, "score": scored - fitted, "select": selected - scored},
    )


@dataclass(frozen=True, eq=False)
class _Model:
    """What a round needs of a head, whichever it is."""

    blend: Blend
    labelled: torch.Tensor  # [L, d]
    predict: Predict | None
    out_of_fold: torch.Tensor | None
    record: dict[str, Any]
    names: torch.Tensor | None = None  # [K, d]

    def features(self, pool: Pool, rows: NDArray[np.int64]) -> torch.Tensor:
        return self.blend.join(pool.views(rows, graph=GRAPH in self.blend.weights))


def _fit(
    pool: Pool,
    classes: Classes,
    labels: Labels,
    request: Request,
    val: tuple[Items, NDArray[np.int64]] | None,
) -> _Model:
    make = find_head(request.head)
    count = len(classes.texts)
    if not count:
        widths = {name: view.shape[1] for name, view in pool.reference.items()}
        blend = Blend(dict.fromkeys(widths, 1 / len(widths)), widths)
        nothing = blend.join(pool.views(labels.rows))
        return _Model(blend, nothing, None, None, {"summary": "No model: there are no classes"})

    examples, example_of_label = _examples(pool, classes, labels)
    head = fit_head(pool, examples)
    labelled = head.features[example_of_label]
    checks = None
    if val is not None and len(val[0]):
        truth = one_hot(torch.tensor(val[1]).long(), count).to(labelled)
        checks = head.blend.join(pool.outside_views(val[0])), truth
    if make and len(labels.rows):
        other = fit_classifier(
            make, labelled, labels.rows, labels.classes, labels.weights, count, request.seed
        )
        record = {"head": other.name, **_record_views(other.name, head)}
        record["calibrated_on"] = "val" if checks else "nothing"
        theirs = _tempered(other.predict, *checks) if checks else other.predict
        return _Model(head.blend, labelled, theirs, other.out_of_fold, record)

    predict: Predict = head.predict
    calibrated_on = "val" if checks else "leave-one-out scores" if len(labels.rows) else "nothing"
    if checks and checks[1].sum(0).min() >= OFFSET_LABELS:
        head = replace(head, calibration=calibrate(head.scores(checks[0]), checks[1]))
        predict = head.predict
    elif checks:
        # A Val set that all but lacks a class says nothing of how common the classes are.
        predict = _tempered(predict, *checks)
    record = {
        "head": "kernel ridge",
        **_record_views("Kernel ridge" if len(labels.rows) else "Class names alone,", head),
        "ridge": round(head.settings.ridge, 4),
        "class_name_ridge": round(head.settings.name_ridge, 4),
        "centres": len(head.solution.centres),
        "self_trained": head.trend is not None,
        "sharpness": round(head.calibration.sharpness, 2),
        "calibrated_on": calibrated_on,
    }
    out_of_fold = head.out_of_fold[example_of_label]
    return _Model(head.blend, labelled, predict, out_of_fold, record, head.names)


def _tempered(predict: Predict, features: torch.Tensor, truth: torch.Tensor) -> Predict:
    power = best_power(predict(features), truth)
    return lambda given: temper(predict(given), power)


def _examples(pool: Pool, classes: Classes, labels: Labels) -> tuple[Examples, NDArray[np.int64]]:
    """One example for each labelled item and each class's name; and each label's example."""
    count = len(classes.texts)
    rows, example_of_label = np.unique(labels.rows, return_inverse=True)
    targets = np.zeros((len(rows) + count, count), dtype=np.float32)
    np.add.at(targets, (example_of_label, labels.classes), labels.weights)
    np.fill_diagonal(targets[len(rows) :], 1)
    weights = targets.max(1)
    if len(rows):  # Only relative weights count, so all Silver learns as all Gold does.
        weights[: len(rows)] /= weights[: len(rows)].mean()
    targets /= targets.sum(1, keepdims=True)

    # The graph is the dearest view to look up, and with many labels it adds nothing.
    graph = len(targets) <= EXACT_LABELS
    items = pool.views(rows, graph=graph)
    names = pool.describer.describe(Items(classes.texts, classes.embeddings), graph=graph)
    examples = Examples(
        views={name: torch.cat([view, names[name]]) for name, view in items.items()},
        targets=torch.from_numpy(targets).to(pool.device),
        weights=torch.from_numpy(weights).to(pool.device),
        is_name=torch.arange(len(targets), device=pool.device) >= len(rows),
    )
    return examples, example_of_label


def _record_views(head_name: str, head: Head) -> dict[str, Any]:
    weights = sorted(head.blend.weights.items(), key=lambda view: -view[1])
    main = [f"{name.rpartition('/')[2]} {w:.0%}" for name, w in weights if w >= SUMMARY_WEIGHT]
    return {
        "summary": f"{head_name} on {', '.join(main)}",
        "views": {name: round(weight, 3) for name, weight in weights},
    }


def _checked(labels: Labels, item_count: int, class_count: int) -> Labels:
    rows, classes = (np.array(each, dtype=np.int64) for each in (labels.rows, labels.classes))
    weights = np.array(labels.weights, dtype=np.float32)
    if not len(rows) == len(classes) == len(weights):
        raise Refusal("Each label needs a row, a class and a weight.")
    if ((rows < 0) | (rows >= item_count) | (classes < 0) | (classes >= class_count)).any():
        raise Refusal(f"A label lies outside the {item_count:,} items or {class_count} classes.")
    if not np.isfinite(weights).all():
        raise Refusal("A label's weight is not a number.")
    return Labels(rows, classes, weights.clip(min=MIN_WEIGHT))


def _sample_free_rows(
    pool: Pool, labels: Labels, request: Request, rng: np.random.Generator
) -> NDArray[np.int64]:
    if request.size <= 0:
        return _no_rows()
    free = np.ones(len(pool), dtype=bool)
    for taken in (labels.rows, request.pending, request.barred):
        free[np.asarray(taken, dtype=np.int64)] = False
    rows = np.flatnonzero(free)
    wanted = max(SCORED_ITEMS, SCORED_PER_PICK * request.size)
    if len(pool) <= REFERENCE_ITEMS:
        wanted = max(wanted, SCORED_PAIRS // (1 + len(labels.rows)))
    return rng.choice(rows, min(wanted, len(rows)), replace=False)


def _clock(device: torch.device) -> float:
    if device.type != "cpu":  # Work on a GPU is only queued until something waits for it.
        torch.accelerator.synchronize(device)
    return time.perf_counter()


def _array(tensor: torch.Tensor | None) -> NDArray[np.float32] | None:
    return None if tensor is None else tensor.cpu().numpy()
