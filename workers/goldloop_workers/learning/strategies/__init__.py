"""Ways to choose the next batch. Each is registered by entry point in pyproject.toml."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import one_hot, pad

from goldloop_workers.learning.strategies.candidates import Candidates
from goldloop_workers.learning.strategies.committee import MEMBERS, committee

Picks = NDArray[np.int64]
Strategy = Callable[[Candidates], Picks]

COMPARED_AT_ONCE = 1024  # Bounds the similarity matrix when there are many labels.


def random(candidates: Candidates) -> Picks:
    """The baseline: an unbiased sample."""
    return candidates.rng.permutation(len(candidates))[: candidates.size]


def least_confidence(candidates: Candidates) -> Picks:
    """The lowest top probability. Settles 2009, "Active Learning Literature Survey"."""
    return highest(-beliefs(candidates).amax(1), candidates.size)


def margin(candidates: Candidates) -> Picks:
    """The smallest gap between the two likeliest classes. Settles 2009."""
    top = pad(beliefs(candidates), (0, 1)).topk(2).values  # Padded for a project with one class.
    return highest(top[:, 1] - top[:, 0], candidates.size)


def entropy(candidates: Candidates) -> Picks:
    """The most evenly spread probabilities. Settles 2009."""
    return highest(entropies(beliefs(candidates)), candidates.size)


def bald(candidates: Candidates) -> Picks:
    """Where plausible models are each sure, and disagree.

    Houlsby et al. 2011, "Bayesian Active Learning for Classification and Preference Learning".
    """
    probabilities = beliefs(candidates)
    mean, mean_entropy = torch.zeros_like(probabilities), probabilities.new_zeros(len(candidates))
    for member in committee(candidates, probabilities):
        mean += member / MEMBERS
        mean_entropy += entropies(member) / MEMBERS
    return highest(entropies(mean) - mean_entropy, candidates.size)


def badge(candidates: Candidates) -> Picks:
    """k-means++ on the gradients that the items would cause: large ones, unlike each other.

    Ash et al. 2020, "Deep Batch Active Learning by Diverse, Uncertain Gradient Lower Bounds".
    """
    probabilities = beliefs(candidates)
    residuals = probabilities - one_hot(probabilities.argmax(1), candidates.class_count)
    picks = [int(residuals.square().sum(1).argmax())]
    nearest = np.full(len(candidates), np.inf)
    while len(picks) < candidates.size:
        distances = gradient_distances(residuals, candidates.features, picks[-1])
        # The floor leaves exact copies a chance once nothing else is left.
        nearest = np.minimum(nearest, distances.clamp(min=1e-30).cpu().numpy())
        nearest[picks[-1]] = 0
        picks.append(int(candidates.rng.choice(len(nearest), p=nearest / nearest.sum())))
    return np.array(picks, dtype=np.int64)


def core_set(candidates: Candidates) -> Picks:
    """Each pick is the item farthest from all that is labelled, pending or picked.

    Sener and Savarese 2018, "Active Learning for Convolutional Neural Networks: A Core-Set
    Approach".
    """
    features = candidates.features
    closest = features.new_full((len(features),), -1.0)
    known = torch.cat([candidates.labelled, candidates.pending])
    for start in range(0, len(known), COMPARED_AT_ONCE):
        closest = closest.maximum((features @ known[start : start + COMPARED_AT_ONCE].T).amax(1))
    picks: list[int] = []
    while len(picks) < candidates.size:
        picks.append(int(closest.argmin()))
        closest = closest.maximum(features @ features[picks[-1]])
        closest[picks[-1]] = torch.inf
    return np.array(picks, dtype=np.int64)


def beliefs(candidates: Candidates) -> torch.Tensor:
    """Class probabilities [C, K], uniform while there is no model."""
    if candidates.probabilities is not None:
        return candidates.probabilities
    count = candidates.class_count
    return candidates.features.new_full((len(candidates), count), 1 / count)


def highest(scores: torch.Tensor, size: int) -> Picks:
    """The best-scoring candidates. They come in random order, so ties fall at random."""
    return scores.argsort(descending=True, stable=True)[:size].cpu().numpy()


def entropies(probabilities: torch.Tensor) -> torch.Tensor:
    return -torch.xlogy(probabilities, probabilities).sum(1)


def gradient_distances(residuals: torch.Tensor, features: torch.Tensor, row: int) -> torch.Tensor:
    """Squared distances [C] from one row's gradient, residual ⊗ feature, to every row's.

    (a ⊗ z)·(b ⊗ w) = (a·b)(z·w), and features have unit length, so no [C, K, d] array is built.
    """
    lengths = residuals.square().sum(1)
    return lengths + lengths[row] - 2 * (residuals @ residuals[row]) * (features @ features[row])
