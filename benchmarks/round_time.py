"""Time a whole round of the default learner against scikit-activeml, in one run.

    pip install scikit-activeml==1.0.1
    python -m benchmarks.round_time DATA

DATA holds banking77/pool.jsonl and test.jsonl. A round refits on the labels, scores, and selects
77 items. Goldloop runs as it does for users: its default encoders, the texts and the class names.
The peer gets one encoder's embeddings, which is its fastest setting. Encoding is not timed,
and is cached for the next run.
"""

import multiprocessing
import platform
import resource
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from benchmarks.curves import encoded, read_set
from benchmarks.shared import data_argument, encoder_option
from goldloop_workers.learning.device import best_device
from goldloop_workers.learning.features.pool import Pool, prepare_pool
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.model import Classes, Labels, Request
from goldloop_workers.learning.round import run_round
from goldloop_workers.simulator.dataset import Part

BATCH = 77
LABELS = 770
PEERS = ("margin", "DropQuery", "TypiClust", "MaxHerding")
PEER_WIDTH = 384
PEER_STRENGTH = 30
MAX_HERDING_ITEMS = 10_000  # It holds an N × N kernel.
MAX_REPEATS = 5
REPEAT_SECONDS = 6.0  # No repeat starts once this much has gone on one figure.
MADE_AT_ONCE = 20_000

Rows = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Data:
    items: Items
    truth: Rows
    classes: Classes


@dataclass(frozen=True)
class Case:
    items: int
    labels: int = LABELS
    real: bool = False
    peers: bool = False


@dataclass(frozen=True)
class Timing:
    case: Case
    preparation: float
    ours: float
    peers: dict[str, float]
    peak_bytes: int


FULL = (
    Case(10_000, real=True, peers=True),
    Case(100_000, peers=True),
    Case(100_000, labels=50_000),
    Case(1_000_000),
)
QUICK = (Case(1_000, real=True, peers=True), Case(3_000, labels=1_500))


def load(folder: Path, encoders: tuple[str, ...] = ()) -> Data:
    dataset = read_set(folder / "banking77")
    items, _, classes = encoded(replace(dataset, test=Part([""], [0])), encoders)
    return Data(items, np.array(dataset.pool.truth), classes)


def synthesise(real: Data, count: int) -> Data:
    """Each item blends two real ones of one class: half of each text, and mixed embeddings."""
    rng = np.random.default_rng(0)
    first = rng.integers(len(real.truth), size=count)
    truth = real.truth[first]
    second = np.empty_like(first)
    for label in np.unique(truth):
        rows = np.flatnonzero(truth == label)
        second[rows] = rng.choice(np.flatnonzero(real.truth == label), len(rows))
    heads = [text[: len(text) // 2] for text in real.items.texts]
    tails = [text[len(text) // 2 :] for text in real.items.texts]
    texts = [heads[a] + tails[b] for a, b in zip(first.tolist(), second.tolist(), strict=True)]
    shares = torch.from_numpy(rng.random((count, 1), dtype=np.float32))
    embeddings = {}
    for name, vectors in real.items.embeddings.items():
        source = torch.tensor(vectors).float()
        embeddings[name] = made = np.empty((count, vectors.shape[1]), vectors.dtype)
        for start in range(0, count, MADE_AT_ONCE):
            part = slice(start, start + MADE_AT_ONCE)
            mixed = source[first[part]].lerp_(source[second[part]], shares[part])
            torch.from_numpy(made[part]).copy_(mixed)
    return Data(Items(texts, embeddings), truth, real.classes)


def our_round(pool: Pool, data: Data, rows: Rows) -> Rows:
    labels = Labels(rows, data.truth[rows], np.ones(len(rows)))
    return run_round(pool, data.classes, labels, Request(BATCH)).picks


def peer_round(name: str, x: NDArray[np.float32], truth: Rows) -> Callable[[Rows], Any]:
    from skactiveml import pool
    from skactiveml.classifier import SklearnClassifier

    def run(rows: Rows) -> Any:
        y = np.full(len(x), np.nan)
        y[rows] = truth[rows]
        logistic = LogisticRegression(alpha=1 / PEER_STRENGTH, max_iter=500)
        model = SklearnClassifier(logistic, classes=np.unique(truth), random_state=0).fit(x, y)
        if name in {"TypiClust", "MaxHerding"}:  # These select without the model.
            return getattr(pool, name)(random_state=0).query(x, y, batch_size=BATCH)
        strategy = (
            pool.DropQuery(random_state=0)
            if name == "DropQuery"
            else pool.UncertaintySampling("margin_sampling", random_state=0)
        )
        return strategy.query(x, y, model, fit_clf=False, batch_size=BATCH)

    return run


def median_seconds(run: Callable[[Rows], Any], case: Case) -> float:
    """Every repeat has other labels, so nothing fitted can be reused. All sides get the same."""
    seconds: list[float] = []
    while len(seconds) < MAX_REPEATS and sum(seconds) < REPEAT_SECONDS:
        rows = np.random.default_rng(len(seconds)).permutation(case.items)[: case.labels]
        started = time.perf_counter()
        picks = run(rows)
        seconds.append(time.perf_counter() - started)
        assert len(picks) == BATCH
    return statistics.median(seconds)


def measure(real: Data, case: Case, threads: int) -> Timing:
    torch.set_num_threads(threads)
    threadpool_limits(threads)
    warnings.filterwarnings("ignore", module="sklearn|skactiveml")
    if case.real:
        rows = np.arange(case.items)
        data = Data(real.items.take(rows), real.truth[rows], real.classes)
    else:
        data = synthesise(real, case.items)
    started = time.perf_counter()
    pool = prepare_pool(data.items)
    preparation = time.perf_counter() - started
    ours = median_seconds(partial(our_round, pool, data), case)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peers = {}
    if case.peers:
        x = next(iter(data.items.embeddings.values()))[:, :PEER_WIDTH].astype(np.float32)
        x /= np.linalg.norm(x, axis=1, keepdims=True)
        for name in PEERS:
            if name != "MaxHerding" or case.items <= MAX_HERDING_ITEMS:
                peers[name] = median_seconds(peer_round(name, x, data.truth), case)
    return Timing(case, preparation, ours, peers, peak * (1 if sys.platform == "darwin" else 1024))


def in_own_process(function: Callable[..., Any], *arguments: object) -> Any:
    """Keeps one case's peak memory, and the encoders', out of the next one's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(function, *arguments).result()


def table_row(timing: Timing) -> str:
    case = timing.case
    cells = [
        f"{case.items:,} {'banking77' if case.real else 'synthetic'}",
        f"{case.labels:,}",
        f"**{timing.ours:.2f} s**",
        *(
            f"{timing.peers[name]:.2f} s ({timing.peers[name] / timing.ours:.1f}×)"
            if name in timing.peers
            else "not run"
            for name in PEERS
        ),
        f"{timing.preparation:.1f} s",
        f"{timing.peak_bytes / 1e9:.1f} GB",
    ]
    return f"| {' | '.join(cells)} |"


@click.command(help=__doc__)
@data_argument
@click.option("--threads", type=click.IntRange(min=1), default=1, help="For both sides.")
@click.option("--quick", is_flag=True, help="Small pools, only to check that it runs.")
@click.option("--alone", is_flag=True, help="Without the peer.")
@encoder_option
def main(data: Path, threads: int, quick: bool, alone: bool, encoders: tuple[str, ...]) -> None:
    if not (alone or find_spec("skactiveml")):
        raise click.ClickException("The peer is missing: pip install scikit-activeml==1.0.1")
    real = in_own_process(load, data, encoders)
    header = ["pool", "labels", "Goldloop", *PEERS, "our preparation", "our peak memory"]
    click.echo(f"| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for case in QUICK if quick else FULL:
        case = replace(case, peers=case.peers and not alone)
        click.echo(table_row(in_own_process(measure, real, case, threads)))
    peer = "none"
    if not alone:
        release = version("scikit-activeml")
        peer = f"scikit-activeml {release} with logistic regression on {PEER_WIDTH} dimensions"
    click.echo(
        f"\nRefit, score and select {BATCH}; {len(real.classes.texts)} classes; the median of up "
        f"to {MAX_REPEATS} rounds. In brackets: the peer's time over ours. Preparation is once a "
        "pool. Peak memory is the whole process, with texts and embeddings.\n"
        f"Goldloop scores a fresh random sample of a large pool, and the peer all of it. "
        f"Goldloop: {', '.join(real.items.embeddings)} and the texts, on {best_device()}. Peer: "
        f"{peer}. Threads: {threads}, on {platform.system()} {platform.machine()}."
    )


if __name__ == "__main__":
    main()
