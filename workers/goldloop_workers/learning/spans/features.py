"""One vector for each unit: its meaning and spelling, its neighbours, and its predicate."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import torch
from torch.nn.functional import normalize

from goldloop_workers.learning.device import best_device
from goldloop_workers.learning.items import TRAINING_ONLY, Items, Ragged, Rows
from goldloop_workers.learning.spans.spelling import hashed, letter_clues, shape_clues
from goldloop_workers.learning.spans.units import Units

UNITS_AT_ONCE = 4096
SAMPLED_UNITS = 8192  # To measure the encoders' vectors by.
SAMPLED_ITEMS = 2000
BRIEF_WIDTH = 64  # Of a unit as part of another's context.
SHAPE_WIDTH = 32
LETTER_WIDTH = 96
LETTER_WIDTH_ALONE = 192  # With no encoder.
TOPIC_REACH = 24  # Units on each side.
# Distances from the predicate are compared softly, at these scales.
DISTANCES = (-16, -8, -4, -2, -1, 0, 1, 2, 4, 8, 16)

# Each part's share of a dot product.
SHARES = {
    "meaning": 1.0,
    "letters": 0.06,
    "shape": 0.1,
    "near": 0.12,
    "near shape": 0.03,
    "topic": 0.2,
    "predicate": 0.15,
    "distance": 0.4,
}
SHARES_ALONE = SHARES | {
    "letters": 0.5,
    "shape": 0.25,
    "near": 0.2,
    "near shape": 0.08,
    "topic": 0.2,
}


@dataclass(frozen=True, eq=False)
class Pool:
    items: Items = field(metadata=TRAINING_ONLY)
    device: torch.device
    mean_units: float  # In an item.
    # By encoder, [d] each: the mean and the spread of its vectors.
    scales: Mapping[str, tuple[torch.Tensor, torch.Tensor]]
    directions: torch.Tensor | None  # [all d, BRIEF_WIDTH], the main ones of those vectors
    has_predicates: bool

    def describe(self, units: Units, wanted: Rows) -> torch.Tensor:
        """Unit-length features [len(wanted), D] of some units, which are given in order."""
        found = []
        for place, part in units.parts(UNITS_AT_ONCE):
            low, high = wanted.searchsorted([place.start, place.stop])
            if low < high:
                found.append(self.features(part)[wanted[low:high] - place.start])
        return torch.cat(found)

    def features(self, units: Units) -> torch.Tensor:
        """[T, D], all at once."""
        types, type_of = units.types
        width = LETTER_WIDTH_ALONE if self.directions is None else LETTER_WIDTH
        letters = hashed(types, letter_clues, width)[type_of].to(self.device)
        shape = hashed(types, shape_clues, SHAPE_WIDTH)[type_of].to(self.device)
        parts = [("letters", letters), ("shape", shape)]
        if self.directions is None:
            brief, shares = letters, SHARES_ALONE
        else:
            vectors = {name: units.items.embeddings[name].vectors for name in self.scales}
            meaning = _standardised(vectors, self.scales)
            brief, shares = normalize(meaning @ self.directions), SHARES
            parts.append(("meaning", meaning))
        for step in (-1, 1):
            parts.append(("near", _shifted(brief, units, step)))
            parts.append(("near shape", _shifted(shape, units, step)))
        parts.append(("topic", _topic(brief, units)))
        if self.has_predicates:
            parts += zip(("predicate", "distance"), _predicate(brief, units), strict=True)
        return normalize(torch.cat([shares[name] ** 0.5 * part for name, part in parts], 1))


def prepare_pool(items: Items) -> Pool:
    """Looks at a sample, so it takes the same time and memory at any size."""
    device, rng = best_device(), np.random.default_rng(0)
    marked = items.predicates is not None
    # An imported vector for a whole text says nothing of its units.
    encoded = {name: each for name, each in items.embeddings.items() if isinstance(each, Ragged)}
    if not (encoded and len(items)):
        rows = rng.permutation(len(items))[:SAMPLED_ITEMS]
        lengths = Units.of(Items([items.texts[row] for row in rows.tolist()])).lengths
        mean_units = float(lengths.sum() / max(len(rows), 1)) or 1.0
        return Pool(items, device, mean_units, {}, None, marked)
    total = len(next(iter(encoded.values())).vectors)
    places = np.sort(rng.choice(total, min(total, SAMPLED_UNITS), replace=False))
    sample = {name: ragged.vectors[places] for name, ragged in encoded.items()}
    scales = {}
    for name, vectors in sample.items():
        spread, mean = torch.std_mean(torch.from_numpy(vectors).float(), 0, correction=0)
        # A dimension that hardly varies holds only rounding.
        scales[name] = mean.to(device), spread.clamp(min=spread.median() / 4 + 1e-6).to(device)
    meaning = _standardised(sample, scales)
    directions = torch.linalg.eigh((meaning.T @ meaning).cpu().double())[1][:, -BRIEF_WIDTH:]
    return Pool(items, device, total / len(items), scales, directions.float().to(device), marked)


def _standardised(
    vectors: Mapping[str, np.ndarray], scales: Mapping[str, tuple[torch.Tensor, torch.Tensor]]
) -> torch.Tensor:
    parts = [
        normalize(torch.from_numpy(vectors[name]).to(mean, copy=True).sub_(mean).div_(spread))
        for name, (mean, spread) in scales.items()
    ]
    return torch.cat(parts, 1).mul_(len(parts) ** -0.5)


def _shifted(vectors: torch.Tensor, units: Units, step: int) -> torch.Tensor:
    """Each unit's neighbour. Beyond the text's ends is one fixed vector."""
    places = units.positions + step
    beyond = (places < 0) | (places >= units.lengths[units.owners])
    shifted = vectors.roll(-step, 0)
    shifted[torch.from_numpy(beyond).to(vectors.device)] = vectors.shape[1] ** -0.5
    return shifted


def _sums(vectors: torch.Tensor, low: Rows, high: Rows) -> torch.Tensor:
    totals = torch.nn.functional.pad(vectors.cumsum(0), (0, 0, 1, 0))
    return totals[high] - totals[low]


def _topic(brief: torch.Tensor, units: Units) -> torch.Tensor:
    places, first = np.arange(len(units)), units.starts[units.owners]
    ends = first + units.lengths[units.owners]
    high = np.minimum(places + TOPIC_REACH + 1, ends)
    return normalize(_sums(brief, np.maximum(places - TOPIC_REACH, first), high))


def _predicate(brief: torch.Tensor, units: Units) -> tuple[torch.Tensor, torch.Tensor]:
    """The predicate's vector, and how far before or after it each unit is. Zeros if it has none."""
    places = np.arange(len(units))
    marked = np.logical_or.reduceat(units.in_predicate, units.starts)[units.owners]
    first = np.minimum.reduceat(np.where(units.in_predicate, places, len(units)), units.starts)
    last = np.maximum.reduceat(np.where(units.in_predicate, places, -1), units.starts)
    first, last = (np.where(marked, each[units.owners], 0) for each in (first, last))
    distance = places - places.clip(first, last)
    marks = np.array(DISTANCES)
    apart = np.arcsinh(distance.clip(marks[0], marks[-1]))[:, None] - np.arcsinh(marks)
    nearness = np.exp(-(apart**2) / 2) * (np.sign(distance)[:, None] == np.sign(marks))
    there = torch.from_numpy(marked[:, None]).to(brief)
    vector, where = _sums(brief, first, last + 1), torch.from_numpy(nearness).to(brief)
    return there * normalize(vector), there * normalize(where)
