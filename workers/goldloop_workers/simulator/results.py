"""What a simulation is asked to do, and what it found."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goldloop.errors import Refusal
from goldloop_workers.simulator.annotators import Workforce


@dataclass(frozen=True)
class Plan:
    batch: int
    rounds: int
    seeds: int
    strategies: tuple[str, ...]
    head: str
    workforce: Workforce | None = None  # None reveals the true labels, at no price.

    def require(self, available: int, unit: str) -> None:
        """Refuse a pool that would run out, and name a plan that fits it."""
        if self.batch * self.rounds <= available:
            return
        rounds = min(self.rounds, available)
        raise Refusal(
            f"The plan needs {self.batch * self.rounds:,} {unit}s ({self.rounds} × {self.batch}), "
            f"and the pool has {available:,}. Try --batch {available // rounds} --rounds {rounds}."
        )


@dataclass(frozen=True)
class Standing:
    """One person at the end of a run. Scores are None with no answer, or where nobody is judged."""

    name: str
    price: float
    answers: int
    score: float | None  # Of their answers against the truth, which the loop never sees.
    estimate: float | None  # What the loop made of that.
    flagged: bool  # As guessing or copying.


@dataclass(frozen=True, eq=False)
class Costs:
    """What fallible people were paid for. Each array is [S, R], and counts from the start."""

    spent: NDArray[np.float64]
    answers: NDArray[np.float64]
    reviews: NDArray[np.float64]
    label_score: NDArray[np.float64]  # Of the training labels against the truth.
    people: Sequence[Standing]  # In the first run. Each seed has people with other weak classes.

    def row(self, place: int) -> dict[str, Any]:
        names = ("spent", "answers", "reviews", "label_score")
        return {name: float(getattr(self, name)[:, place].mean()) for name in names}


@dataclass(frozen=True, eq=False)
class Curve:
    """One strategy's S runs of R rounds."""

    strategy: str
    labels: list[int]  # [R]
    scores: NDArray[np.float64]  # [S, R]
    macro_f1: NDArray[np.float64]  # [S, R]
    seconds: NDArray[np.float64]  # [S, R]
    costs: Costs | None = None

    @property
    def priced(self) -> bool:
        return self.costs is not None and bool(self.costs.spent.any())

    @property
    def effort(self) -> list[float]:
        """[R], what the scores are plotted against: money where there are prices, else labels."""
        return list(
            self.costs.spent.mean(0).tolist() if self.costs and self.priced else self.labels
        )

    def rows(self) -> list[dict[str, Any]]:
        rows = [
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
        return [row | self.costs.row(n) for n, row in enumerate(rows)] if self.costs else rows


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
        people = ""
        if team := self.plan.workforce:
            names = [each.name for each in team.annotators]
            names += [f"{len(team.replayed):,} replayed"] * bool(team.replayed)
            reviews = "" if team.review_price is None else f" A review costs {team.review_price:g}."
            people = f" Annotators: {', '.join(names)}; {team.policy}.{reviews}"
        return (
            f"{self.pool_items:,} pool items, {self.test_items:,} test items, "
            f"{self.classes} classes. Head: {self.plan.head}. Encoders: {features}.{people}"
        )

    @property
    def counted(self) -> str:
        return "labels" if self.unit == "item" else f"labelled {self.unit}s"

    @property
    def effort(self) -> str:
        return "money spent" if self.curves[0].priced else self.counted

    def as_json(self) -> dict[str, Any]:
        found = {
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
        if self.plan.workforce and (costs := self.curves[0].costs):
            people = [asdict(each) for each in costs.people]
            found |= {"policy": self.plan.workforce.policy, "annotators": people}
        return found
