"""Encode a data set once, then run every strategy and seed of a plan on it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.progress import Progress

from goldloop.errors import Refusal
from goldloop_workers.learning.encoders import (
    Encoder,
    EncoderUnavailable,
    default_encoders,
    load_encoder,
)
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.plugins import find_head, find_strategy
from goldloop_workers.learning.pool import OWN, prepare_pool
from goldloop_workers.learning.round import Classes, class_text
from goldloop_workers.learning.simulation import Step, simulate
from goldloop_workers.simulator.dataset import Dataset
from goldloop_workers.simulator.embeddings import embed
from goldloop_workers.simulator.results import Curve, Plan, Results


def run_plan(
    plan: Plan, dataset: Dataset, encoder_names: Sequence[str] | None, progress: Progress
) -> Results:
    """`encoder_names` None means the defaults for these texts, as far as they can be had."""
    # A plug-in that cannot load should say so before minutes of encoding.
    find_head(plan.head)
    for strategy in plan.strategies:
        find_strategy(strategy)
    notes = list(dataset.notes)
    encoders = _load_encoders(encoder_names, dataset, notes)
    items, test, classes = encode_dataset(dataset, encoders, progress)
    task = progress.add_task("Preparing the pool", total=1)
    pool = prepare_pool(items)
    progress.advance(task)

    replay = partial(simulate, pool, dataset.pool.truth, classes, test, dataset.test.truth)
    curves = []
    for strategy in plan.strategies:
        task = progress.add_task(f"Rounds of {strategy}", total=plan.seeds * plan.rounds)
        runs: list[list[Step]] = [[] for _ in range(plan.seeds)]
        for seed, run in enumerate(runs):
            for step in replay(
                batch=plan.batch, rounds=plan.rounds, seed=seed, strategy=strategy, head=plan.head
            ):
                run.append(step)
                progress.advance(task)
        scores = np.array([[step.score for step in run] for run in runs])
        seconds = np.array([[step.seconds for step in run] for run in runs])
        curves.append(Curve(strategy, [step.labels for step in runs[0]], scores, seconds))
    return Results(
        name=dataset.name,
        plan=plan,
        metric="accuracy",
        curves=curves,
        classes=len(dataset.classes),
        pool_items=len(items),
        test_items=len(test),
        encoders=list(items.embeddings),
        notes=notes,
    )


def encode_dataset(
    dataset: Dataset, encoders: Sequence[Encoder], progress: Progress
) -> tuple[Items, Items, Classes]:
    """The pool, the test items and the classes as the learner sees them, without any label."""
    parts = (dataset.pool, dataset.test)
    vectors: list[dict[str, NDArray[Any]]] = [
        {} if part.own_embeddings is None else {OWN: part.own_embeddings} for part in parts
    ]
    names = [class_text(name) for name in dataset.classes]
    for encoder in encoders:
        total = sum(len(part.texts) for part in parts)
        task = progress.add_task(f"Encoding with {encoder.name}", total=total)
        for part, by_encoder in zip(parts, vectors, strict=True):
            by_encoder[encoder.name] = embed(encoder, part.texts, partial(progress.advance, task))
    classes = Classes(names, {encoder.name: encoder.encode(names) for encoder in encoders})
    return Items(dataset.pool.texts, vectors[0]), Items(dataset.test.texts, vectors[1]), classes


def _load_encoders(
    chosen: Sequence[str] | None, dataset: Dataset, notes: list[str]
) -> list[Encoder]:
    encoders = []
    for name in default_encoders(dataset.pool.texts) if chosen is None else dict.fromkeys(chosen):
        try:
            encoders.append(load_encoder(name))
        except EncoderUnavailable as error:
            if chosen is not None:
                raise Refusal(str(error)) from error
            notes.append(str(error))
    if chosen is None and not encoders and dataset.pool.own_embeddings is None:
        notes.append("No encoder is available, so these scores are from lexical features alone.")
    return encoders
