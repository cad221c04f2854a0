"""Which items of a stream are worth a label: the most doubtful and least familiar of late."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from goldloop.models.predicted import Prediction

WINDOW = 1_000
# The part of the rate that unfamiliar items may take, however sure the model is of them.
UNFAMILIAR_PART = 1 / 3
# Each unused place widens the threshold by so much, so that the rate is met in the long run.
WIDENING = 0.1
MOST_CREDIT = 20.0
ROUNDING = 1e-9


def doubt(said: Prediction) -> float:
    """For one class an item, by the margin between the two likeliest."""
    if said.label is None:
        return 1 - said.confidence
    first, second = heapq.nlargest(2, [*said.probabilities.values(), 0.0])
    return 1 - first + second


@dataclass
class Sieve:
    scores: NDArray[np.float32]  # [N, 2], the latest items' doubt and unfamiliarity
    # Earned at the rate for each item, and spent on each that is kept. It is never negative.
    credit: float

    def sift(self, said: Sequence[Prediction], seen: int, rate: float, room: int) -> list[int]:
        """The places of at most `room` to keep, best first. `seen` counts copies as well."""
        new = np.array([(doubt(it), it.unfamiliarity) for it in said], np.float32).reshape(-1, 2)
        self.scores = np.vstack([self.scores, new])[-max(WINDOW, len(new)) :]
        # The share of the latest items that score higher.
        by_doubt, by_distance = (
            1 - np.sort(recent).searchsorted(own, "right") / max(len(recent), 1)
            for recent, own in zip(self.scores.T, new.T, strict=True)
        )
        by_distance[[not each.unfamiliar for each in said]] = 1
        ranks = np.minimum(by_doubt / (1 - UNFAMILIAR_PART), by_distance / UNFAMILIAR_PART)
        self.credit += rate * seen
        kept = []
        for place in np.argsort(ranks, kind="stable")[: max(room, 0)].tolist():
            threshold = rate * (1 + WIDENING * (min(self.credit, MOST_CREDIT) - 1))
            if self.credit < 1 - ROUNDING or min(ranks[place], 1) > threshold + ROUNDING:
                break
            kept.append(place)
            self.credit -= 1
        self.credit = min(max(self.credit, 0), MOST_CREDIT)
        return kept
