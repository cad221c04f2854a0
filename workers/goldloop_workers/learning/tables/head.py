"""The head for tables: kernel ridge on a learned metric, and a forest, as the labels prefer."""

from dataclasses import dataclass, replace

import torch
from torch.nn.functional import normalize

from goldloop_workers.learning.calibration import best_sharpness, calibrate
from goldloop_workers.learning.features.graph import Graph, build_graph
from goldloop_workers.learning.features.pool import Pool
from goldloop_workers.learning.features.readers import COLUMNS, GRAPH
from goldloop_workers.learning.features.views import Blend, Views, wrap
from goldloop_workers.learning.ridge import EXACT_LABELS, Solution, solve
from goldloop_workers.learning.single.head import FEATURE_WIDTH, Head
from goldloop_workers.learning.single.tuning import Examples, Settings
from goldloop_workers.learning.tables.columns import Columns
from goldloop_workers.learning.tables.forest import fit_forest
from goldloop_workers.learning.tables.metric import (
    SAMPLE_EXAMPLES,
    Metric,
    Space,
    find_space,
    learn_metric,
)

SPACE_ITEMS = 2048
GRAPH_ITEMS = 8192
GRAPH_WIDTH = 48
GRAPH_WEIGHT = 1.5
FOLDS = 3
FOREST_LABELS = 8
SHARES = 11  # From all kernel to all forest.
MIN_SHARE = 0.05  # Less is not worth running the forest for.
MAX_JUDGES = 2048


@dataclass(frozen=True, eq=False)
class TableBlend(Blend):
    """Records under a learned metric, beside the same smoothed over that metric's own graph."""

    space: Space
    projection: torch.Tensor  # [D, width], onto the metric's main axes
    graph: Graph | None
    relevance: dict[str, float]  # Each column's and text view's share of the distance.

    def join(self, views: Views) -> torch.Tensor:
        points = self.space.join(views) @ self.projection
        if self.graph is None:
            return wrap(points)
        smooth = self.graph.smooth(wrap(points[:, :GRAPH_WIDTH]))
        return normalize(torch.cat([wrap(points), GRAPH_WEIGHT * smooth], 1))


@dataclass(frozen=True, eq=False)
class TableKernel:
    settings: Settings
    blend: TableBlend
    features: torch.Tensor  # [E, d]
    solution: Solution


def fit_table_kernel(pool: Pool, examples: Examples, outputs: torch.Tensor) -> TableKernel:
    """Learn the metric from the examples' targets, and fit `outputs` [E, K] with it."""
    columns = pool.describer.reader.columns
    assert columns is not None
    own = {name: view[:GRAPH_ITEMS] for name, view in pool.reference.items() if name != GRAPH}
    space = find_space({name: view[:SPACE_ITEMS] for name, view in own.items()}, columns.owners)
    metric = learn_metric(space, examples)
    projection = metric.projection(space, FEATURE_WIDTH)
    graph = None
    if len(outputs) <= EXACT_LABELS:  # With many labels it adds nothing.
        graph, _ = build_graph(wrap(space.join(own) @ projection[:, :GRAPH_WIDTH]))
    shares = torch.split(metric.shares(space).cpu(), space.widths)
    by_view = dict(zip(space.names, shares, strict=True))
    weights = {name: float(part.sum()) for name, part in by_view.items()}
    widths = dict(zip(space.names, space.widths, strict=True))
    blend = TableBlend(weights, widths, space, projection, graph, _relevance(columns, by_view))

    features = blend.join(examples.views)
    solution = _solve(metric, features, examples, outputs)
    # With few labels, each has shaped the metric enough to flatter its own leave-one-out score.
    if FOLDS <= len(outputs) <= FOLDS * SAMPLE_EXAMPLES:
        solution = replace(solution, left_out=_cross_fitted(space, examples, outputs))
    ridge = float(metric.ridge)
    return TableKernel(Settings(weights, ridge, ridge), blend, features, solution)


def _relevance(columns: Columns, by_view: dict[str, torch.Tensor]) -> dict[str, float]:
    relevance = {name: float(part.sum()) for name, part in by_view.items() if name != COLUMNS}
    for owner, share in zip(columns.owners.tolist(), by_view[COLUMNS].tolist(), strict=True):
        name = columns.features[owner].column
        relevance[name] = relevance.get(name, 0) + share
    return relevance


def _solve(metric: Metric, points: torch.Tensor, examples: Examples, y: torch.Tensor) -> Solution:
    noise = examples.noise(metric.ridge, metric.ridge)
    return solve(points, y, noise, float(metric.narrowness))


def _cross_fitted(space: Space, examples: Examples, outputs: torch.Tensor) -> torch.Tensor:
    """Leave-one-out scores, each under a metric that was learned without that example."""
    folds = torch.randperm(len(outputs), generator=torch.Generator().manual_seed(0)) % FOLDS
    values, left_out = space.join(examples.views), torch.empty_like(outputs)
    for fold in range(FOLDS):
        held = (folds == fold).to(outputs.device)
        metric = learn_metric(space, examples.take(~held))
        points = wrap(metric.apply(values))
        left_out[held] = _solve(metric, points, examples, outputs).left_out[held]
    return left_out


def fit_table_head(pool: Pool, examples: Examples, seed: int) -> Head:
    centred = examples.targets - 1 / examples.targets.shape[1]
    kernel = fit_table_kernel(pool, examples, centred)
    targets = examples.targets * examples.weights[:, None]
    left_out, forest, share = kernel.solution.left_out, None, 0.0
    if len(targets) >= FOREST_LABELS:
        views = {name: examples.views[name] for name in kernel.blend.weights}
        forest = fit_forest(views, centred, examples.weights, seed)
        share = _forest_share(left_out, forest.left_out, targets)
        left_out = left_out.lerp(forest.left_out, share)
    calibration = calibrate(left_out, targets)
    return Head(
        settings=kernel.settings,
        blend=kernel.blend,
        solution=kernel.solution,
        trend=None,
        calibration=calibration,
        features=kernel.features,
        names=kernel.features[:0],
        out_of_fold=calibration.probabilities(left_out),
        forest=forest if share else None,
        forest_share=share,
    )


def _forest_share(kernel: torch.Tensor, forest: torch.Tensor, targets: torch.Tensor) -> float:
    """The shares, averaged by how well each predicts the labels out of fold."""
    step = 1 + len(targets) // MAX_JUDGES
    kernel, forest, targets = kernel[::step], forest[::step], targets[::step]

    def likelihood(share: float) -> float:
        scores = kernel.lerp(forest, share)
        return float((targets * (best_sharpness(scores, targets) * scores).log_softmax(1)).sum())

    shares = torch.linspace(0, 1, SHARES)
    beliefs = torch.tensor([likelihood(share) for share in shares.tolist()]).softmax(0)
    share = round(float(beliefs @ shares), 2)
    return share if share >= MIN_SHARE else 0.0
