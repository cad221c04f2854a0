"""Time a round for each task and modality, as `goldloop simulate` plays them.

    python -m benchmarks.task_rounds DATA [--set NAME] [--head NAME] [--encoder NAME]

Each set gets ten rounds from no labels. Encoding is not timed, and is kept under GOLDLOOP_HOME.
"""

import time
from pathlib import Path

import click
import numpy as np
from rich.progress import Progress

from benchmarks.saving import FOLDER, ROUNDS, batch_of
from goldloop_workers.cli.simulate import TOKEN_BATCH
from goldloop_workers.learning.learners import encoding, learner
from goldloop_workers.learning.model import Request
from goldloop_workers.learning.simulation import simulate
from goldloop_workers.simulator.dataset import read_dataset
from goldloop_workers.simulator.runs import encode_dataset

SETS = (
    *("nlupp_banking", "goemotions", "reuters21578"),
    *("conll2003", "wnut17", "snips_slots", "stockmark_ner_ja"),
    *("cifar10", "letter"),
)


@click.command(help=__doc__)
@click.argument("data", type=FOLDER)
@click.option("--set", "names", multiple=True, default=SETS)
@click.option("--head", default="default")
@click.option("--encoder", "encoders", multiple=True, help="In place of the defaults.")
def main(data: Path, names: tuple[str, ...], head: str, encoders: tuple[str, ...]) -> None:
    click.echo(
        "| set | one-off preparation | median round | slowest round |\n" + "| --- " * 4 + "|"
    )
    for name in names:
        dataset = read_dataset(
            *(next((data / name).glob(f"{part}.*")) for part in ("pool", "test"))
        )
        kind = encoding(dataset.modality, dataset.task)
        loaded = list(map(kind.load_encoder, encoders or kind.default_encoders(dataset.pool.texts)))
        items, test, classes = encode_dataset(dataset, loaded, Progress(disable=True))
        started = time.perf_counter()
        pool = learner(dataset.task).prepare(items)
        prepared = time.perf_counter() - started
        batch = TOKEN_BATCH if dataset.task == "spans" else batch_of(dataset)
        one = (test.take(np.arange(1)), dataset.test.truth[:1])
        request = Request(batch, head=head, task=dataset.task)
        steps = simulate(pool, dataset.pool.truth, classes, *one, request, ROUNDS)
        seconds = [step.seconds for step in steps]
        click.echo(
            f"| {name} | {prepared:.1f} s | {np.median(seconds):.2f} s | {max(seconds):.2f} s |"
        )


if __name__ == "__main__":
    main()
