"""Kernel ridge regression from a unit's features to what it says of the spans around it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from goldloop_workers.learning.device import solving_device
from goldloop_workers.learning.items import Rows
from goldloop_workers.learning.spans.features import UNITS_AT_ONCE, Pool
from goldloop_workers.learning.spans.tagger import Examples
from goldloop_workers.learning.spans.tags import continues, kinds
from goldloop_workers.learning.spans.units import Units

# For each class: is the unit in such a span, its first, its last; is the unit before, or after?
QUESTIONS = 5
NARROWNESS = 1.5  # Of the Gaussian kernel.
RIDGE = 0.05
FOLDS = 5
# Units are compared with some of the labelled ones: more as labels grow, but ever more slowly.
CENTRES_PER_ROOT = 27
MAX_CENTRES = 4096
MAX_FITTED = 80_000
SPAN_PRIORITY = 3.0
JITTER = 2e-6  # Of the diagonal, against rounding in float32.
BLOCK = 512


@dataclass(frozen=True, eq=False)
class Ridge:
    """Model 0 has seen every label, and model f + 1 all but those of fold f."""

    pool: Pool
    centres: torch.Tensor  # [M, D]
    coefficients: torch.Tensor  # [FOLDS + 1, M, QUESTIONS × K]
    offsets: torch.Tensor  # [FOLDS + 1, QUESTIONS × K]

    def evidence(self, part: Units, models: Rows | None = None) -> NDArray[np.float32]:
        """[T, QUESTIONS, K], from model 0 or else from the one named for each unit."""
        found = []
        for place, near in enumerate(torch.split(self.pool.features(part), UNITS_AT_ONCE)):
            near = _kernel(near, self.centres)
            answers = near.new_empty(len(near), self.offsets.shape[1])
            if models is None:
                torch.addmm(self.offsets[0], near, self.coefficients[0], out=answers)
            else:
                mine = models[place * UNITS_AT_ONCE :][: len(near)]
                for model in np.unique(mine).tolist():
                    rows = np.flatnonzero(mine == model)
                    answers[rows] = near[rows] @ self.coefficients[model] + self.offsets[model]  # type: ignore[index]
            found.append(answers.cpu())
        return torch.cat(found).numpy().reshape(len(part), QUESTIONS, -1)


def _kernel(some: torch.Tensor, others: torch.Tensor) -> torch.Tensor:
    return torch.addmm(
        some.new_tensor(-1), some, others.T, beta=NARROWNESS, alpha=NARROWNESS
    ).exp_()


def folds_of(examples: Examples) -> Rows:
    """[L]. Equal texts share a fold, so neither another answer nor a copy gives a label away."""
    numbers: dict[str, int] = {}
    texts = examples.units.items.texts
    return np.array([numbers.setdefault(text, len(numbers)) % FOLDS for text in texts], np.int64)


def fit_ridge(pool: Pool, examples: Examples, rng: np.random.Generator) -> Ridge:
    """The Nyström method, which is exact while every labelled unit is a centre."""
    units = examples.units
    order = _telling_first(examples, rng)[:MAX_FITTED]
    count = min(int(CENTRES_PER_ROOT * len(units) ** 0.5), MAX_CENTRES)
    fitted, chosen = np.sort(order), np.sort(order[:count])
    features = pool.describe(units, fitted)
    centres = features[fitted.searchsorted(chosen)]
    prior = _kernel(centres, centres)
    # Taking out what all units share keeps the sums within what float32 can hold.
    usual = prior.mean(0)
    folds = folds_of(examples)[units.owners]
    weights = (examples.weights / examples.weights.mean())[units.owners]
    answers = _answers(examples)

    sums = []
    for fold in range(FOLDS):
        total = prior.new_zeros(len(prior) + 1, len(prior) + 1)
        right = prior.new_zeros(len(total), QUESTIONS * examples.class_count)
        mine = np.flatnonzero(folds[fitted] == fold)
        for rows in np.split(mine, range(UNITS_AT_ONCE, len(mine), UNITS_AT_ONCE)):
            root = torch.from_numpy(np.sqrt(weights[fitted[rows], None])).to(prior)
            near = torch.cat([_kernel(features[rows], centres).sub_(usual).mul_(root), root], 1)  # type: ignore[index]
            _add_lower_gram(total, near)
            right += near.T @ (
                root * _one_hot(answers[fitted[rows]], examples.class_count).to(root)
            )
        sums.append((total, right))

    total, right = (torch.stack(each).sum(0) for each in zip(*sums, strict=True))
    total[:-1, :-1] += RIDGE * prior
    total.diagonal().add_(JITTER * total.diagonal()[:-1].mean() + 1e-4)
    solved = [_solve(total, right, np.ones(len(chosen), dtype=bool))]
    for fold, (its_total, its_right) in enumerate(sums):
        solved.append(_solve(total - its_total, right - its_right, folds[chosen] != fold))
    both = torch.stack(solved)
    return Ridge(pool, centres, both[:, :-1], both[:, -1] - usual @ both[:, :-1])


def _telling_first(examples: Examples, rng: np.random.Generator) -> Rows:
    """The units in a random order that favours spans, their neighbours and rarely seen words."""
    pairs = list(zip(examples.units.words, examples.tags.tolist(), strict=True))
    counts = Counter(pairs)
    inside = examples.tags > 0
    worth = 1 + SPAN_PRIORITY * inside + np.roll(inside, 1) + np.roll(inside, -1)
    worth /= np.array([counts[pair] for pair in pairs]) ** 0.5
    return np.argsort(rng.exponential(size=len(worth)) / worth)


def _answers(examples: Examples) -> Rows:
    """[T, QUESTIONS], the kind that answers each question, or 0."""
    kind, joined = kinds(examples.tags), continues(examples.tags)
    first = examples.units.positions == 0
    before, after = np.roll(kind, 1) * ~first, np.roll(kind * ~first, -1)
    return np.stack([kind, kind * ~joined, kind * ~np.roll(joined, -1), before, after], 1)


def _one_hot(answers: Rows, class_count: int) -> torch.Tensor:
    return torch.from_numpy(answers[:, :, None] == np.arange(1, class_count + 1)).flatten(1)


def _add_lower_gram(total: torch.Tensor, rows: torch.Tensor) -> None:
    """Half the work of `total += rows.T @ rows`. Cholesky reads only the lower triangle."""
    for start in range(0, len(total), BLOCK):
        end = start + BLOCK
        total[start:end, :end].addmm_(rows[:, start:end].T, rows[:, :end])


def _solve(total: torch.Tensor, right: torch.Tensor, kept: NDArray[np.bool_]) -> torch.Tensor:
    """With only these centres, and the offset."""
    rows = torch.from_numpy(np.flatnonzero(np.append(kept, True))).to(total.device)
    device = solving_device(total.device)
    square = total.index_select(0, rows).index_select(1, rows)
    factor = torch.linalg.cholesky(square.to(device).double())
    found = torch.cholesky_solve(right[rows].to(device).double(), factor)
    return torch.zeros_like(right).index_copy_(0, rows, found.float().to(right))
