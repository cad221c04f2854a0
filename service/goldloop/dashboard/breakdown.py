"""A tally taken apart: by class, by confusion, by confidence, and by slice."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from goldloop import stats
from goldloop.estimates import sampling
from goldloop.estimates.sampling import Floats
from goldloop.stats import Estimate
from goldloop.tasks.tally import Tally
from goldloop.values import View

# A class or slice with no more items than this gives no figure to rely on.
TOO_FEW = 50
BINS = 10

Names = Mapping[int, str]
# A true class and a predicted one. None is a mark that was missed, or made where there is none.
Pair = tuple[int | None, int | None]


class ClassScore(View):
    name: str
    items: int
    """Those that truly have it."""
    too_few: bool
    precision: Estimate | None
    recall: Estimate | None
    f1: float | None


class Cell(View):
    true: str | None
    predicted: str | None
    count: int


class Bin(View):
    confidence: float
    """The mean of what the model claimed."""
    right: Estimate
    """The share of whole answers that were."""


class SliceScore(View):
    value: str
    score: Estimate
    too_few: bool


class Change(View):
    name: str
    n: int
    lost: int
    """Right before, and wrong now."""
    gained: int
    clear: bool
    """More of a change than luck would give."""


def _share(right: int, n: int) -> Estimate | None:
    return stats.wilson(right, n) if n else None


def by_class(tally: Tally, names: Names) -> list[ClassScore]:
    counts, found = tally.by_class(), []
    items = Counter(np.unique(tally.true[:, :2], axis=0)[:, 1].tolist())
    for each, name in names.items():
        right, predicted, true = counts[each].tolist() if each in counts else (0, 0, 0)
        found.append(
            ClassScore(
                name=name,
                items=items[each],
                too_few=items[each] <= TOO_FEW,
                precision=_share(right, predicted),
                recall=_share(right, true),
                f1=float(stats.f1(counts[each])) if each in counts else None,
            )
        )
    return found


def confusions(tally: Tally) -> dict[Pair, list[int]]:
    """For each pair, the items' places, once for each mark.

    A missed mark and a false one are a confusion if they are the only two at their place.
    """
    places: dict[tuple[int, ...], tuple[set[int], set[int]]] = defaultdict(lambda: (set(), set()))
    for side, marks in enumerate((tally.true, tally.predicted)):
        for item, each, start, end in marks.tolist():
            places[item, start, end][side].add(each)
    found = defaultdict(list)
    for (item, *_), (true, predicted) in places.items():
        missed, false = true - predicted, predicted - true
        pairs: list[Pair] = [(each, each) for each in true & predicted]
        if len(missed) == len(false) == 1:
            pairs.append((missed.pop(), false.pop()))
        else:
            pairs += [(each, None) for each in missed] + [(None, each) for each in false]
        for pair in pairs:
            found[pair].append(item)
    return found


def cells(tally: Tally, names: Names) -> list[Cell]:
    titles: dict[int | None, str] = dict(names.items())
    found = [
        Cell(true=titles.get(true), predicted=titles.get(predicted), count=len(items))
        for (true, predicted), items in confusions(tally).items()
    ]
    return sorted(found, key=lambda cell: -cell.count)


def wholly_right(tally: Tally) -> NDArray[np.bool_]:
    right: NDArray[np.bool_] = np.ptp(tally.by_item, axis=1) == 0
    return right


def whole_groups(tally: Tally, groups: Sequence[Sequence[int]]) -> Estimate | None:
    right = wholly_right(tally)
    return _share(sum(bool(right[list(places)].all()) for places in groups), len(groups))


def calibration(tally: Tally, confidence: Floats) -> list[Bin]:
    right, bins = wholly_right(tally), (confidence * BINS).astype(int).clip(0, BINS - 1)
    return [
        Bin(confidence=confidence[within].mean(), right=_share(right[within].sum(), within.sum()))
        for within in (bins == each for each in np.unique(bins))
    ]


def slice_score(tally: Tally, weights: Floats, value: str, places: Sequence[int]) -> SliceScore:
    counts = tally.by_item[list(places)]
    score = sampling.estimate(counts, weights[list(places)], exact=tally.task.EXACT)
    return SliceScore(value=value, score=score, too_few=len(places) <= TOO_FEW)


def false_positives(tally: Tally, none_class: int | None) -> Estimate | None:
    """Of the items that belong to no class, the share that were given one: 1 − None's recall."""
    if none_class is not None:
        right, _, true = tally.by_class().get(none_class, np.zeros(3, int)).tolist()
        return _share(true - right, true)
    empty = tally.by_item[tally.by_item[:, 2] == 0]
    return _share(int((empty[:, 1] > 0).sum()), len(empty))


def worsened(before: Tally, after: Tally, groups: Mapping[str, Sequence[int]]) -> list[Change]:
    """The groups of items in which more answers went wrong than came right, worst first."""
    was, now, found = wholly_right(before), wholly_right(after), []
    for name, places in groups.items():
        lost, gained = (int(each[list(places)].sum()) for each in (was & ~now, now & ~was))
        if lost > gained:
            clear = lost - gained - 1 > stats.Z_95 * sqrt(lost + gained)  # McNemar's test.
            found.append(Change(name=name, n=len(places), lost=lost, gained=gained, clear=clear))
    return sorted(found, key=lambda change: change.gained - change.lost)
