"""A source's record as it was last judged, and what is worrying in it."""

from collections.abc import Sequence
from statistics import median
from typing import Literal

from pydantic import Field

from goldloop.stats import Estimate
from goldloop.values import View

# Nobody is flagged on fewer answers.
MIN_ANSWERS = 20
# Careless is clearly this far below the others; hasty is that, in under this share of their time.
CARELESS_GAP = 0.1
HASTE = 0.5
COPYING = 0.8


class Confusion(View):
    true: int | str | None
    """Null where the source made a mark that does not belong."""
    given: int | str | None
    """Null where it missed one."""
    count: float


class Drift(View):
    earlier: float
    recent: float
    n: int
    """How many of the latest answers count as recent."""
    clear: bool
    """More of a change than luck would give."""


class Record(View):
    """Accuracy is the share of right answers, or for several labels and spans the marks' F1.

    Stored, it has classes by id, and in a reply by name.
    """

    answers: int
    accuracy: Estimate
    blind: Estimate | None = None
    assisted: Estimate | None = None
    """With a suggestion on screen."""
    accepts: float | None = None
    """The share of assisted answers that equal the suggestion."""
    copying: float = 0.0
    """The chance of taking a suggestion without looking."""
    merit: float
    """The accuracy with copied answers counted as guesses."""
    guessing: bool = False
    by_class: list[tuple[int | str, Estimate]] = Field(default_factory=list)
    confusions: list[Confusion] = Field(default_factory=list)
    seconds: float | None = None
    """For an answer, at the median."""
    drift: Drift | None = None
    grid: Estimate | None = None
    """Of grid answers, which the other figures leave out unless there are no others."""


class Worry(View):
    kind: Literal["copying", "random", "careless", "drifting"]
    message: str


def _peers(others: Sequence[Record]) -> tuple[list[Record], float]:
    """Those to compare with, and their usual accuracy."""
    peers = [each for each in others if each.answers >= MIN_ANSWERS and not each.guessing]
    return peers, median([each.accuracy.score for each in peers]) if peers else 0


def unsettled(record: Record, others: Sequence[Record]) -> bool:
    """Whether the evidence leaves room for them to be far below the others."""
    least = _peers(others)[1] - 2 * CARELESS_GAP
    return record.answers >= MIN_ANSWERS and record.accuracy.low < least


def worries(record: Record, others: Sequence[Record]) -> list[Worry]:
    if record.answers < MIN_ANSWERS:
        return []
    found = []
    peers, usual = _peers(others)
    if record.guessing and record.copying > COPYING:
        found.append(Worry(kind="copying", message="Accepts suggestions even when they are wrong."))
    elif record.guessing:
        found.append(Worry(kind="random", message="Little better than answering at random."))
    elif record.accuracy.high < usual - CARELESS_GAP:
        times = [each.seconds for each in peers if each.seconds]
        hasty = times and record.seconds is not None and record.seconds < HASTE * median(times)
        message = "Much less accurate than the others" + (", and much faster." if hasty else ".")
        found.append(Worry(kind="careless", message=message))
    if (drift := record.drift) and drift.clear and drift.recent < drift.earlier:
        message = f"Down from {drift.earlier:.0%} to {drift.recent:.0%} over the last {drift.n}."
        found.append(Worry(kind="drifting", message=message))
    return found
