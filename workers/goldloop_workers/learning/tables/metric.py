"""The distance between records, as the labels would have it.

Columns differ in relevance far more than an encoder's axes do, and many are noise. So each column
and each text view gets a weight, and a few columns may also be mixed. All are fitted to the
marginal likelihood of the kernel head, under priors that hold them near even weights.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch.nn.functional import normalize

from goldloop_workers.learning.device import solving_device
from goldloop_workers.learning.features.readers import COLUMNS
from goldloop_workers.learning.features.views import Views, principal_axes, unwrap, wrap
from goldloop_workers.learning.items import TRAINING_ONLY
from goldloop_workers.learning.ridge import JITTER
from goldloop_workers.learning.single.tuning import Examples, descend, sample_of

STEPS = 12
STEP_SIZE = 0.3
SAMPLE_EXAMPLES = 512
MIXED_VALUES = 64  # With more, there are too many pairs for the labels to judge.
NARROWNESS = 2.0
# Among few classes a label says little, and the metric would soon fit its noise.
RIDGE_BY_CLASSES = 0.8  # The usual ridge is this over the classes.
MIN_RIDGE = 0.1
# Standard deviations of the priors. All but the last are of logarithms.
NARROWNESS_SPREAD = 0.5
RIDGE_SPREAD = 1.5
VIEW_SPREAD = 0.6
FEATURE_SPREAD = 0.6
MIXING_SPREAD = 0.5
# The classes' scores are far from independent. They count as classes to this power.
CLASS_POWER = 0.5


@dataclass(frozen=True, eq=False)
class Space:
    """What a metric has to work with: a pool's column values, then its other views."""

    names: list[str]
    owners: torch.Tensor  # [d], the feature of each column value
    widths: list[int]  # Of each view.
    sample: torch.Tensor = field(metadata=TRAINING_ONLY)  # [n, D], records of the pool
    variances: torch.Tensor  # [D]
    covariance: torch.Tensor  # [m, m], of the values that may be mixed

    def join(self, views: Views) -> torch.Tensor:
        return _join(views, self.names)


def find_space(views: Views, owners: torch.Tensor) -> Space:
    """From a sample of the pool."""
    names = sorted(views, key=lambda name: name != COLUMNS)
    values = _join(views, names)
    widths = [len(owners), *(views[name].shape[1] for name in names[1:])]
    mixed = values[:, : len(owners) if len(owners) <= MIXED_VALUES else 0]
    moments = values.square().mean(0), mixed.T @ mixed / len(mixed)
    return Space(names, owners.to(values.device), widths, values, *moments)


def _join(views: Views, names: list[str]) -> torch.Tensor:
    return torch.cat([unwrap(views[COLUMNS]), *(views[name] for name in names[1:])], 1)


@dataclass(frozen=True, eq=False)
class Metric:
    scales: torch.Tensor  # [D]
    mixing: torch.Tensor  # [m, m], of the first values
    narrowness: torch.Tensor
    ridge: torch.Tensor

    def apply(self, values: torch.Tensor) -> torch.Tensor:
        """From `Space.join` to points [N, D] that are of length 1 on average."""
        scaled, mixed = values * self.scales, len(self.mixing)
        return torch.cat([scaled[:, :mixed] @ self.mixing, scaled[:, mixed:]], 1)

    def projection(self, space: Space, width: int) -> torch.Tensor:
        """[D, width or less]: `apply`, and then a turn onto the main axes of the pool's points."""
        points, mixed = self.apply(space.sample), len(self.mixing)
        # One step of subspace iteration, from some records. It is exact unless D is over `width`.
        reach = points.T @ (points @ points[:width].T)
        basis = torch.linalg.qr(reach.to(solving_device(reach.device))).Q.to(reach.device)
        within = points @ basis
        axes = basis @ principal_axes(within.T @ within, width)
        return self.scales[:, None] * torch.cat([self.mixing @ axes[:mixed], axes[mixed:]])

    def shares(self, space: Space) -> torch.Tensor:
        """[D], each value's part in the distance."""
        shares = space.variances * self.scales**2
        shares[: len(self.mixing)] *= self.mixing.square().sum(1)
        return normalize(shares, p=1, dim=0)


def learn_metric(space: Space, examples: Examples) -> Metric:
    sample = sample_of(examples, SAMPLE_EXAMPLES)
    values = space.join(sample.views)
    features = len(torch.unique(space.owners))
    sizes = [1, 1, len(space.names), features, space.covariance.numel()]
    position = values.new_zeros(sum(sizes))
    centred = sample.targets - sample.targets.mean(0)
    usual_ridge = max(MIN_RIDGE, RIDGE_BY_CLASSES / centred.shape[1])
    classes = int((centred.abs().sum(0) > 1e-4).sum())

    def loss(position: torch.Tensor) -> torch.Tensor:
        metric = _unpack(space, torch.split(position, sizes), usual_ridge)
        points = wrap(metric.apply(values))
        gram = (metric.narrowness * (points @ points.T - 1)).exp()
        gram = gram + torch.diag(sample.noise(metric.ridge, metric.ridge) + JITTER)
        return _surprise(gram, centred) * math.pow(max(classes - 1, 1), CLASS_POWER)

    if classes:
        position = descend(loss, position, STEPS, STEP_SIZE, calm=1.0)
    return _unpack(space, torch.split(position, sizes), usual_ridge)


def _unpack(space: Space, parts: Sequence[torch.Tensor], usual_ridge: float) -> Metric:
    mixed = len(space.covariance)
    narrowness, ridge, views, features, pairs = parts
    # A priori the columns weigh as much as all the other views together.
    others = len(space.names) - 1
    usual = views.new_tensor([1.0] + [max(others, 1) ** -0.5] * others)
    by_view = usual * (VIEW_SPREAD * views).exp()
    columns = by_view[0] * (FEATURE_SPREAD * features).exp()[space.owners]
    rest = [scale.expand(width) for scale, width in zip(by_view, space.widths, strict=True)][1:]
    scales = torch.cat([columns, *rest])
    mixing = torch.eye(mixed, device=pairs.device)
    mixing = mixing + MIXING_SPREAD / max(mixed, 1) ** 0.5 * pairs.view(mixed, mixed)

    first = scales[:mixed, None] * mixing
    variance = (space.covariance @ first * first).sum()
    variance = variance + (space.variances * scales**2)[mixed:].sum()
    return Metric(
        scales / variance.clamp(min=1e-9).sqrt(),
        mixing,
        NARROWNESS * (NARROWNESS_SPREAD * narrowness[0]).exp(),
        usual_ridge * (RIDGE_SPREAD * ridge[0]).exp(),
    )


def _surprise(gram: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """A stand-in with the gradient of a Gaussian process's negative log marginal likelihood.

    That is ½ log |G| + ½ E log tr(YᵀG⁻¹Y) at the best scale. Its gradient in G has a closed form,
    which is several times as quick as going back through the factorisation.
    """
    factor = torch.linalg.cholesky(gram.detach().to(solving_device(gram.device)))
    inverse = torch.cholesky_inverse(factor).to(gram.device)
    solved = inverse @ targets
    slope = inverse - len(gram) * solved @ solved.T / (solved * targets).sum()
    return (slope * gram).sum() / 2
