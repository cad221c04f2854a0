"""From scores to probabilities."""

from dataclasses import dataclass

import torch

# A class's score is near 1 on its items and near 0 elsewhere.
USUAL_SHARPNESS = 8.0
SHARPNESS_SPREAD = 0.7  # Of its logarithm, a priori.
OFFSET_SPREAD = 2.0
OFFSET_LABELS = 5  # A class with fewer scores low only for want of labels.
OFFSET_ERRORS = 2.0  # Standard errors by which a class's count must be missed.
NEWTON_STEPS = 6
MAX_ITEMS = 4096


@dataclass(frozen=True, eq=False)
class Calibration:
    sharpness: float
    offsets: torch.Tensor  # [K]

    def probabilities(self, scores: torch.Tensor) -> torch.Tensor:
        return (self.sharpness * scores + self.offsets).softmax(1)


def calibrate(scores: torch.Tensor, targets: torch.Tensor) -> Calibration:
    """Fit on scores [N, K] of items that the model has not seen, and their weighted targets."""
    step = 1 + len(scores) // MAX_ITEMS
    scores, targets = scores[::step], targets[::step]
    sharpness = best_sharpness(scores, targets)
    return Calibration(sharpness, _offsets(sharpness * scores, targets))


def temper(probabilities: torch.Tensor, power: float) -> torch.Tensor:
    """More or less sure of the same classes."""
    return (power * _logarithm(probabilities)).softmax(1)


def best_power(probabilities: torch.Tensor, targets: torch.Tensor) -> float:
    return best_sharpness(_logarithm(probabilities) / USUAL_SHARPNESS, targets) / USUAL_SHARPNESS


def _logarithm(probabilities: torch.Tensor) -> torch.Tensor:
    return probabilities.clamp(min=1e-12).log()


def _offsets(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Raise or lower the classes that are clearly predicted too seldom or too often.

    This is what serves a None class. Its items are unlike each other, so its score is never high,
    and with an offset it wins wherever no other class scores well.
    """
    counts, mass = targets.sum(0), targets.sum(1)
    offsets = torch.zeros_like(counts)
    free = counts >= OFFSET_LABELS
    for step in range(NEWTON_STEPS):
        p = (logits + offsets).softmax(1)
        slope = mass @ p - counts + offsets / OFFSET_SPREAD**2
        curve = mass @ (p * (1 - p)) + 1 / OFFSET_SPREAD**2
        if step == 0:
            free &= slope.abs() > OFFSET_ERRORS * curve.sqrt()
        # Half steps, because every class moves at once.
        offsets -= free * (slope / curve).clamp(-2, 2) / 2
    return offsets


def best_sharpness(scores: torch.Tensor, targets: torch.Tensor) -> float:
    """The inverse temperature of least log-loss, under a prior that a few labels cannot upset."""
    mass, right = targets.sum(1), (targets * scores).sum()
    log = scores.new_zeros(())
    for _ in range(NEWTON_STEPS):
        sharpness = USUAL_SHARPNESS * log.exp()
        weighted = (sharpness * scores).softmax(1) * scores
        mean = weighted.sum(1)
        variance = (weighted * scores).sum(1) - mean**2
        slope = sharpness * (mass @ mean - right) + log / SHARPNESS_SPREAD**2
        curve = sharpness**2 * (mass @ variance) + slope.clamp(min=0) + 1 / SHARPNESS_SPREAD**2
        log = log - (slope / curve).clamp(-1, 1)
    return USUAL_SHARPNESS * float(log.exp())
