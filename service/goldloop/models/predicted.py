"""What a model says of one item, alike from a server and from an exported folder."""

from goldloop.values import View


class PredictedSpan(View):
    start: int
    end: int
    text: str
    label: str
    subclass: str | None = None
    probability: float


class Prediction(View):
    label: str | None = None
    """For one class an item. A subclass is reported as its class."""
    subclass: str | None = None
    labels: list[str] | None = None
    """For multi-label."""
    spans: list[PredictedSpan] | None = None
    slots: list[str] | None = None
    """Those that are set. Null if the class has none, or the model has not learned them."""
    confidence: float
    """The chance that the whole answer is right."""
    probabilities: dict[str, float]
    """By class. For spans, that of the class's likeliest span."""
    unfamiliar: bool
    """Whether the item is unlike the pool, so that its prediction deserves little trust."""
    unfamiliarity: float
    """The share of the pool's items that are less unusual. Even from 0 to 1 on ordinary items."""


class Baseline(View):
    """What a model says of a random sample of the pool."""

    n: int
    landmarks: int
    """The pool's items that unfamiliarity is measured against."""
    confidence: float | None
    """Null where the model has learned from too much of the sample to be judged on it."""
    classes: dict[str, float]
    """Marks for each item."""


def classes_of(said: Prediction) -> list[str]:
    """A name for each mark of the answer."""
    return [said.label] if said.label else said.labels or [it.label for it in said.spans or ()]
