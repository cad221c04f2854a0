"""A small CRF that weighs the ridge's evidence. It learns from held-out evidence, so it calibrates.

Its weights are shared by all classes: a class with one example gains from what the others teach.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from goldloop_workers.learning.items import Rows
from goldloop_workers.learning.spans.evidence import QUESTIONS
from goldloop_workers.learning.spans.lattice import Floats, Lattice
from goldloop_workers.learning.spans.tags import continues, tag_count

INSIDE, FIRST, LAST, BEFORE, AFTER = range(QUESTIONS)
CLUES = 3 * QUESTIONS + 2
STEPS = 30
PIECE_UNITS = 48  # Long texts are learned from in pieces, which are read side by side.
# Standard deviations of the priors.
WEIGHT_SPREAD = 1.5
CLASS_SPREAD = 0.7
TRANSITION_SPREAD = 0.7
FLOOR = 0.02


@dataclass(frozen=True, eq=False)
class Chain:
    # [2 × CLUES + 1, 2], for beginning a span and for continuing one: the weights of the class's
    # own clues, of all classes' together, and a constant.
    weights: Floats
    biases: Floats  # [K, 2]
    transitions: Floats  # [K + 1, K + 1]

    def scores(self, clues: NDArray[np.float32], overall: NDArray[np.float32]) -> Floats:
        """[T, tags]."""
        weights, biases = self.weights.astype(np.float32), self.biases.astype(np.float32)
        own = (clues.reshape(-1, CLUES) @ weights[:CLUES]).reshape(len(clues), -1)
        own += np.tile(overall @ weights[CLUES:], len(biases)) + biases.ravel()
        return np.pad(own, ((0, 0), (1, 0)))


def clues_of(
    evidence: NDArray[np.float32], positions: Rows
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """What a unit and its neighbours say of each class [T, K, CLUES], and of any [T, CLUES + 1]."""

    def around(said: NDArray[np.float32]) -> NDArray[np.float32]:
        inner = (positions > 0)[:, None, None]
        # The ridge shrinks a rare class's scores towards zero, where a root spreads them out.
        root = np.sqrt(said[..., :1].clip(min=0) + FLOOR)
        steep = np.sqrt((1 - said[..., :1]).clip(min=0) + FLOOR)
        before, after = np.roll(said, 1, 0) * inner, np.roll(said * inner, -1, 0)
        return np.concatenate([said, before, after, root, 1 - steep], 2)

    overall = around(evidence.sum(2)[:, None])[:, 0]
    return around(evidence.transpose(0, 2, 1)), np.pad(overall, ((0, 0), (0, 1)), constant_values=1)


def _usual_weights() -> Floats:
    """Where learning starts, and what a few labels cannot move far from."""
    weights = np.zeros((2 * CLUES + 1, 2))
    weights[INSIDE], weights[3 * QUESTIONS], weights[-1] = 4, 6, -6
    weights[CLUES + FIRST] = 2, -2
    return weights


def fit_chain(evidence: NDArray[np.float32], positions: Rows, tags: Rows, weights: Floats) -> Chain:
    """From held-out evidence [T, QUESTIONS, K] and each unit's position, tag and weight."""
    class_count = evidence.shape[2]
    clues, overall = clues_of(evidence, positions)
    cuts = np.flatnonzero((positions % PIECE_UNITS == 0) & ~continues(tags))
    lattice = Lattice(np.diff(cuts, append=len(tags)))
    right = np.eye(tag_count(class_count), dtype=np.float32)[tags]
    crossings = np.zeros((class_count + 1,) * 2)
    places, before, after = lattice.crossed(tags)
    np.add.at(crossings, (before, after), weights[places])

    usual = _usual_weights()
    ends = np.cumsum([usual.size, 2 * class_count])

    def chain_of(point: Floats) -> Chain:
        shared, biases, transitions = np.split(point, ends)
        return Chain(
            usual + WEIGHT_SPREAD * shared.reshape(usual.shape),
            CLASS_SPREAD * biases.reshape(-1, 2),
            TRANSITION_SPREAD * transitions.reshape(crossings.shape),
        )

    def loss(point: Floats) -> tuple[float, Floats]:
        chain = chain_of(point)
        scores = chain.scores(clues, overall)
        found = lattice.posterior(scores, chain.transitions, weights)
        losses = found.log_totals - lattice.path_scores(tags, scores, chain.transitions)
        errors = ((found.marginals - right)[:, 1:] * weights[:, None]).astype(np.float32)
        by_class = errors.reshape(len(tags), class_count, 2)
        slopes = [
            WEIGHT_SPREAD * (clues.reshape(-1, CLUES).T @ errors.reshape(-1, 2)),
            WEIGHT_SPREAD * (overall.T @ errors).reshape(-1, class_count, 2).sum(1),
            CLASS_SPREAD * by_class.sum(0),
            TRANSITION_SPREAD * (found.crossings - crossings),
        ]
        slope = np.concatenate([each.ravel() for each in slopes]) + point
        return float(losses @ weights[cuts] + point @ point / 2), slope

    start = np.zeros(ends[-1] + crossings.size)
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxfun": STEPS})
    return chain_of(found.x)
