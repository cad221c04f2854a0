"""Replay active learning on a labelled pool, through the round that the live service runs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from goldloop_workers.learning.pool import Items, Pool
from goldloop_workers.learning.round import Classes, Labels, Request, run_round


@dataclass(frozen=True)
class Step:
    labels: int
    score: float  # Test accuracy of the model fitted on those labels.
    seconds: float  # To fit that model, score the pool and select; not to score the test set.


def simulate(
    pool: Pool,
    truth: NDArray[np.int64],
    classes: Classes,
    test: Items,
    test_truth: NDArray[np.int64],
    *,
    batch: int,
    rounds: int,
    seed: int = 0,
    strategy: str = "default",
    head: str = "default",
) -> Iterator[Step]:
    """One step per round, ending early if the pool is used up. Only asked labels are revealed."""
    request = Request(batch, strategy, seed, head=head)
    asked = np.empty(0, dtype=np.int64)
    outcome = run_round(pool, classes, Labels(asked, asked, np.ones(0)), request)
    for _ in range(rounds):
        if not len(outcome.picks):
            return
        asked = np.concatenate([asked, outcome.picks])
        labels = Labels(asked, truth[asked], np.ones(len(asked)))
        outcome = run_round(pool, classes, labels, request, held_out=test)
        assert outcome.held_out_probabilities is not None  # Any label makes a model.
        right = outcome.held_out_probabilities.argmax(1) == test_truth
        yield Step(len(asked), float(right.mean()), sum(outcome.seconds.values()))
