"""The default head: kernel ridge regression on a blend of views that the labels choose."""

from dataclasses import dataclass, field, replace

import torch

from goldloop_workers.learning.calibration import Calibration, calibrate
from goldloop_workers.learning.features.pool import Pool
from goldloop_workers.learning.features.views import Blend, Seen, blend_views
from goldloop_workers.learning.items import TRAINING_ONLY
from goldloop_workers.learning.ridge import Solution, inverse_root, solve
from goldloop_workers.learning.single.tuning import Examples, Settings, tune
from goldloop_workers.learning.tables.forest import Forest

FEATURE_WIDTH = 384
SELF_TRAINING_LABELS = 512  # With more, it no longer helps.
SELF_TRAINING_ITEMS = 4096
GUESS_SHARPNESS = 3.0  # For scores scaled to unit variance.
SHRINKAGE = 5.0  # Added to the covariance within classes, in units of its mean variance.
# With few classes each class's mean rests on many items, and the labels have less to correct.
# The ridge is multiplied by 1 + this / classes.
TREND_TRUST = 8.0


@dataclass(frozen=True, eq=False)
class Trend:
    """Linear scores learned from the pool, which the kernel then only has to correct."""

    slopes: torch.Tensor  # [d, K]
    intercepts: torch.Tensor  # [K]

    def scores(self, features: torch.Tensor) -> torch.Tensor:
        return torch.addmm(self.intercepts, features, self.slopes)


@dataclass(frozen=True, eq=False)
class Head:
    settings: Settings = field(metadata=TRAINING_ONLY)
    blend: Blend
    solution: Solution
    trend: Trend | None
    calibration: Calibration
    features: torch.Tensor = field(metadata=TRAINING_ONLY)  # [L, d] of the labelled items
    names: torch.Tensor = field(metadata=TRAINING_ONLY)  # [K, d] of the classes' names
    out_of_fold: torch.Tensor = field(metadata=TRAINING_ONLY)  # [L, K] probabilities
    forest: Forest | None = None  # For tables.
    forest_share: float = 0.0

    def scores(self, seen: Seen) -> torch.Tensor:
        scores = self.solution.scores(seen.features)
        if self.trend is not None:
            scores += self.trend.scores(seen.features)
        if self.forest is not None:
            scores.lerp_(self.forest.scores(seen.views), self.forest_share)
        return scores

    def predict(self, seen: Seen) -> torch.Tensor:
        return self.calibration.probabilities(self.scores(seen))


def fit_head(pool: Pool, examples: Examples) -> Head:
    settings = tune(examples)
    blend = blend_views(settings.weights, pool.variances, FEATURE_WIDTH)
    features = blend.join(examples.views)
    class_count = examples.targets.shape[1]
    centred = examples.targets - 1 / class_count
    noise = examples.noise(settings.ridge, settings.name_ridge)
    solution = solve(features, centred, noise)

    labelled = ~examples.is_name
    targets = (examples.targets * examples.weights[:, None])[labelled]
    calibration = calibrate(solution.left_out[labelled], targets)
    # Taken before self-training, through which a label would reach its own prediction.
    out_of_fold = calibration.probabilities(solution.left_out[labelled])

    trend = None
    if len(targets) <= SELF_TRAINING_LABELS and len(torch.unique(targets.argmax(1))) > 1:
        items = blend.join({name: v[:SELF_TRAINING_ITEMS] for name, v in pool.reference.items()})
        trend = _self_train(items, solution.scores(items))
        expected = trend.scores(features)
        solution = solve(features, centred - expected, noise * (1 + TREND_TRUST / class_count))
        again = calibrate((solution.left_out + expected)[labelled], targets)
        # For the same reason these scores flatter the model, so they may only make it less sure.
        calibration = replace(again, sharpness=min(again.sharpness, calibration.sharpness))
    names = features[examples.is_name]
    return Head(
        settings, blend, solution, trend, calibration, features[labelled], names, out_of_fold
    )


def _self_train(items: torch.Tensor, scores: torch.Tensor) -> Trend:
    """Linear discriminant analysis of the pool's items [N, d], classed by the model's scores.

    A mean of many guesses is far steadier than one of a few labels, most of all when those were
    picked for lying on the boundary.
    """
    guesses = (GUESS_SHARPNESS * scores / scores.std().clamp(min=1e-6)).softmax(1)
    sizes = guesses.sum(0).clamp(min=1e-3)
    means = items.T @ guesses / sizes  # [d, K]
    within = (items.T @ items - (means * sizes) @ means.T) / len(items)
    within.diagonal().add_(SHRINKAGE * within.diagonal().mean().clamp(min=1e-5))
    root = inverse_root(within)
    slopes = root.T @ (root @ means)
    slopes = slopes - slopes.mean(1, keepdim=True)

    # Put on the scale of the targets by least squares, around each class's share of the pool.
    offsets = -(root @ means).square().sum(0) / 2
    linear = items @ slopes + offsets - offsets.mean()
    scale = (linear * guesses).sum() / linear.square().sum().clamp(min=1e-6)
    shares = guesses.mean(0) - 1 / guesses.shape[1]
    return Trend(scale * slopes, shares - scale * items.mean(0) @ slopes)
