"""The learning curve ahead: errors fall as a power of the labels, towards a floor.

A few noisy points fit many such curves, so all are kept, each by how well it fits.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from goldloop.estimates.sampling import Counts, Floats, residuals
from goldloop.stats import Estimate, f1
from goldloop.tasks.marks import Packed
from goldloop.tasks.tally import shared

BAND = 0.9
MIN_POINTS, MIN_ITEMS = 3, 50
MIN_GROWTH = 1.5
MOST_POINTS = 10
# Only rounds with at least this share of today's labels say much about the slope from here.
EARLIEST = 1 / 16
HORIZON = 10  # Times today's labels.
DRAWS = 1_000

# A priori the power is log-normal, and the floor is anywhere between none and today's errors.
USUAL_POWER, POWER_SPREAD = 0.7, 0.6
# How far a model strays from the curve, as a share of its errors: today's, and in addition for
# each e-fold of labels away from today.
STRAY, STRAY_AHEAD = 0.05, 0.08

_POWERS, _FLOORS = (
    each.ravel()
    for each in np.meshgrid(USUAL_POWER * np.exp(np.linspace(-2, 2, 21)), np.linspace(0, 0.98, 25))
)


@dataclass(frozen=True, eq=False)
class Forecast:
    """Each array is [DRAWS], and each draw is one plausible curve."""

    labels: int
    n: int
    errors: Floats  # Today's.
    floors: Floats
    powers: Floats
    luck: Floats  # [2, DRAWS], standard normal

    def _errors(self, labels: float) -> Floats:
        times = max(labels / self.labels, 1)
        stray = STRAY * self.luck[0] + STRAY_AHEAD * np.sqrt(np.log(times)) * self.luck[1]
        errors: Floats = self.errors * _shape(times, self.floors, self.powers) * np.exp(stray)
        return errors.clip(0, 1)

    def _band(self, draws: Floats) -> Estimate:
        middle, low, high = np.quantile(draws, [0.5, (1 - BAND) / 2, (1 + BAND) / 2]).tolist()
        return Estimate(middle, low, high, self.n)

    def at(self, labels: float) -> Estimate:
        return self._band(1 - self._errors(labels))

    def gain(self, labels: float) -> Estimate:
        return self._band(self._errors(self.labels) - self._errors(labels))

    def labels_to_reach(self, score: float) -> list[int | None]:
        """At the earliest, likeliest and latest. None is beyond the horizon."""
        ahead = self.labels * np.geomspace(1, HORIZON, 60)
        reached = np.array([(1 - self._errors(each) >= score).mean() for each in ahead])
        shares = ((1 - BAND) / 2, 0.5, (1 + BAND) / 2)
        return [next(map(round, ahead[reached >= share].tolist()), None) for share in shares]


def _shape(times: Floats | float, floors: Floats, powers: Floats) -> Floats:
    return floors + (1 - floors) * times**-powers


def points_for(labels: Sequence[int]) -> list[int]:
    """The places of the rounds to fit: the latest of each size, thinned evenly by ratio."""
    today = labels[-1]
    latest = {n: place for place, n in enumerate(labels) if 0 < EARLIEST * today <= n <= today}
    sizes = np.array(sorted(latest))
    if len(sizes) > MOST_POINTS:
        wanted = np.geomspace(sizes[0], today, MOST_POINTS)
        sizes = np.unique(sizes[np.abs(sizes[:, None] - wanted).argmin(0)])
    return [latest[size] for size in sizes.tolist()]


def has_grown(labels: Sequence[int]) -> bool:
    """Whether the `points_for` some rounds show a slope."""
    return len(labels) >= MIN_POINTS and labels[-1] >= MIN_GROWTH * labels[0]


def forecast(labels: Sequence[int], counts: Counts, weights: Floats) -> Forecast | None:
    """From the `points_for` some rounds, with `counts` [R, n, 3]. None if they are too few."""
    n = counts.shape[1]
    if n < MIN_ITEMS or not has_grown(labels):
        return None
    scores, parts = residuals(counts, weights)
    errors, times = np.maximum(1 - scores, 0.5 / n), np.array(labels) / labels[-1]
    # All rounds share one test sample, so their errors move together: a slope is known far better
    # than a level. Half an item keeps a flawless score from being certain.
    stray = errors**2 * (STRAY**2 - STRAY_AHEAD**2 * np.log(times))
    precision = np.linalg.inv(parts @ parts.T + np.diag(stray) + 0.5 / n**2)

    shapes = _shape(times, _FLOORS[:, None], _POWERS[:, None])  # [curves, R]
    certainty = np.einsum("cr,rs,cs->c", shapes, precision, shapes)
    levels = shapes @ precision @ errors / certainty
    fit = levels**2 * certainty - np.log(certainty)
    fit -= (np.log(_POWERS / USUAL_POWER) / POWER_SPREAD) ** 2
    chances = np.exp((fit - fit.max()) / 2)

    rng = np.random.default_rng(0)
    drawn = rng.choice(len(chances), DRAWS, p=chances / chances.sum())
    today = rng.normal(levels[drawn], certainty[drawn] ** -0.5).clip(0.1 / n, 1)
    luck = rng.standard_normal((2, DRAWS))
    return Forecast(labels[-1], n, today, _FLOORS[drawn], _POWERS[drawn], luck)


def stability(earlier: Packed, later: Packed, *, exact: bool) -> float:
    """How alike two models answer the same items: Cohen's kappa, or else the F1 between them."""
    agreed = float(f1(np.array([shared(earlier, later).sum(), len(earlier), len(later)])))
    if not exact or agreed == 1:
        return agreed
    _, places = np.unique(np.r_[earlier[:, 1], later[:, 1]], return_inverse=True)
    first, second = (np.bincount(half, minlength=len(places)) for half in np.split(places, 2))
    chance = float(first @ second) / len(later) ** 2
    return (agreed - chance) / (1 - chance)
