"""Encode a data set once, then run every strategy and seed of a plan on it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from rich.progress import Progress

from goldloop.tasks import TASKS
from goldloop_workers.learning.features.readers import OWN
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.learners import Encoder, encoding, learner
from goldloop_workers.learning.model import Classes, Request
from goldloop_workers.learning.simulation import Step, simulate
from goldloop_workers.simulator.annotators import Subject
from goldloop_workers.simulator.dataset import Dataset, Part
from goldloop_workers.simulator.results import Costs, Curve, Plan, Results
from goldloop_workers.simulator.teams import PaidStep, simulate_team
from goldloop_workers.standalone.encoding import advancing, embed, embed_classes, load_encoders


def run_plan(
    plan: Plan, dataset: Dataset, encoder_names: Sequence[str] | None, progress: Progress
) -> Results:
    """`encoder_names` None means the defaults for these items, as far as they can be had."""
    # A plug-in that cannot load should say so before minutes of encoding.
    for strategy in plan.strategies:
        learner(dataset.task).check(strategy, plan.head)
    notes = list(dataset.notes)
    kind = encoding(dataset.modality, dataset.task)
    own = dataset.pool.own_embeddings is not None
    encoders = load_encoders(kind, encoder_names, dataset.pool.texts, notes, own=own)
    items, test, classes = encode_dataset(dataset, encoders, progress)
    task = progress.add_task("Preparing the pool", total=1)
    pool = learner(dataset.task).prepare(items)
    progress.advance(task)

    replay: Callable[[Request, int], Iterator[Step]]
    truth, test_truth = dataset.pool.truth, dataset.test.truth
    if plan.workforce:
        subject = Subject(dataset.task, items, truth, len(dataset.classes))
        replay = partial(simulate_team, pool, subject, classes, test, test_truth, plan.workforce)
    else:
        replay = partial(simulate, pool, truth, classes, test, test_truth)
    curves = []
    for strategy in plan.strategies:
        task = progress.add_task(f"Rounds of {strategy}", total=plan.seeds * plan.rounds)
        runs: list[list[Step]] = [[] for _ in range(plan.seeds)]
        for seed, run in enumerate(runs):
            request = Request(plan.batch, strategy, seed, head=plan.head, task=dataset.task)
            for step in replay(request, plan.rounds):
                run.append(step)
                progress.advance(task)
        curves.append(_curve(strategy, runs))
    return Results(
        name=dataset.name,
        plan=plan,
        metric=TASKS[dataset.task].METRIC,
        unit=TASKS[dataset.task].UNIT,
        task=dataset.task,
        modality=dataset.modality,
        curves=curves,
        classes=len(dataset.classes),
        pool_items=len(items),
        test_items=len(test),
        encoders=list(items.embeddings),
        notes=notes,
    )


def _curve(strategy: str, runs: Sequence[Sequence[Step]]) -> Curve:
    # Long items can use a pool up a round sooner under one seed than under another.
    rounds = min(map(len, runs))

    def column(name: str) -> NDArray[np.float64]:
        return np.array(
            [[getattr(step, name) for step in run[:rounds]] for run in runs], np.float64
        )

    costs = None
    if isinstance(last := runs[0][rounds - 1], PaidStep):
        paid = column("spent"), column("answers"), column("reviews")
        costs = Costs(*paid, column("label_score"), last.people)
    counts = column("labels").mean(0).round().astype(int).tolist()
    return Curve(strategy, counts, column("score"), column("macro_f1"), column("seconds"), costs)


def encode_dataset(
    dataset: Dataset, encoders: Sequence[Encoder], progress: Progress
) -> tuple[Items, Items, Classes]:
    """The pool, the test items and the classes as the learner sees them, without any label."""
    kind = encoding(dataset.modality, dataset.task)
    total = len(dataset.pool.texts) + len(dataset.test.texts)
    bars = [advancing(progress, each, total) for each in encoders]

    def items(part: Part) -> Items:
        vectors = {} if part.own_embeddings is None else {OWN: part.own_embeddings}
        for each, advance in zip(encoders, bars, strict=True):
            vectors[each.name] = embed(each, part.texts, kind.SHARD_ITEMS, advance, dataset.content)
        return Items(part.texts, vectors, dataset.modality, predicates=part.predicates)

    return items(dataset.pool), items(dataset.test), embed_classes(kind, encoders, dataset.classes)
