"""The default head: kernel ridge regression gives evidence, and a small CRF weighs it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from goldloop_workers.learning.items import Rows
from goldloop_workers.learning.spans.chain import Chain, clues_of, fit_chain
from goldloop_workers.learning.spans.evidence import FOLDS, Ridge, fit_ridge, folds_of
from goldloop_workers.learning.spans.features import UNITS_AT_ONCE, Pool
from goldloop_workers.learning.spans.lattice import Floats, Lattice, decode
from goldloop_workers.learning.spans.tagger import Examples, Reading, Tagger
from goldloop_workers.learning.spans.units import Units

CHAIN_UNITS = 24_000  # Its few weights need no more.


@dataclass(frozen=True, eq=False)
class RidgeReader:
    ridge: Ridge
    chain: Chain

    def __call__(self, units: Units) -> Reading:
        return self.weigh(units, _evidence(self.ridge, units))

    def weigh(self, units: Units, evidence: NDArray[np.float32]) -> Reading:
        ridge, chain = self.ridge, self.chain

        def sample(count: int, rng: np.random.Generator) -> Rows:
            """The folds' models differ as chance made them. Each draw mixes their differences."""
            folds = [_evidence(ridge, units, np.full(len(units), 1 + f)) for f in range(FOLDS)]
            apart, lattice = np.stack(folds) - evidence, Lattice(units.lengths)
            draws = rng.standard_normal((count, FOLDS), dtype=np.float32)
            mixed = (evidence + np.tensordot(draw, apart, 1) for draw in draws)
            scores = (_scores(chain, units, each.astype(np.float32, copy=False)) for each in mixed)
            return np.stack([lattice.best_path(each, chain.transitions) for each in scores])

        scores = _scores(chain, units, evidence)
        return Reading(*decode(scores, units.lengths, chain.transitions), sample)


def fit_head(pool: Pool, examples: Examples, seed: int) -> Tagger:
    rng = np.random.default_rng(seed % 2**64)
    ridge, units = fit_ridge(pool, examples, rng), examples.units
    held_out = _evidence(ridge, units, 1 + folds_of(examples)[units.owners])

    rows = rng.permutation(len(units.lengths))
    some = units.within(rows[: 1 + np.cumsum(units.lengths[rows]).searchsorted(CHAIN_UNITS)])
    weights = (examples.weights / examples.weights.mean())[units.owners]
    chain = fit_chain(held_out[some], units.positions[some], examples.tags[some], weights[some])

    sources = [name.rpartition("/")[2] for name in pool.scales]
    record = {
        "summary": f"Kernel ridge and a CRF on {', '.join([*sources, 'spelling'])}",
        "head": "kernel ridge and CRF",
        "centres": len(ridge.centres),
    }
    read = RidgeReader(ridge, chain)
    return Tagger(record, read, read.weigh(units, held_out))


def _evidence(ridge: Ridge, units: Units, models: Rows | None = None) -> NDArray[np.float32]:
    parts = units.parts(UNITS_AT_ONCE)
    return np.concatenate(
        [ridge.evidence(part, None if models is None else models[place]) for place, part in parts]
    )


def _scores(chain: Chain, units: Units, evidence: NDArray[np.float32]) -> Floats:
    cuts = units.starts[np.unique(units.starts // UNITS_AT_ONCE, return_index=True)[1][1:]]
    parts = zip(np.split(evidence, cuts), np.split(units.positions, cuts), strict=True)
    return np.concatenate([chain.scores(*clues_of(*part)) for part in parts])
