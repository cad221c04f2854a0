"""Replies with attributes. Each keeps the server's whole reply as `raw`."""

from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Any, Literal, TypedDict, get_args, get_origin, get_type_hints


class Span(TypedDict):
    """Offsets count code points, and the end is exclusive."""

    start: int
    end: int
    label: str


# By the project's task: a class, a list of classes, or a list of spans.
Answer = str | list[str] | list[Span]


class Result:
    raw: dict[str, Any]

    def __init__(self, raw: dict[str, Any]) -> None:
        self.raw = raw
        for name, hint in _fields(type(self)).items():
            setattr(self, name, _typed(raw[name], hint))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and other.raw == self.raw

    def __repr__(self) -> str:
        fields = (f"{name}={getattr(self, name)!r}" for name in _fields(type(self)))
        return f"{type(self).__name__}({', '.join(fields)})"


_fields: Callable[[type], dict[str, Any]] = cache(
    lambda kind: {name: hint for name, hint in get_type_hints(kind).items() if name != "raw"}
)


def _typed(value: Any, hint: Any) -> Any:
    if value is None:
        return None
    if get_origin(hint) is list:
        return [_typed(each, get_args(hint)[0]) for each in value]
    kind = get_args(hint)[0] if type(None) in get_args(hint) else hint
    if kind is datetime:
        return datetime.fromisoformat(value)
    return kind(value) if isinstance(kind, type) and issubclass(kind, Result) else value


class Job(Result):
    id: int
    kind: str
    state: Literal["queued", "running", "done", "failed"]
    progress: float
    message: str
    error: str | None
    result: dict[str, Any] | None

    @property
    def summary(self) -> str:
        """What it did, with anything that an import assumed or left out."""
        return self.error or (self.result or {}).get("summary") or f"{self.message}: {self.state}."


class Class(Result):
    id: int
    name: str
    definition: str
    parent: str | None


class Guide(Result):
    name: str
    task: str
    modality: str | None
    classes: list[Class]
    guidelines: str


class Settings(Guide):
    budget: float | None
    answer_price: float
    review_price: float
    price_per: str
    currency: str
    auto_rounds: bool
    batch: int | None
    strategy: str
    head: str
    cascade: bool
    encoders: list[str] | None
    test_size: int
    test_share: float
    test_goal: int | None
    target: float | None
    opinions: int
    routing: bool | None
    check_share: float
    pass_mark: float | None
    none_class: str | None
    lease_seconds: int


class Item(Result):
    id: str
    text: str
    record: dict[str, Any] | None
    image: str | None


class Assignment(Result):
    id: int
    item: Item
    suggestions: list[Answer]
    expires_at: datetime


class Work(list[Assignment]):
    """Assignments. If there are none, `state` and `message` say why."""

    def __init__(self, raw: dict[str, Any]) -> None:
        super().__init__(map(Assignment, raw["assignments"]))
        self.state: str = raw["state"]
        self.message: str = raw["message"]


class Counts(Result):
    items: int
    splits: dict[str, int]
    silver: int
    gold: int
    queued: int
    leased: int


class Point(Result):
    """A round's score on the test labels, with its 95% interval."""

    round: int
    labels: int
    spent: float
    score: float
    low: float
    high: float
    n: int


class Advice(Result):
    action: str
    reason: str


class Round(Result):
    number: int
    strategy: str
    queued: int
    labels: int
    created_at: datetime


class Progress(Result):
    metric: str
    curve: list[Point]
    agreement: list[Point]
    advice: Advice
    counts: Counts
    spent: float
    left: float | None
    rounds: list[Round]
    jobs: list[Job]


class Prediction(Result):
    """The answer is in the field of the project's task."""

    id: str | None
    label: str | None
    labels: list[str] | None
    spans: list[Span] | None
    subclass: str | None
    slots: list[str] | None
    confidence: float
    probabilities: dict[str, float]
    unfamiliar: bool
    unfamiliarity: float
    round: int


class Sifted(Prediction):
    kept: bool
    duplicate: bool
    item: str | None
