"""The part of a confusion matrix that fits on a page."""

from collections import Counter
from dataclasses import dataclass

from goldloop.dashboard.analysis import Diagnosis
from goldloop.dashboard.breakdown import Cell

MOST_CLASSES = 20
# The list of mistakes is about as long as the matrix beside it.
FEWEST_LISTED, MOST_LISTED = 5, 15


@dataclass(frozen=True)
class Matrix:
    # None stands for no mark: one that was missed, or made where there is none.
    names: list[str | None]
    # Whether `names` has every class that occurs.
    whole: bool
    around: str | None
    counts: Counter[tuple[str | None, str | None]]
    totals: Counter[str | None]
    mistakes: list[Cell]

    def elsewhere(self, true: str | None) -> int:
        """How much of a row lies in columns that are not shown."""
        return self.totals[true] - sum(self.counts[true, each] for each in self.names)


def of(findings: Diagnosis, around: str | None = None) -> Matrix:
    """With many classes, those most often confused, or those confused with the class `around`."""
    counts = Counter({(cell.true, cell.predicted): cell.count for cell in findings.confusion})
    totals: Counter[str | None] = Counter()
    for (true, _), count in counts.items():
        totals[true] += count
    occurring = {name for pair in counts for name in pair}
    mistakes = [cell for cell in findings.confusion if cell.true != cell.predicted]
    if around:
        mistakes = [cell for cell in mistakes if around in (cell.true, cell.predicted)]
    names = [each.name for each in findings.classes if each.name in occurring]
    whole = not around and len(names) <= MOST_CLASSES
    if not whole:
        # In the order of the mistakes, classes that are taken for each other come side by side.
        involved = (name for cell in mistakes for name in (cell.true, cell.predicted))
        names = list(dict.fromkeys(filter(None, (around, *involved))))[:MOST_CLASSES]
    listed = min(max(len(names), FEWEST_LISTED), MOST_LISTED)
    return Matrix(
        names=[*names, *occurring & {None}],
        whole=whole,
        around=around,
        counts=counts,
        totals=totals,
        mistakes=mistakes if around else mistakes[:listed],
    )
