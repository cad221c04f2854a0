"""Time a round for each task and modality, as `goldloop simulate` plays them.

    python -m benchmarks.task_rounds DATA [--set NAME] [--head NAME] [--encoder NAME]

Each set gets ten rounds from no labels. Encoding is not timed, and is kept under GOLDLOOP_HOME.
"""

import time
from pathlib import Path

import click
import numpy as np

from benchmarks.curves import ROUNDS, batch_of, encoded, read_set
from benchmarks.shared import data_argument, encoder_option
from goldloop_workers.learning.learners import learner
from goldloop_workers.learning.model import Request
from goldloop_workers.learning.simulation import simulate

SETS = (
    *("nlupp_banking", "goemotions", "reuters21578"),
    *("conll2003", "wnut17", "snips_slots", "stockmark_ner_ja"),
    *("cifar10", "letter"),
)


@click.command(help=__doc__)
@data_argument
@click.option("--set", "names", multiple=True, default=SETS)
@click.option("--head", default="default")
@encoder_option
def main(data: Path, names: tuple[str, ...], head: str, encoders: tuple[str, ...]) -> None:
    click.echo(
        "| set | one-off preparation | median round | slowest round |\n" + "| --- " * 4 + "|"
    )
    for name in names:
        items, test, classes = encoded(dataset := read_set(data / name), encoders)
        started = time.perf_counter()
        pool = learner(dataset.task).prepare(items)
        prepared = time.perf_counter() - started
        one = (test.take(np.arange(1)), dataset.test.truth[:1])
        request = Request(batch_of(dataset), head=head, task=dataset.task)
        steps = simulate(pool, dataset.pool.truth, classes, *one, request, ROUNDS)
        seconds = [step.seconds for step in steps]
        click.echo(
            f"| {name} | {prepared:.1f} s | {np.median(seconds):.2f} s | {max(seconds):.2f} s |"
        )


if __name__ == "__main__":
    main()
