"""Measure the label saving of the default learner over scikit-activeml.

    python -m benchmarks.saving DATA BASELINES [--ablate] [--figure docs/images/curves.svg]

DATA/NAME holds pool.jsonl and test.jsonl, and BASELINES/NAME.json the peer's `best` curve. Every
run is that of `goldloop simulate`: from no labels, 10 rounds of max(classes, 40) items, 3 seeds.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from html import escape
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import click
import numpy as np
import torch

from benchmarks.curves import (
    ROUNDS,
    Curve,
    batch_of,
    default_encoders,
    numbered,
    patched,
    read_set,
    saving,
    seed_curves,
)
from benchmarks.shared import FOLDER, data_argument, table
from goldloop_workers.learning.features.pool import Pool
from goldloop_workers.learning.features.readers import GRAPH, INNER, LEXICAL
from goldloop_workers.learning.features.views import Views
from goldloop_workers.learning.single.head import Head, fit_head
from goldloop_workers.learning.single.tuning import Examples
from goldloop_workers.simulator.dataset import Dataset

FIVE = ("banking77", "trec", "agnews", "polarity", "livedoor_ja")
APART = ("sms_spam", "clinc150")


@dataclass(frozen=True)
class Variant:
    """The default learner with one thing changed. `patches` name parts of its package."""

    title: str
    strategy: str = "default"
    patches: dict[str, Any] = field(default_factory=dict)
    encoders: int | None = None  # How many of the default encoders it keeps.
    numbered_classes: bool = False


@dataclass(frozen=True)
class Result:
    batch: int
    ours: Curve
    random: Curve
    peer: Curve | None


def without_views(ending: str) -> dict[str, Any]:
    """Hide views from the head, and from the choice of neighbours."""

    def fit(pool: Pool, examples: Examples) -> Head:
        kept = {name: view for name, view in examples.views.items() if not name.endswith(ending)}
        return fit_head(pool, replace(examples, views=kept))

    def outer(views: Views) -> torch.Tensor:
        return torch.cat([v for name, v in views.items() if not name.endswith((INNER, ending))], 1)

    return {"single.learner.fit_head": fit, "features.pool._outer": outer}


def without_names() -> dict[str, Any]:
    noise = Examples.noise
    return {
        "single.tuning.Examples.noise": lambda self, ridge, _: noise(self, ridge, 1e4),
        "strategies.herding.SEARCH_SHARE": 0,
    }


DEFAULT = Variant("the default")
RANDOM = Variant("random selection", strategy="random")
ABLATIONS = (
    Variant("margin sampling", strategy="margin"),
    Variant("no second encoder", encoders=1),
    Variant("no inner layers", patches=without_views(INNER)),
    Variant("no n-grams", patches=without_views(LEXICAL)),
    Variant("no neighbour graph", patches=without_views(GRAPH)),
    Variant("no tuning: even weights", patches={"single.tuning.STEPS": 0}),
    Variant("no self-training", patches={"single.head.SELF_TRAINING_LABELS": 0}),
    Variant("no class names", patches=without_names()),
    Variant("names that mean nothing", numbered_classes=True),
    Variant("no class offsets", patches={"calibration.OFFSET_ERRORS": np.inf}),
    Variant("no search for rare classes", patches={"strategies.herding.SEARCH_SHARE": 0}),
)


def run(name: str, dataset: Dataset, variant: Variant, seeds: int) -> Curve:
    dataset = numbered(dataset) if variant.numbered_classes else dataset
    encoders = default_encoders(dataset)[: variant.encoders]
    with patched(variant.patches):
        (found,) = seed_curves(dataset, encoders, (variant.strategy,), seeds)
    curve: Curve = found.scores.mean(0).tolist()
    click.echo(f"{name}, {variant.title}: {' '.join(f'{s:.1%}' for s in curve)}", err=True)
    return curve


def over_the_five(ratio: Callable[[str], float], results: dict[str, Result]) -> str:
    if not all(name in results and results[name].peer for name in FIVE):
        return ""
    return f"{geometric_mean([ratio(name) for name in FIVE]):.2f}"


def saving_table(results: dict[str, Result]) -> str:
    def over_peer(name: str) -> float:
        return saving(results[name].ours, results[name].peer or [])

    def over_random(name: str) -> float:
        return saving(results[name].ours, results[name].random)

    header = ["set", "labels a round", "round 4: peer", "Goldloop", "round 10: peer", "Goldloop"]
    rows = [[*header, "saving over the peer", "over random selection"]]
    for name, result in results.items():
        scores = [
            f"{100 * curve[number - 1]:.1f}" if curve else "not run"
            for number in (4, 10)
            for curve in (result.peer, result.ours)
        ]
        peer = f"{over_peer(name):.2f}" if result.peer else ""
        rows.append([name, str(result.batch), *scores, peer, f"{over_random(name):.2f}"])
    totals = [over_the_five(ratio, results) for ratio in (over_peer, over_random)]
    return table([*rows, ["the first five", *[""] * 5, *totals]] if totals[0] else rows)


def ablation_row(title: str, curves: dict[str, Curve], results: dict[str, Result]) -> list[str]:
    """The change in accuracy, in points, averaged over the rounds; and the saving that is left."""
    changes = [100 * (np.mean(curves[name]) - np.mean(results[name].ours)) for name in results]
    left = over_the_five(lambda name: saving(curves[name], results[name].peer or []), results)
    return [title, *(f"{round(change, 1) + 0.0:+.1f}" for change in changes), left]


PANEL_WIDTH, PANEL_HEIGHT, COLUMNS = 300, 230, 3
LINES = (
    ("Goldloop", 'stroke="#b7791f" stroke-width="3"'),
    ("Goldloop, random selection", 'stroke="#b7791f" stroke-width="1.5" stroke-dasharray="5 4"'),
    ("scikit-activeml, best with hindsight", 'stroke="#2b5c9e" stroke-width="1.5"'),
)


def panel(name: str, result: Result) -> Iterator[str]:
    curves = [100 * np.array(c) for c in (result.ours, result.random, result.peer or [])]
    shown = np.concatenate(curves)
    step = next(step for step in (1, 2, 5, 10, 20) if np.ptp(shown) <= 5 * step)
    ticks = np.arange(shown.min() // step * step, shown.max() + step, step)
    xs = np.linspace(48, PANEL_WIDTH - 20, ROUNDS)
    top, bottom = 32, PANEL_HEIGHT - 44

    def height(score: float) -> float:
        return float(np.interp(score, ticks[[0, -1]], [bottom, top]))

    yield f'<text x="{xs[0]}" y="20" font-weight="bold" font-size="14">{escape(name)}</text>'
    for tick in ticks:
        yield f'<path d="M{xs[0]} {height(tick):.1f}H{xs[-1]}" stroke="#e4e4e4"/>'
        yield f'<text x="42" y="{height(tick) + 4:.1f}" text-anchor="end">{tick:.0f}%</text>'
    for number in range(2, ROUNDS + 1, 2):
        place = f'x="{xs[number - 1]:.1f}" y="{bottom + 16}" text-anchor="middle"'
        yield f"<text {place}>{number * result.batch}</text>"
    yield f'<text x="{xs.mean():.0f}" y="{bottom + 31}" text-anchor="middle">labels</text>'
    for curve, (_, style) in zip(curves, LINES, strict=True):
        points = " ".join(f"{x:.1f},{height(y):.1f}" for x, y in zip(xs, curve, strict=False))
        yield f'<polyline points="{points}" fill="none" {style}/>'


def figure(results: dict[str, Result]) -> str:
    """Test accuracy against labels, as SVG, for the sets that the peer ran on."""
    shown = {name: result for name, result in results.items() if result.peer}
    width, height = COLUMNS * PANEL_WIDTH, 36 + PANEL_HEIGHT * -(-len(shown) // COLUMNS)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
        'font-family="sans-serif" font-size="12" fill="#333">',
        "<title>Test accuracy against the number of labels</title>",
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
    ]
    for position, (title, style) in enumerate(LINES):
        left = 48 + position * PANEL_WIDTH
        parts += [f'<path d="M{left} 18h24" {style}/><text x="{left + 30}" y="22">{title}</text>']
    for position, (name, result) in enumerate(shown.items()):
        row, column = divmod(position, COLUMNS)
        place = f"translate({column * PANEL_WIDTH} {36 + row * PANEL_HEIGHT})"
        parts += [f'<g transform="{place}">', *panel(name, result), "</g>"]
    return "\n".join([*parts, "</svg>\n"])


@click.command(help=__doc__)
@data_argument
@click.argument("baselines", type=FOLDER)
@click.option("--set", "names", multiple=True, default=FIVE + APART, help="Only these sets.")
@click.option("--seeds", type=click.IntRange(min=1), default=3)
@click.option("--ablate", is_flag=True, help="Also take each ingredient away in turn.")
@click.option("--figure", "figure_path", type=Path, help="Write the curves here, as SVG.")
def main(
    data: Path,
    baselines: Path,
    names: tuple[str, ...],
    seeds: int,
    ablate: bool,
    figure_path: Path | None,
) -> None:
    sets = {n: read_set(data / n) for n in names}
    results = {}
    for name, dataset in sets.items():
        path = baselines / f"{name}.json"
        peer = json.loads(path.read_text())["best"] if path.exists() else None
        ours, random = (run(name, dataset, variant, seeds) for variant in (DEFAULT, RANDOM))
        results[name] = Result(batch_of(dataset), ours, random, peer)
    click.echo(saving_table(results))
    if figure_path:
        figure_path.write_text(figure(results), encoding="utf-8")
    if ablate:
        rows = [["change", *sets, "saving on the five"]]
        rows.append(ablation_row(RANDOM.title, {n: r.random for n, r in results.items()}, results))
        for variant in ABLATIONS:
            curves = {name: run(name, dataset, variant, seeds) for name, dataset in sets.items()}
            rows.append(ablation_row(variant.title, curves, results))
        click.echo(table(rows))


if __name__ == "__main__":
    main()
