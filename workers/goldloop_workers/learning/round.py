"""One round: fit on the labels so far, score the pool, choose a batch."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from goldloop.errors import Refusal
from goldloop.tasks import TASKS, Value
from goldloop.tasks.marks import pack
from goldloop_workers.learning.items import Arrays, Items, Rows
from goldloop_workers.learning.learners import learner
from goldloop_workers.learning.model import (
    Classes,
    Guesses,
    Labels,
    Model,
    Prepared,
    Request,
    Scored,
    Val,
    no_rows,
)
from goldloop_workers.learning.strategies import boundary

# Test items never carry suggestions, so some of the others go without as well.
BLIND_SHARE = 0.15
SCORED_PER_PICK = 3
MIN_WEIGHT = 1e-3


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a round found. Guesses are None when there is no model at all."""

    picks: Rows  # Rows of the pool, best first; fewer than asked if it runs out.
    picked: Guesses | None
    suggestions: list[list[Value]]  # For each pick.
    sample: Rows  # The free rows that were scored, in random order.
    sampled: Guesses | None
    probed: Guesses | None
    held_out: Guesses | None
    out_of_fold: Guesses | None  # For each label, made without that row's labels.
    model: dict[str, Any]  # JSON, with a "summary" for people
    state: Arrays | None  # For the next round's `Request.start`.
    device: str
    seconds: dict[str, float]  # fit, score, select


def fit_model(
    pool: Prepared, classes: Classes, labels: Labels, request: Request, val: Val | None = None
) -> Model:
    if not classes.texts:
        raise Refusal("The project has no classes. Add them in its settings.")
    learner(request.task).check(request.strategy, request.head)
    labels = _checked(labels, request, len(pool.items), len(classes.texts))
    return learner(request.task).fit(pool, classes, labels, request, val)


def run_round(
    pool: Prepared,
    classes: Classes,
    labels: Labels,
    request: Request,
    held_out: Items | None = None,
    val: Val | None = None,
) -> Outcome:
    """Fit, score and select. `held_out` is only predicted, and `val` only calibrates."""
    started = _clock(pool.device)
    model = fit_model(pool, classes, labels, request, val)
    fitted = _clock(pool.device)

    rng = np.random.default_rng([request.seed % 2**64, len(labels.rows), len(request.pending)])
    wanted = boundary.SCORED if request.boundary else model.candidates
    rows = _sample_free_rows(len(pool.items), labels, request, wanted, rng)
    scored = model.score(rows, rng)
    looked = _clock(pool.device)

    def rescore(places: Rows) -> Scored:
        return model.score(rows[places], rng)

    if request.boundary and len(rows):
        chosen = boundary.select(scored, rescore, request.boundary, request.size)
    else:
        chosen = scored.select() if len(rows) else no_rows()
    chosen = chosen[: _within_units(pool.items, rows[chosen], request)]
    suggestions = scored.suggest(chosen)
    selected = _clock(pool.device)
    return Outcome(
        picks=rows[chosen],
        picked=scored.guesses and scored.guesses.take(chosen),
        suggestions=suggestions,
        sample=rows,
        sampled=scored.guesses,
        probed=model.score(request.probe, rng).guesses if len(request.probe) else None,
        held_out=None if held_out is None else model.predict(held_out),
        out_of_fold=model.out_of_fold,
        model=model.record | {"scored": len(rows)},
        state=model.state,
        device=pool.device.type,
        seconds={"fit": fitted - started, "score": looked - fitted, "select": selected - looked},
    )


def probe_confidence(probe: Rows, labels: Labels, outcome: Outcome) -> float | None:
    """The mean confidence that the model would have on the probe's rows, had it seen none of them.

    The free rows alone would flatter it, since the hardest have been labelled.
    """
    if outcome.probed is None or outcome.out_of_fold is None:
        return None
    confidence = outcome.probed.confidence.copy()
    _, probed, labelled = np.intersect1d(probe, labels.rows, return_indices=True)
    confidence[probed] = outcome.out_of_fold.confidence[labelled]
    return float(confidence.mean())


def _checked(labels: Labels, request: Request, item_count: int, class_count: int) -> Labels:
    rows, weights = np.array(labels.rows, np.int64), np.array(labels.weights, np.float32)
    if not len(rows) == len(labels.values) == len(weights):
        raise Refusal("Each label needs a row, a value and a weight.")
    classes = pack(TASKS[request.task], labels.values)[:, 1]
    if not (_within(rows, item_count) and _within(classes, class_count)):
        raise Refusal(f"A label lies outside the {item_count:,} items or {class_count} classes.")
    if not np.isfinite(weights).all():
        raise Refusal("A label's weight is not a number.")
    return Labels(rows, labels.values, weights.clip(min=MIN_WEIGHT))


def _within(numbers: Rows, count: int) -> bool:
    return bool(((numbers >= 0) & (numbers < count)).all())


def _sample_free_rows(
    item_count: int, labels: Labels, request: Request, wanted: int, rng: np.random.Generator
) -> Rows:
    """Each round scores a fresh random sample, so its time does not grow with the pool."""
    if request.size <= 0:
        return no_rows()
    free = np.ones(item_count, dtype=bool)
    for taken in (labels.rows, request.pending, request.barred):
        free[np.asarray(taken, dtype=np.int64)] = False
    rows = np.flatnonzero(free)
    if request.units is None:  # Otherwise `size` is far more than will be picked.
        wanted = max(wanted, SCORED_PER_PICK * request.size)
    return rng.choice(rows, min(wanted, len(rows)), replace=False)


def _within_units(items: Items, picks: Rows, request: Request) -> int:
    """How many of the picks fit. The first always does, however long it is."""
    if request.units is None:
        return len(picks)
    sizes = [TASKS[request.task].units(items.texts[row]) for row in picks.tolist()]
    return max(1, int((np.cumsum(sizes) <= request.units).sum()))


def _clock(device: torch.device) -> float:
    if device.type != "cpu":  # Work on a GPU is only queued until something waits for it.
        torch.accelerator.synchronize(device)
    return time.perf_counter()
