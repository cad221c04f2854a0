"""How a fine-tuned encoder joins any frozen tagger: a ridge head, mixed in unit by unit."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from goldloop_workers.learning.finetuning import mixing
from goldloop_workers.learning.finetuning.mixing import Array, Powers
from goldloop_workers.learning.items import Items, Ragged, Rows
from goldloop_workers.learning.model import Labels
from goldloop_workers.learning.spans.lattice import decode
from goldloop_workers.learning.spans.tagger import Examples, Reading, Tagger
from goldloop_workers.learning.spans.tags import tag_count
from goldloop_workers.learning.spans.units import Units

# Every round fits the head again, on about so many units at most.
HEAD_UNITS = 20_000
MIXED_UNITS = 8_192


def unit_labels(embeddings: Ragged, examples: Examples) -> Labels:
    """On rows of `embeddings.vectors`. Of many, common tags keep a sample that counts for more."""
    units, tags = examples.units, examples.tags
    places = embeddings.starts[examples.rows][units.owners] + units.positions
    counts = np.bincount(tags)
    most = HEAD_UNITS / np.count_nonzero(counts) if len(tags) > HEAD_UNITS else HEAD_UNITS
    shares = (most / counts[tags]).clip(max=1)
    kept = np.random.default_rng(0).random(len(tags)) < shares
    return Labels(places[kept], tags[kept], (examples.weights[units.owners] / shares)[kept])


@dataclass(frozen=True, eq=False)
class UnitHead:
    """From fine-tuned vectors to logits [T, tags]."""

    head: mixing.TunedHead

    def __call__(self, given: Ragged) -> Array:
        firsts = range(0, len(given.vectors), MIXED_UNITS)
        return np.concatenate([self.head(given.vectors[i : i + MIXED_UNITS]) for i in firsts])


def fit_unit_head(tuned: Ragged, examples: Examples) -> UnitHead:
    """On the pool's fine-tuned vectors."""
    labels, count = unit_labels(tuned, examples), tag_count(examples.class_count)
    return UnitHead(mixing.fit_head(tuned.vectors, labels, count, lopsided=True))


def best_paths(units: Units, chances: Array) -> tuple[Rows, Array, Array]:
    """A reading's first three fields, from the probabilities of each unit's tags taken apart."""
    tags, log_probability, _ = decode(np.log(chances.clip(min=1e-12)), units.lengths)
    return tags, log_probability, chances


@dataclass(frozen=True, eq=False)
class BlendedReader:
    frozen: Callable[[Units], Reading]
    head: UnitHead
    powers: Powers

    def __call__(self, units: Units) -> Reading:
        reading = self.frozen(units)
        if units.items.tuned is None:
            return reading
        opinions = mixing.opinions(reading.marginals, self.head(units.items.tuned))
        return Reading(*best_paths(units, mixing.mix(opinions, self.powers)), reading.sample)


def blended(frozen: Tagger, pool: Items, examples: Examples, powers: Powers) -> Tagger:
    """Out-of-fold readings and BALD's samples stay the frozen tagger's."""
    if not powers or pool.tuned is None:
        return frozen
    head = fit_unit_head(pool.tuned, examples)
    return replace(frozen, read=BlendedReader(frozen.read, head, powers))
