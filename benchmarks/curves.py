"""What the benchmarks of learning share: data sets, the protocol, and the label saving."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean
from typing import Any
from unittest import mock

from rich.progress import Progress

from goldloop.tasks import TASKS
from goldloop_workers.cli.simulate import usual_batch
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.learners import encoding
from goldloop_workers.learning.model import Classes
from goldloop_workers.simulator import results
from goldloop_workers.simulator.dataset import Dataset, Part, read_dataset
from goldloop_workers.simulator.runs import encode_dataset, run_plan
from goldloop_workers.standalone.encoding import embed

ROUNDS = 10
COMPARED_ROUNDS = (4, 6, 8, 10)
NEVER = 20.0  # The rounds that a score counts as needing if it is never reached.

Curve = list[float]  # The mean score after each round.


def read_set(folder: Path) -> Dataset:
    return read_dataset(*(next(folder.glob(f"{part}.*")) for part in ("pool", "test")))


def batch_of(dataset: Dataset) -> int:
    return usual_batch(TASKS[dataset.task].UNIT, len(dataset.classes))


def default_encoders(dataset: Dataset) -> list[str]:
    """Naming them makes a missing one an error, rather than a run without it."""
    return encoding(dataset.modality, dataset.task).default_encoders(dataset.pool.texts)


def encoded(dataset: Dataset, names: Sequence[str] = ()) -> tuple[Items, Items, Classes]:
    """The pool, the test items and the classes, by these encoders or else the default ones."""
    load = encoding(dataset.modality, dataset.task).load_encoder
    encoders = list(map(load, names or default_encoders(dataset)))
    return encode_dataset(dataset, encoders, Progress(disable=True))


def items_of(dataset: Dataset, part: Part, names: Sequence[str]) -> Items:
    """One part alone, by just these encoders."""
    kind = encoding(dataset.modality, dataset.task)
    embeddings = {
        each: embed(kind.load_encoder(each), part.texts, kind.SHARD_ITEMS, content=dataset.content)
        for each in names
    }
    return Items(part.texts, embeddings, dataset.modality)


def seed_curves(
    dataset: Dataset,
    encoders: Sequence[str],
    strategies: tuple[str, ...],
    seeds: int,
    batch: int = 0,
) -> list[results.Curve]:
    """What `goldloop simulate` finds for each strategy."""
    plan = results.Plan(batch or batch_of(dataset), ROUNDS, seeds, strategies, "default")
    return run_plan(plan, dataset, encoders, Progress(disable=True)).curves


def numbered(dataset: Dataset) -> Dataset:
    """With class names that mean nothing."""
    return replace(dataset, classes=[f"C{i}" for i in range(len(dataset.classes))])


def rounds_to_reach(curve: Curve, score: float) -> float:
    for done, (before, after) in enumerate(zip([0.0, *curve], curve, strict=False)):
        if after >= score:
            return max(1.0, done + (score - before) / (after - before))
    return NEVER


def saving(ours: Curve, other: Curve) -> float:
    scores = [other[number - 1] for number in COMPARED_ROUNDS]
    return geometric_mean([rounds_to_reach(other, s) / rounds_to_reach(ours, s) for s in scores])


@contextmanager
def patched(patches: dict[str, Any]) -> Iterator[None]:
    with ExitStack() as stack:
        for name, value in patches.items():
            stack.enter_context(mock.patch(f"goldloop_workers.learning.{name}", value))
        yield
