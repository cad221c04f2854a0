"""The default head: kernel ridge regression on a blend of views that the labels choose."""

from dataclasses import dataclass

import torch

from goldloop_workers.learning.calibration import Calibration, calibrate
from goldloop_workers.learning.pool import Pool
from goldloop_workers.learning.ridge import Solution, solve
from goldloop_workers.learning.tuning import Examples, Settings, tune
from goldloop_workers.learning.views import Blend, blend_views

FEATURE_WIDTH = 384
SELF_TRAINING_LABELS = 512  # With more, it no longer helps.
SELF_TRAINING_ITEMS = 4096
GUESS_SHARPNESS = 3.0  # For scores scaled to unit variance.


@dataclass(frozen=True, eq=False)
class Trend:
    """Linear scores from the pool's own clusters, which the kernel then only has to correct."""

    slopes: torch.Tensor  # [d, K]
    intercepts: torch.Tensor  # [K]

    def scores(self, features: torch.Tensor) -> torch.Tensor:
        return torch.addmm(self.intercepts, features, self.slopes)


@dataclass(frozen=True, eq=False)
class Head:
    settings: Settings
    blend: Blend
    solution: Solution
    trend: Trend | None
    calibration: Calibration
    features: torch.Tensor  # [L, d] of the labelled items
    out_of_fold: torch.Tensor  # [L, K] probabilities

    def scores(self, features: torch.Tensor) -> torch.Tensor:
        scores = self.solution.scores(features)
        return scores if self.trend is None else scores + self.trend.scores(features)

    def predict(self, features: torch.Tensor) -> torch.Tensor:
        return self.calibration.probabilities(self.scores(features))


def fit_head(pool: Pool, examples: Examples) -> Head:
    settings = tune(examples)
    blend = blend_views(settings.weights, pool.variances, FEATURE_WIDTH)
    features = blend.join(examples.views)
    centred = examples.targets - 1 / examples.targets.shape[1]
    noise = examples.noise(settings.ridge, settings.name_ridge)
    solution = solve(features, centred, noise)

    labelled = ~examples.is_name
    targets = (examples.targets * examples.weights[:, None])[labelled]
    calibration = calibrate(solution.left_out[labelled], targets)
    # Taken before self-training, through which a label would reach its own prediction.
    out_of_fold = calibration.probabilities(solution.left_out[labelled])

    trend = None
    if len(targets) <= SELF_TRAINING_LABELS and len(targets.argmax(1).unique()) > 1:
        items = blend.join({name: v[:SELF_TRAINING_ITEMS] for name, v in pool.reference.items()})
        trend = _self_train(items, solution)
        expected = trend.scores(features)
        solution = solve(features, centred - expected, noise)
        calibration = calibrate((solution.left_out + expected)[labelled], targets)
    return Head(settings, blend, solution, trend, calibration, features[labelled], out_of_fold)


def _self_train(items: torch.Tensor, solution: Solution) -> Trend:
    """Score by nearness to the mean of the pool's items that the model puts in each class.

    A mean of many guesses is far steadier than one of a few labels, most of all when those were
    picked for lying on the boundary.
    """
    # The kernel's linear term guesses well enough, at a fraction of the cost.
    scores = items @ (solution.centres.T @ solution.coefficients)
    guesses = (GUESS_SHARPNESS * scores / scores.std().clamp(min=1e-6)).softmax(1)
    means = items.T @ guesses / guesses.sum(0).clamp(min=1e-3)
    offsets = -means.square().sum(0) / 2
    trend = Trend(means - means.mean(1, keepdim=True), offsets - offsets.mean())
    nearness = trend.scores(items)
    scale = (nearness * guesses).sum() / nearness.square().sum().clamp(min=1e-6)
    return Trend(scale * trend.slopes, scale * trend.intercepts)
