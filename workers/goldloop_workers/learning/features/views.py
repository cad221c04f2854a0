"""Views: several short descriptions of each item, and the blend that makes them one."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch.nn.functional import normalize

from goldloop_workers.learning.device import solving_device

AXIS_ITEMS = 4096

# By name, unit rows [N, width] whose columns come in order of falling variance.
Views = dict[str, torch.Tensor]


@dataclass(frozen=True, eq=False)
class Axes:
    """The mean and principal axes of one kind of vector in the pool."""

    origin: torch.Tensor  # [d], from which a vector's direction is taken
    mean: torch.Tensor  # [d]
    directions: torch.Tensor  # [d, width]

    def project(self, vectors: torch.Tensor) -> torch.Tensor:
        """Unit rows [N, width]. A row of zeros stands for "unknown", and stays so."""
        known = vectors.any(1, keepdim=True)
        return normalize((normalize(vectors - self.origin) - self.mean) @ self.directions) * known


def find_axes(vectors: torch.Tensor, width: int, *, lengths_matter: bool = False) -> Axes:
    """From the first rows, which should come in random order."""
    # Seen from the middle of the pool, a short vector and a long one point different ways.
    origin = vectors[:AXIS_ITEMS].mean(0) * lengths_matter
    sample = normalize(vectors[:AXIS_ITEMS] - origin)
    mean = sample.mean(0)
    sample = (sample - mean).to(solving_device(vectors.device))
    return Axes(origin, mean, principal_axes(sample.T @ sample, width).to(vectors.device))


def principal_axes(covariance: torch.Tensor, width: int) -> torch.Tensor:
    """[d, width], in order of falling variance."""
    _, directions = torch.linalg.eigh(covariance.to(solving_device(covariance.device)).double())
    axes: torch.Tensor = directions.flip(1)[:, :width].float().to(covariance.device)
    return axes


@dataclass(frozen=True, eq=False)
class Globe:
    """For measurements, where a vector's length says as much as its direction."""

    mean: torch.Tensor  # [d]

    def project(self, vectors: torch.Tensor) -> torch.Tensor:
        return wrap(vectors - self.mean)


def wrap(points: torch.Tensor) -> torch.Tensor:
    """Points [N, d] as unit rows [N, 1 + d], by stereographic projection, which loses nothing.

    Near points stay near. Those of length 1 land on the equator, as if they had been normalised.
    """
    squares = points.square().sum(1, keepdim=True)
    return torch.cat([1 - squares, 2 * points], 1) / (1 + squares)


def unwrap(view: torch.Tensor) -> torch.Tensor:
    return view[:, 1:] / (1 + view[:, :1]).clamp(min=1e-6)


@dataclass(frozen=True, eq=False)
class Seen:
    """Some items as a head reads them."""

    views: Views
    features: torch.Tensor  # [N, d], the blend of the views


@dataclass(frozen=True)
class Blend:
    """Each view's share of the similarity between two items, and how many columns it keeps."""

    weights: dict[str, float]
    widths: dict[str, int]

    def join(self, views: Views) -> torch.Tensor:
        """Unit features [N, d]."""
        parts = [views[name][:, : self.widths[name]] * w**0.5 for name, w in self.weights.items()]
        return normalize(torch.cat(parts, 1))

    def see(self, views: Views) -> Seen:
        return Seen(views, self.join(views))


def blend_views(
    weights: Mapping[str, float], variances: Mapping[str, torch.Tensor], width: int
) -> Blend:
    """Keep the `width` columns that vary most once weighted: a round's time grows with them."""
    weighted = [weight * variances[name] for name, weight in weights.items()]
    owners = torch.cat([torch.full((len(each),), i) for i, each in enumerate(weighted)])
    kept = owners[torch.cat(weighted).argsort(descending=True, stable=True)[:width]]
    widths = kept.bincount(minlength=len(weights)).tolist()
    return Blend(dict(weights), dict(zip(weights, widths, strict=True)))
