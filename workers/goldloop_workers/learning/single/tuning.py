"""Let the labels choose the views' weights, the ridge, and how far to trust the class names."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from goldloop_workers.learning.calibration import best_sharpness
from goldloop_workers.learning.device import solving_device
from goldloop_workers.learning.features.readers import usual_weights
from goldloop_workers.learning.features.views import Views
from goldloop_workers.learning.ridge import JITTER, NARROWNESS

STEPS = 5
STEP_SIZE = 0.45
RIDGE = 0.3
# The settings are logarithms with normal priors. These are the priors' standard deviations.
WEIGHT_SPREAD = 1.3
RIDGE_SPREAD = 2.0
NAME_SPREAD = 3.0
FEW_EXAMPLES = 320
MANY_EXAMPLES = 1024
MAX_PER_CLASS = 12


@dataclass(frozen=True, eq=False)
class Examples:
    """What the head is fitted on: labelled items, then one example for each class's name."""

    views: Views
    targets: torch.Tensor  # [E, K], rows sum to 1
    weights: torch.Tensor  # [E], around 1
    is_name: torch.Tensor  # [E]

    def take(self, rows: torch.Tensor) -> Examples:
        views = {name: view[rows] for name, view in self.views.items()}
        return Examples(views, self.targets[rows], self.weights[rows], self.is_name[rows])

    def noise(self, ridge: torch.Tensor | float, name_ridge: torch.Tensor | float) -> torch.Tensor:
        """Each example's ridge. A doubtful label adds the variance of being wrong."""
        labels = ridge / self.weights + (1 - self.weights).clamp(min=0)
        return torch.where(self.is_name, name_ridge, labels)


@dataclass(frozen=True)
class Settings:
    weights: dict[str, float]  # By view; they sum to 1.
    ridge: float
    name_ridge: float


def tune(examples: Examples) -> Settings:
    """A few steps down the leave-one-out log-loss, from the usual weights.

    With few labels the priors hold the settings near the start. Blending this way is far steadier
    than picking the one view that scores best.
    """
    sample = sample_of(examples, min(max(FEW_EXAMPLES, len(examples.targets) // 4), MANY_EXAMPLES))
    device = sample.targets.device
    position = torch.zeros(len(sample.views) + 2, device=device)
    if len(torch.unique(sample.targets[~sample.is_name].argmax(1))) > 1:
        similarities = torch.stack([view @ view.T for view in sample.views.values()])
        position = descend(lambda at: _loss(at, similarities, sample), position, STEPS, STEP_SIZE)
    weights, ridge, name_ridge = _unpack(position, sample)
    by_view = dict(zip(sample.views, weights.tolist(), strict=True))
    return Settings(by_view, float(ridge), float(name_ridge))


@torch.enable_grad()
def descend(
    loss: Callable[[torch.Tensor], torch.Tensor],
    position: torch.Tensor,
    steps: int,
    size: float,
    calm: float = 1e-2,
) -> torch.Tensor:
    """Adam on `loss` and a standard normal prior; importing torch's own takes over a second.

    Slopes that are gentler than `calm` move their settings by less than a full step.
    """
    mean, square = torch.zeros_like(position), torch.zeros_like(position)
    for step in range(1, steps + 1):
        at = position.clone().requires_grad_()
        slope = torch.autograd.grad(loss(at) + at.square().sum() / 2, at)[0]
        mean, square = mean.lerp(slope, 0.5), square.lerp(slope**2, 0.1)
        scale = (square / (1 - 0.9**step)).sqrt() + calm
        position = position - size * mean / (1 - 0.5**step) / scale
    return position


def _unpack(
    position: torch.Tensor, sample: Examples
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    usual = position.new_tensor(list(usual_weights(sample.views).values())).log()
    ridge = RIDGE * (RIDGE_SPREAD * position[-2]).exp()
    name_ridge = RIDGE * (NAME_SPREAD * position[-1]).exp()
    return (usual + WEIGHT_SPREAD * position[:-2]).softmax(0), ridge, name_ridge


def _loss(position: torch.Tensor, similarities: torch.Tensor, sample: Examples) -> torch.Tensor:
    weights, ridge, name_ridge = _unpack(position, sample)
    gram = (NARROWNESS * (torch.tensordot(weights, similarities, 1) - 1)).exp()
    gram = gram + torch.diag(sample.noise(ridge, name_ridge) + JITTER)
    inverse = torch.linalg.inv(gram.to(solving_device(gram.device))).to(gram.device)
    centred = sample.targets - 1 / sample.targets.shape[1]
    labelled = ~sample.is_name
    left_out = (centred - inverse @ centred / inverse.diagonal()[:, None])[labelled]
    targets = (sample.targets * sample.weights[:, None])[labelled]
    sharpness = best_sharpness(left_out.detach(), targets)
    return -torch.sum(targets * (sharpness * left_out).log_softmax(1))


def sample_of(examples: Examples, size: int) -> Examples:
    """At most `size` of the examples.

    Where classes have few labels each, it takes some classes whole: a label left out is only
    predictable from others of its class.
    """
    total, class_count = examples.targets.shape
    if total <= size:
        return examples
    generator = torch.Generator().manual_seed(0)
    rank = torch.randperm(class_count, generator=generator)[examples.targets.argmax(1).cpu()]
    enough = max(int(rank.kthvalue(size).values), size // MAX_PER_CLASS)
    rows = (rank <= enough).nonzero()[:, 0]
    rows = rows[torch.randperm(len(rows), generator=generator)[:size]]
    return examples.take(rows.to(examples.targets.device))
