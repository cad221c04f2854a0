"""Projects' figures in Prometheus's format."""

from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from goldloop.dashboard.progress import Progress

# A metric's name, the values of its labels after `project`, and its value.
Sample = tuple[str, tuple[str, ...], float | None]

# By name: the help, and the labels after `project`.
METRICS: dict[str, tuple[str, tuple[str, ...]]] = {
    "score": ("The latest model's score on Gold test labels.", ("metric", "bound")),
    "test_gold_items": ("The Gold test items that the score rests on.", ()),
    "target": ("The score at which rounds stop.", ()),
    "target_reached": ("1 once the lower bound has passed the target.", ()),
    "spent": ("Money spent, in the project's currency.", ("purpose",)),
    "budget": ("The most that may be spent.", ()),
    "items": ("Items in each split.", ("split",)),
    "labels": ("Labels of each tier.", ("tier",)),
    "queued_items": ("Items that wait for an annotator.", ()),
    "review_waiting": ("Items that wait for a reviewer.", ("lane",)),
    "silver_error": ("The share of Silver labels that blind reviews found wrong.", ("bound",)),
    "rounds": ("Rounds so far.", ()),
    "round_seconds": ("How long the latest round took.", ()),
    "unfinished_jobs": ("Jobs that are queued or running.", ()),
    "workers": ("Live workers.", ()),
    "stream_unfamiliar": ("The share of the stream's latest items that is unfamiliar.", ("bound",)),
    "stream_confidence": ("The model's mean confidence in them.", ()),
    "stream_verdict": ("1 for the verdict on drift that stands.", ("verdict",)),
    "advice": ("1 for the advice that stands.", ("action",)),
}
_BOUNDS = {"estimate": "score", "low": "low", "high": "high"}


def _samples(report: Progress) -> Iterator[Sample]:
    for bound, field in _BOUNDS.items():
        yield (
            "score",
            (report.metric, bound),
            getattr(report.curve[-1], field) if report.curve else None,
        )
        yield "silver_error", (bound,), getattr(report.silver_error, field, None)
    if drift := report.drift:
        for bound, field in _BOUNDS.items():
            yield "stream_unfamiliar", (bound,), getattr(drift.unfamiliar, field)
        yield "stream_confidence", (), drift.confidence
        yield "stream_verdict", (drift.verdict,), 1
    yield "test_gold_items", (), report.test.gold
    yield "target", (), report.target.score if report.target else None
    yield "target_reached", (), report.target.reached if report.target else None
    yield "budget", (), report.budget
    yield "queued_items", (), report.counts.queued
    yield "rounds", (), report.rounds[0].number if report.rounds else 0
    yield "round_seconds", (), report.rounds[0].seconds.get("total") if report.rounds else None
    yield "unfinished_jobs", (), len(report.jobs)
    yield "workers", (), len(report.workers)
    yield "advice", (report.advice.action,), 1
    shares: dict[str, Mapping[str, float]] = {
        "spent": {str(purpose): amount for purpose, amount in report.spent_on.items()},
        "items": report.counts.splits,
        "labels": report.counts.tiers,
        "review_waiting": report.review.model_dump(),
    }
    for name, values in shares.items():
        yield from ((name, (label,), value) for label, value in values.items())


def exposition(reports: Mapping[str, Progress]) -> bytes:
    """`reports` are by project name."""
    registry = CollectorRegistry()
    gauges = {
        name: Gauge(name, text, ("project", *labels), namespace="goldloop", registry=registry)
        for name, (text, labels) in METRICS.items()
    }
    for project, report in reports.items():
        for name, labels, value in _samples(report):
            if value is not None:
                gauges[name].labels(project, *labels).set(value)
    return generate_latest(registry)
