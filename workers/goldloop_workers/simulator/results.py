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

    def require(self, available: int, unit: str) -> None:
        """Refuse a pool that would run out, and name a plan that fits it."""
        if self.batch * self.rounds <= available:
            return
        rounds = min(self.rounds, available)
        raise Refusal(
            f"The plan needs {self.batch * self.rounds:,} {unit}s ({self.rounds} × {self.batch}), "
            f"and the pool has {available:,}. Try --batch {available // rounds} --rounds {rounds}."
        )


@dataclass(frozen=True, eq=False)
class Curve:
    """One strategy's S runs of R rounds."""

    strategy: str
    labels: list[int]  # [R]
    scores: NDArray[np.float64]  # [S, R]
    macro_f1: NDArray[np.float64]  # [S, R]
    seconds: NDArray[np.float64]  # [S, R]

    def rows(self) -> list[dict[str, Any]]:
        return [
            {
                "labels": labels,
                "score": float(scores.mean()),
                "macro_f1": float(macro.mean()),
                "seconds": float(seconds.mean()),
                "scores": scores.tolist(),
            }
            for labels, scores, macro, seconds in zip(
                self.labels, self.scores.T, self.macro_f1.T, self.seconds.T, strict=True
            )
        ]


@dataclass(frozen=True, eq=False)
class Results:
    name: str
    plan: Plan
    metric: str
    unit: str  # What `labels` counts.
    task: str
    modality: str
    curves: list[Curve]
    classes: int
    pool_items: int
    test_items: int
    encoders: list[str]
    notes: list[str]

    def setting(self) -> str:
        """One line that says what was run."""
        features = ", ".join(self.encoders) or "none"
        return (
            f"{self.pool_items:,} pool items, {self.test_items:,} test items, "
            f"{self.classes} classes. Head: {self.plan.head}. Encoders: {features}."
        )

    @property
    def counted(self) -> str:
        return "labels" if self.unit == "item" else f"labelled {self.unit}s"

    def as_json(self) -> dict[str, Any]:
        return {
            "metric": self.metric,
            "task": self.task,
            "modality": self.modality,
            "unit": self.unit,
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
