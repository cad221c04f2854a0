"""What a simulation is asked to do, and what it found."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goldloop.errors import Refusal


@dataclass(frozen=True)
class Plan:
    batch: int
    rounds: int
    seeds: int
    strategies: tuple[str, ...]
    head: str

    def require_items(self, available: int) -> None:
        """Refuse a pool that would run out, and name a plan that fits it."""
        if self.batch * self.rounds <= available:
            return
        rounds = min(self.rounds, available)
        raise Refusal(
            f"The plan needs {self.batch * self.rounds:,} items ({self.rounds} × {self.batch}), "
            f"and the pool has {available:,}. Try --batch {available // rounds} --rounds {rounds}."
        )


@dataclass(frozen=True, eq=False)
class Curve:
    """One strategy's S runs of R rounds."""

    strategy: str
    labels: list[int]  # [R]
    scores: NDArray[np.float64]  # [S, R]
    seconds: NDArray[np.float64]  # [S, R]

    def rows(self) -> list[dict[str, Any]]:
        return [
            {
                "labels": labels,
                "score": float(scores.mean()),
                "seconds": float(seconds.mean()),
                "scores": scores.tolist(),
            }
            for labels, scores, seconds in zip(
                self.labels, self.scores.T, self.seconds.T, strict=True
            )
        ]


@dataclass(frozen=True, eq=False)
class Results:
    name: str
    plan: Plan
    metric: str
    curves: list[Curve]
    classes: int
    pool_items: int
    test_items: int
    encoders: list[str]
    notes: list[str]

    def setting(self) -> str:
        """One line that says what was run."""
        features = ", ".join(self.encoders) or "none (lexical features)"
        return (
            f"{self.pool_items:,} pool items, {self.test_items:,} test items, "
            f"{self.classes} classes. Head: {self.plan.head}. Encoders: {features}."
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "metric": self.metric,
            "curve": self.curves[0].rows(),
            "strategy": self.curves[0].strategy,
            "strategies": {curve.strategy: curve.rows() for curve in self.curves},
            "head": self.plan.head,
            "encoders": self.encoders,
            "batch": self.plan.batch,
            "seeds": self.plan.seeds,
            "classes": self.classes,
            "pool_items": self.pool_items,
            "test_items": self.test_items,
            "notes": self.notes,
        }
