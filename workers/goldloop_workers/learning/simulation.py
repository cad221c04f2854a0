"""Replay active learning on a labelled pool, through the round that the live service runs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from goldloop.tasks import TASKS
from goldloop.tasks.marks import pack
from goldloop.tasks.tally import Truth
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.model import Classes, Labels, Prepared, Request, Values, no_rows
from goldloop_workers.learning.round import run_round


@dataclass(frozen=True)
class Step:
    labels: int  # In the task's units: items, or tokens for spans.
    score: float  # The task's metric on the test items, of the model fitted on those labels.
    macro_f1: float
    seconds: float  # To fit that model, score the pool and select; not to score the test set.


def simulate(
    pool: Prepared,
    truth: Values,
    classes: Classes,
    test: Items,
    test_truth: Values,
    request: Request,
    rounds: int,
) -> Iterator[Step]:
    """One step per round, ending early if the pool is used up. Only asked labels are revealed.

    `request.size` is a round's units. What one round leaves unspent goes to the next.
    """
    task, batch = TASKS[request.task], request.size
    right = Truth(task, [[value] for value in test_truth])
    asked, answers, spent = no_rows(), [], 0
    request = replace(request, units=None if task.UNIT == "item" else batch)
    outcome = run_round(pool, classes, Labels(asked, [], np.ones(0)), request)
    for done in range(1, rounds + 1):
        if not len(outcome.picks):
            return
        asked = np.concatenate([asked, outcome.picks])
        answers += [truth[row] for row in outcome.picks.tolist()]
        spent += sum(task.units(pool.items.texts[row]) for row in outcome.picks.tolist())
        units = None if request.units is None else (done + 1) * batch - spent
        request = replace(request, units=units, start=outcome.state)
        labels = Labels(asked, answers, np.ones(len(asked)))
        outcome = run_round(pool, classes, labels, request, held_out=test)
        assert outcome.held_out is not None  # Any label makes a model.
        tally = right.tally(pack(task, outcome.held_out.values))
        yield Step(spent, tally.micro_f1(), tally.macro_f1(), sum(outcome.seconds.values()))
