"""Measure the default span learner: label saving, F1 against all the labels, speed and memory.

    python -m benchmarks.spans DATA [--only saving|share|encoding|memory] [--set NAME] [--seeds N]

DATA/NAME holds pool.jsonl and test.jsonl. Curves are those of `goldloop simulate`: from no labels,
10 rounds of 500 tokens. Random picks are run once.
Token vectors and the peers' curves are kept under GOLDLOOP_HOME.
"""

import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean

import click
import numpy as np

from benchmarks.curves import ROUNDS, encoded, read_set, saving
from benchmarks.shared import data_argument, table
from benchmarks.span_peers import BATCH_TOKENS, SEEDS, SETS, peer_curves
from goldloop.tasks import spans
from goldloop.tasks.marks import pack
from goldloop.tasks.tally import Truth
from goldloop_workers.learning.gathering import gather
from goldloop_workers.learning.items import Items, Ragged, Rows
from goldloop_workers.learning.model import Classes, Labels, Request
from goldloop_workers.learning.round import run_round
from goldloop_workers.learning.simulation import simulate
from goldloop_workers.learning.spans import encoder, learner
from goldloop_workers.learning.spans.features import Pool
from goldloop_workers.learning.spans.units import Units
from goldloop_workers.simulator.dataset import Dataset

SHARE = 0.125
LARGE_POOL = 100_000
WIDTH = 768


@dataclass(frozen=True)
class Setting:
    dataset: Dataset
    pool: Pool
    test: Items
    classes: Classes


@dataclass(frozen=True)
class Curve:
    scores: list[float]  # Mean F1 after each round.
    tokens: float  # Labelled by the last round.
    seconds: float  # Of the slowest round, on average over the seeds.


read = cache(read_set)


def setting_of(folder: Path) -> Setting:
    items, test, classes = encoded(dataset := read(folder))
    return Setting(dataset, learner.prepare(items), test, classes)


def curve(setting: Setting, strategy: str, seeds: int, batch: int = BATCH_TOKENS) -> Curve:
    data, runs = setting.dataset, []
    given = setting.pool, data.pool.truth, setting.classes, setting.test, data.test.truth
    for seed in range(seeds):
        steps = list(simulate(*given, Request(batch, strategy, seed, task="spans"), ROUNDS))
        runs.append([(step.score, step.labels, step.seconds) for step in steps])
        shown = " ".join(percent(step.score) for step in steps)
        click.echo(f"{data.name}, {strategy}, seed {seed}: {shown}", err=True)
    scores, tokens, seconds = np.mean(runs, 0).T
    return Curve(scores.tolist(), tokens[-1], seconds.max())


def percent(score: float) -> str:
    return f"{100 * score:.1f}"


def labels_of(dataset: Dataset, rows: Rows) -> Labels:
    return Labels(rows, [dataset.pool.truth[row] for row in rows], np.ones(len(rows)))


def saving_table(folders: Sequence[Path], seeds: int) -> str:
    header = ["set", "round 1: peer", "Goldloop", "round 10: peer", "Goldloop", "random picks"]
    rows = [[*header, "saving over the peer", "over random picks", "slowest round, s"]]
    savings = []
    for folder in folders:
        setting = setting_of(folder)
        ours, random = curve(setting, "default", seeds), curve(setting, "random", 1)
        peer = np.max(list(peer_curves(folder).values()), 0).tolist()
        savings.append([saving(ours.scores, peer), saving(ours.scores, random.scores)])
        scores = [peer[0], ours.scores[0], peer[-1], ours.scores[-1], random.scores[-1]]
        figures = [f"{each:.2f}" for each in (*savings[-1], ours.seconds)]
        rows.append([folder.name, *map(percent, scores), *figures])
    means = [f"{geometric_mean(each):.2f}" for each in zip(*savings, strict=True)]
    return table([*rows, ["geometric mean", *[""] * 5, *means, ""]])


def share_table(folders: Sequence[Path], seeds: int) -> str:
    """On the first set: all its labels, against a share of its tokens picked in ten rounds."""
    setting = setting_of(folders[0])
    dataset, total = setting.dataset, sum(map(spans.units, setting.dataset.pool.texts))
    labels = labels_of(dataset, np.arange(len(dataset.pool.texts)))
    outcome = run_round(
        setting.pool, setting.classes, labels, Request(0, task="spans"), setting.test
    )
    truth = Truth(spans, [[value] for value in dataset.test.truth])
    full = truth.tally(pack(spans, outcome.held_out.values)).micro_f1()
    click.echo(f"{dataset.name}, all labels: {percent(full)}", err=True)
    part = curve(setting, "default", seeds, int(SHARE * total / ROUNDS))
    share = f"{part.scores[-1] / full:.1%}"
    return table(
        [
            [folders[0].name, "tokens", "F1", "of the full F1", "slowest round, s"],
            ["all labels", f"{total:,}", percent(full), "", f"{outcome.seconds['fit']:.1f}"],
            [
                "picked",
                f"{part.tokens:,.0f}",
                percent(part.scores[-1]),
                share,
                f"{part.seconds:.1f}",
            ],
        ]
    )


def encoding_table(folders: Sequence[Path], _: int) -> str:
    rows = [["set", "encoder", "texts a second", "tokens a second"]]
    for folder in folders:
        texts = read(folder).pool.texts
        for name in encoder.default_encoders(texts):
            model, shard = encoder.load_encoder(name), texts[: encoder.SHARD_ITEMS]
            model.encode(shard[:1])
            started = time.perf_counter()
            model.encode(shard)
            rates = np.array([len(shard), sum(map(spans.units, shard))])
            rates = rates / (time.perf_counter() - started)
            rows.append([folder.name, name.rpartition("/")[2], *(f"{r:,.0f}" for r in rates)])
    return table(rows)


def _megabytes() -> list[str]:
    status = Path("/proc/self/status").read_text()
    sizes = (int(re.search(rf"{name}:\s+(\d+)", status)[1]) for name in ("RssAnon", "VmHWM"))
    return [f"{size * 1024 / 1e6:,.0f}" for size in sizes]


def _large_round(folder: Path, count: int) -> list[str]:
    dataset, rng = read(folder), np.random.default_rng(0)
    shard = dataset.pool.texts[:1000]
    lengths = Units.of(Items(shard)).lengths
    noise = rng.standard_normal((lengths.sum(), WIDTH), dtype=np.float32).astype(np.float16)
    vectors = gather([Ragged(noise, lengths)] * (count // len(shard)))
    started = time.perf_counter()
    pool = learner.prepare(Items(shard * (count // len(shard)), {"synthetic": vectors}))
    prepared = time.perf_counter()
    labels = labels_of(dataset, np.arange(int(ROUNDS * BATCH_TOKENS / pool.mean_units)))
    outcome = run_round(pool, Classes(dataset.classes), labels, Request(40, task="spans"))
    seconds = [f"{each:.1f}" for each in (prepared - started, sum(outcome.seconds.values()))]
    return [
        f"{count:,}",
        f"{vectors.vectors.nbytes / 1e6:,.0f}",
        *_megabytes(),
        *seconds,
    ]


def memory_table(folders: Sequence[Path], _: int) -> str:
    """The first set's texts over and over, with synthetic vectors, in a new process."""
    header = ["sentences", "synthetic vectors on disk, MB", "own memory", "peak with them"]
    rows = [[*header, "prepare, s", "round, s"]]
    for count in (LARGE_POOL // 10, LARGE_POOL):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            rows.append(process.submit(_large_round, folders[0], count).result())
    return table(rows)


TABLES: dict[str, Callable[[Sequence[Path], int], str]] = {
    "memory": memory_table,  # First: a new process inherits its parent's peak.
    "encoding": encoding_table,
    "saving": saving_table,
    "share": share_table,
}


@click.command(help=__doc__)
@data_argument
@click.option("--only", multiple=True, type=click.Choice(list(TABLES)), default=list(TABLES))
@click.option("--set", "names", multiple=True, default=SETS, help="Only these sets.")
@click.option("--seeds", type=click.IntRange(min=1), default=SEEDS)
def main(data: Path, only: tuple[str, ...], names: tuple[str, ...], seeds: int) -> None:
    for name, measure in TABLES.items():
        if name in only:
            click.echo(measure([data / each for each in names], seeds))


if __name__ == "__main__":
    main()
