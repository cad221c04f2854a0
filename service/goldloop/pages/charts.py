"""What the learning curve shows. Plotly draws it on the dashboard, and plain SVG in the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import floor, log10

from goldloop.dashboard.outlook import Ahead
from goldloop.dashboard.progress import Progress
from goldloop.dashboard.scores import Point
from goldloop.pages.filters import metric_title
from goldloop.values import View
from goldloop.words import money

# A budget further off than so many times the curve's length would squash the curve.
FARTHEST_BUDGET = 1.5
ROOM = 1.03
MOST_TICKS = 6


class Axis(View):
    name: str
    """The field of a point that it measures."""
    title: str
    end: float
    budget: float | None
    """Where the budget runs out, which may be past the end."""
    lowest: float
    """The score at the foot of the chart."""


class Chart(View):
    name: str
    curve: list[Point]
    retraced: list[Point]
    """Models of parts of the labels, up to the curve's first point. They cost nothing more."""
    agreement: list[Point]
    """Only where it rests on more labels than the curve."""
    forecast: list[Ahead]
    target: float | None
    budget: str | None
    currency: str
    axes: dict[str, Axis]
    first_axis: str


def chart(report: Progress) -> Chart | None:
    if not (curve := report.curve or report.agreement):
        return None
    agreement = report.agreement if report.test.labelled > curve[-1].n else []
    ahead = report.forecast.curve if report.forecast and report.forecast.slices else []
    first = _latest(curve, "labels")[0]
    parts = [each for each in report.retraced if each.labels < first.labels]
    target = report.target.score if report.target else None
    titles = {
        "spent": f"Spent ({report.currency})" if report.currency else "Spent",
        "labels": "Training labels",
        "hours": "Hours of answering",
    }

    def axis(name: str) -> Axis:
        banded: list[Point | Ahead] = [*_latest(curve, name), *_latest(ahead, name)]
        dotted = _latest(agreement, name)
        banded += parts if name == "labels" else []
        lows = [target or 1, *(each.low for each in banded), *(each.score for each in dotted)]
        end = max(getattr(point, name) for point in (*banded, *dotted))
        budget = _budget_on(name, report.budget, ahead)
        if budget is not None and budget <= FARTHEST_BUDGET * end:
            end = max(end, budget)
        lowest = max(min(lows) - 0.05, 0)
        return Axis(
            name=name, title=titles[name], end=ROOM * end or 1, budget=budget, lowest=lowest
        )

    return Chart(
        name=f"Test {metric_title(report.metric)}" if report.curve else "Agreement",
        curve=curve,
        retraced=parts and [*parts, first],
        agreement=agreement,
        forecast=ahead,
        target=target,
        budget=None if report.budget is None else money(report.budget, report.currency),
        currency=report.currency,
        axes={name: axis(name) for name in titles},
        # Imported labels cost nothing, so against money their rounds would all be one point.
        first_axis="spent" if report.priced and curve[-1].spent and not parts else "labels",
    )


def _latest[Shown: Point | Ahead](points: Sequence[Shown], axis: str) -> list[Shown]:
    """Of rounds at one place on the axis, the last: it is what had been bought by then.

    Excluding items lowers the labels, and the line must not turn back.
    """
    kept: list[Shown] = []
    for point in reversed(points):
        if not kept or getattr(point, axis) < getattr(kept[-1], axis):
            kept.append(point)
    return kept[::-1]


def _budget_on(axis: str, budget: float | None, ahead: Sequence[Ahead]) -> float | None:
    """In labels and hours, it is known only as far as the forecast goes."""
    if axis == "spent" or budget is None:
        return budget
    if not (ahead and ahead[0].spent < budget <= ahead[-1].spent):
        return None
    start, end = (float(getattr(ahead[place], axis)) for place in (0, -1))
    return start + (end - start) * (budget - ahead[0].spent) / (ahead[-1].spent - ahead[0].spent)


def _ticks(start: float, end: float) -> list[float]:
    unit = 10.0 ** floor(log10((end - start) / MOST_TICKS))
    step = next(unit * n for n in (1, 2, 5, 10) if (end - start) / (unit * n) <= MOST_TICKS)
    ticks = (round(step * n, 9) for n in range(int(end / step) + 2))
    return [each for each in ticks if start <= each <= end]


@dataclass(frozen=True)
class Drawing:
    """A chart on its first axis, in hundredths of the frame from its top left corner."""

    chart: Chart

    @property
    def axis(self) -> Axis:
        return self.chart.axes[self.chart.first_axis]

    def x(self, value: float) -> float:
        return round(100 * value / self.axis.end, 2)

    def y(self, score: float) -> float:
        return round(100 * (1 - score) / (1 - self.axis.lowest), 2)

    def x_ticks(self) -> list[float]:
        return _ticks(0, self.axis.end)

    def y_ticks(self) -> list[float]:
        return _ticks(self.axis.lowest, 1)

    def places(self, points: Sequence[Point | Ahead], field: str = "score") -> dict[float, float]:
        shown = _latest(points, self.axis.name)
        return {self.x(getattr(p, self.axis.name)): self.y(getattr(p, field)) for p in shown}

    def line(self, points: Sequence[Point | Ahead], field: str = "score") -> list[str]:
        return [f"{x},{y}" for x, y in self.places(points, field).items()]

    def band(self, points: Sequence[Point | Ahead]) -> list[str]:
        return self.line(points, "high") + self.line(points, "low")[::-1]
