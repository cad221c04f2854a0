"""One round: fit on the labels so far, score the pool, choose a batch."""

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from goldloop_workers.learning.candidates import Candidates
from goldloop_workers.learning.classifiers import fit_classifier
from goldloop_workers.learning.plugins import find_head, find_strategy
from goldloop_workers.learning.pool import Items, Pool

SCORED_ITEMS = 20_000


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
) -> Outcome:
    """Fit, score and select. `held_out` is only predicted; `val` only calibrates."""
    strategy = find_strategy(request.strategy)
    make = find_head(request.head)
    started = time.perf_counter()
    rng = np.random.default_rng([request.seed, len(labels.rows)])
    count = len(classes.texts)
    labelled = pool.describe(pool.items.take(labels.rows.astype(np.int64)))
    answers = torch.tensor(labels.classes, device=pool.device).long()
    x = torch.cat([labelled, pool.describe(Items(classes.texts, classes.embeddings))])
    eye = torch.eye(count, device=pool.device)
    y = torch.cat([eye[answers], eye])
    inverse = torch.linalg.inv(torch.exp(x @ x.T - 1) + 0.1 * torch.eye(len(x), device=x.device))
    dual = inverse @ y
    left_out = (10 * (y - dual / inverse.diagonal()[:, None])).softmax(1)[: len(labelled)]

    name, head = "Kernel ridge", None
    if make and len(labels.rows):
        head = fit_classifier(
            make, labelled, labels.rows, labels.classes, labels.weights, count, request.seed
        )
        name, left_out = head.name, head.out_of_fold

    def predict(features: torch.Tensor) -> torch.Tensor:
        if head:
            return head.predict(features)
        return (10 * torch.exp(features @ x.T - 1) @ dual).softmax(1)

    fitted = time.perf_counter()
    free = np.ones(len(pool), dtype=bool)
    for taken in (labels.rows, request.pending, request.barred):
        free[np.asarray(taken, dtype=np.int64)] = False
    rows = rng.permutation(np.flatnonzero(free))[: SCORED_ITEMS if request.size else 0]
    items = pool.items.take(rows)
    features = pool.describe(items)
    probabilities = predict(features)
    scored = time.perf_counter()
    chosen = _no_rows()
    if len(rows):
        pending = pool.describe(pool.items.take(request.pending.astype(np.int64)))
        size = min(request.size, len(rows))
        chosen = strategy(
            Candidates(
                size, rng, probabilities, features, labelled, answers, pending, count, items.texts
            )
        )
    selected = time.perf_counter()
    return Outcome(
        picks=rows[chosen],
        pick_probabilities=probabilities.cpu().numpy()[chosen],
        held_out_probabilities=(
            None if held_out is None else predict(pool.describe(held_out)).cpu().numpy()
        ),
        out_of_fold=left_out.cpu().numpy(),
        model={"summary": f"{name} on " + " + ".join([*pool.means, "n-grams"])},
        device=pool.device.type,
        seconds={"fit": fitted - started, "score": scored - fitted, "select": selected - scored},
    )
