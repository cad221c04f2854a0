"""Measure the label saving of the multi-label learner over one-versus-rest logistic regression.

    python -m benchmarks.multilabel DATA [--ablate]

DATA/NAME holds pool.jsonl and test.jsonl. Our runs are those of `goldloop simulate`: from no
labels, 10 rounds of max(classes, 40) items, 3 seeds. The peer's curves are kept on disk.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import click
import numpy as np
import torch

from benchmarks.curves import (
    ROUNDS,
    batch_of,
    default_encoders,
    encoded,
    numbered,
    patched,
    read_set,
    saving,
    seed_curves,
)
from benchmarks.shared import data_argument, table
from goldloop.errors import Refusal
from goldloop_workers.learning.multilabel.hierarchy import Hierarchy
from goldloop_workers.learning.multilabel.stacking import Prior
from goldloop_workers.learning.multilabel.targets import marks_of
from goldloop_workers.simulator.dataset import Dataset
from goldloop_workers.simulator.results import Curve
from goldloop_workers.standalone.encoding import cache_folder

SETS = ("nlupp_banking", "goemotions", "reuters21578")
SOLVER_GAP = 0.03  # The most that the peer's probabilities may differ from scikit-learn's.
SILENT = Prior(0, 1e-4, 1e-4)
ABLATIONS: dict[str, dict[str, Any]] = {
    "the kernel alone": {"multilabel.evidence.text_witnesses": lambda *_: []},
    "no rival class": {"multilabel.head.RIVAL": SILENT},
    "every threshold 0.5": {
        "multilabel.learner.tune_thresholds": lambda pool, *_: [0.5] * pool.shape[1]
    },
    "no preference for rare classes": {
        "multilabel.selection.RARITY": 0,
        "multilabel.selection.SEARCH_SHARE": 0,
    },
}


@dataclass(frozen=True, eq=False)
class Result:
    batch: int
    encoders: list[str]
    ours: Curve
    random: Curve
    peers: dict[str, np.ndarray]  # By encoder, strategy and setting: [rounds, thresholds].

    def peer(self, thresholds: int | None = 1) -> list[float]:
        """The best of all the peer's runs at each round, over its first few thresholds."""
        best: list[float] = np.stack([*self.peers.values()])[..., :thresholds].max((0, 2)).tolist()
        return best

    def over(self, other: list[float]) -> float:
        return saving(mean(self.ours), other)


def mean(curve: Curve) -> list[float]:
    scores: list[float] = curve.scores.mean(0).tolist()
    return scores


def run_peer(dataset: Dataset, encoder: str, seeds: int) -> dict[str, np.ndarray]:
    """Every strategy and setting on one encoder, averaged over the seeds."""
    from benchmarks import multilabel_peer as peer

    parts = (dataset.pool, dataset.test)
    inputs = [encoder, seeds, Path(peer.__file__).read_text(), [(p.texts, p.truth) for p in parts]]
    path = cache_folder() / f"peer-{hashlib.sha256(json.dumps(inputs).encode()).hexdigest()}.json"
    if not path.exists():
        items, test, _ = encoded(dataset, [encoder])
        x, held = peer.standardise(items.embeddings[encoder], test.embeddings[encoder])
        # The test file may hold classes that the pool lacks.
        count = 1 + max(each for part in parts for value in part.truth for each in value)
        y, right = (marks_of(p.truth, Hierarchy(count, {}), torch.device("cpu")) for p in parts)
        if (gap := peer.check_fit(x[:600], y[:600])) > SOLVER_GAP:
            raise Refusal(f"The peer's probabilities are {gap:.3f} from scikit-learn's.")
        curves = {}
        for (name, query), setting in product(peer.QUERIES.items(), peer.SETTINGS):
            plan = (query, setting, batch_of(dataset), ROUNDS)
            runs = [peer.replay((x, y), (held, right), *plan, seed) for seed in range(seeds)]
            curves[f"{encoder}, {name}, {setting}"] = np.mean(runs, 0).tolist()
        path.write_text(json.dumps(curves))
    return {name: np.array(curve) for name, curve in json.loads(path.read_text()).items()}


def measure(name: str, dataset: Dataset, chosen: tuple[str, ...], seeds: int) -> Result:
    encoders = list(chosen) or default_encoders(dataset)
    ours, random = seed_curves(dataset, encoders, ("default", "random"), seeds)
    peers = {}
    for encoder in encoders:
        peers |= run_peer(dataset, encoder, seeds)
    result = Result(batch_of(dataset), encoders, ours, random, peers)
    best = max(peers, key=lambda each: peers[each][-1, 0])
    lines = {"default": mean(ours), "random": mean(random), f"peer ({best})": result.peer()}
    for title, curve in (lines | {"peer, any threshold": result.peer(None)}).items():
        click.echo(f"{name}, {title}: {' '.join(f'{s:.1%}' for s in curve)}", err=True)
    return result


SAVINGS: dict[str, Callable[[Result], float]] = {
    "saving over the peer": lambda result: result.over(result.peer()),
    "over the peer at its best threshold": lambda result: result.over(result.peer(None)),
    "over random selection": lambda result: result.over(mean(result.random)),
}
SCORES: dict[str, Callable[[Result], float]] = {
    "micro-F1, round 4: peer": lambda result: result.peer()[3],
    "micro-F1, round 4: Goldloop": lambda result: mean(result.ours)[3],
    "micro-F1, round 10: peer": lambda result: result.peer()[-1],
    "micro-F1, round 10: Goldloop": lambda result: mean(result.ours)[-1],
    "macro-F1, round 10: random selection": lambda result: result.random.macro_f1[:, -1].mean(),
    "macro-F1, round 10: Goldloop": lambda result: result.ours.macro_f1[:, -1].mean(),
}


def saving_table(results: dict[str, Result]) -> str:
    each = results.values()
    rows = [["", *results, "geometric mean"], ["labels a round", *(str(r.batch) for r in each), ""]]
    for title, score in SCORES.items():
        rows.append([title, *(f"{100 * score(result):.1f}" for result in each), ""])
    for title, ratio in SAVINGS.items():
        ratios = [ratio(result) for result in each]
        rows.append([title, *(f"{r:.2f}" for r in (*ratios, geometric_mean(ratios)))])
    seconds = (f"{result.ours.seconds.mean(0).max():.2f}" for result in each)
    return table([*rows, ["slowest round, seconds", *seconds, ""]])


def ablation_table(sets: dict[str, Dataset], results: dict[str, Result], seeds: int) -> str:
    """The change in micro- and macro-F1, in points, averaged over the rounds."""

    def row(title: str, change: Callable[[Dataset], Dataset] = lambda same: same) -> list[str]:
        cells, ratios = [], []
        for name, result in results.items():
            (curve,) = seed_curves(change(sets[name]), result.encoders, ("default",), seeds)
            micro = 100 * (curve.scores.mean() - result.ours.scores.mean())
            macro = 100 * (curve.macro_f1.mean() - result.ours.macro_f1.mean())
            cells.append(f"{micro:+.1f} / {macro:+.1f}")
            ratios.append(saving(mean(curve), result.peer()))
        return [title, *cells, f"{geometric_mean(ratios):.2f}"]

    rows = [["change", *sets, "saving"], row("names that mean nothing", numbered)]
    for title, patches in ABLATIONS.items():
        with patched(patches):
            rows.append(row(title))
    return table(rows)


@click.command(help=__doc__)
@data_argument
@click.option("--set", "names", multiple=True, default=SETS, help="Only these sets.")
@click.option("--encoder", "encoders", multiple=True, help="For both sides; not the defaults.")
@click.option("--seeds", type=click.IntRange(min=1), default=3)
@click.option("--ablate", is_flag=True, help="Also take each ingredient away in turn.")
def main(
    data: Path,
    names: tuple[str, ...],
    encoders: tuple[str, ...],
    seeds: int,
    ablate: bool,
) -> None:
    sets = {n: read_set(data / n) for n in names}
    results = {name: measure(name, dataset, encoders, seeds) for name, dataset in sets.items()}
    click.echo(saving_table(results))
    if ablate:
        click.echo(ablation_table(sets, results, seeds))


if __name__ == "__main__":
    main()
