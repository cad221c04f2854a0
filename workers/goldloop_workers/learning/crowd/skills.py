"""Each source's record, with intervals that allow for how little may be known of the truth."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from goldloop.stats import Z_95, Estimate
from goldloop_workers.learning.crowd.votes import Case, Flags, Floats, numbered, sums
from goldloop_workers.learning.items import Rows

NOTHING = -1  # In a confusion, what was given for a missed mark, or true for an invented one.
CONFUSIONS = 5
# A flawless score has no variance, and a small doubt about it would pass for having no cases.
LEAST_VARIANCE = 0.06
SETTLING_ITEMS = 20
NOTICEABLE = 0.5  # Fewer expected cases than this go unmentioned.
# A source is guessing if, at best, it gets this share of the way from chance to never wrong.
GUESSING_SKILL, GUESSING_ANSWERS = 0.3, 20
# It is copying if it takes this share of suggestions unseen, among them so many wrong ones.
COPIER, COPIED_ERRORS = 0.8, 8


@dataclass(frozen=True)
class Skill:
    """`accuracy` and its parts are the share of right answers, or else the F1 of the marks."""

    answers: int
    accuracy: Estimate
    blind: Estimate | None
    assisted: Estimate | None
    accepts: float | None  # The share of assisted answers that equal the suggestion.
    copying: float  # The chance of taking a suggestion without looking.
    # The accuracy with copied answers counted as guesses: what a vote of theirs is worth.
    merit: float
    by_class: dict[int, Estimate]  # By true class.
    confusions: list[tuple[int, int, float]]  # True, given and expected count; commonest first.
    guessing: bool  # Shown to be no better than chance, or to add nothing to the suggestion.


@dataclass(frozen=True, eq=False)
class Record:
    """What a task's model expects of each vote [V]. A score is `right` over `total`."""

    case: Case
    right: Floats
    total: Floats
    unsure: Floats  # The variance of `right`.
    chance: Floats  # What `right` would be with no look at the item.
    copying: Floats  # [S]
    # [3, X]: a source, a true class and a given one; and [X], how often that happened.
    cells: Rows
    counts: Floats
    # `right` and `total` under other fits that the data allow.
    others: Iterable[tuple[Floats, Floats]]
    # [X], where a cell with one class twice is still an error, as a wrong boundary is.
    inexact: Flags | None = None
    # How far off a score may be where the model is the only witness.
    unsettled: float = 0.05


def skills_of(record: Record) -> list[Skill]:
    case = record.case
    answers, helped = case.by_source(), case.by_source(case.assisted)
    right, total = case.by_source(record.right), case.by_source(record.total)
    score = _share(right, total)
    others = [_share(case.by_source(a), case.by_source(b)) for a, b in record.others]
    variance = _share(right + 0.5, total + 1) * _share(total - right + 0.5, total + 1)
    # Both in units of one over a number of cases: the doubt that more answers would not remove,
    # and that of each answer whose truth is unknown.
    shared = np.mean((np.array(others) - score) ** 2, axis=0)
    shared += (record.unsettled * _unsettled(case)) ** 2
    shared /= variance.clip(min=LEAST_VARIANCE)
    unknown = (_share(case.by_source(record.unsure), total) / variance).clip(max=1)

    def estimates(sources: Rows, right: Floats, total: Floats, n: Floats) -> list[Estimate]:
        doubt = 1 + unknown[sources] + total * shared[sources]
        cases = total / doubt
        return _estimates(_share(right, total), cases, n)

    everyone = np.arange(case.source_count)
    accuracy = estimates(everyone, right, total, answers)
    blind, assisted = (
        estimates(everyone, *(case.by_source(among * each) for each in parts))
        for among in (~case.assisted, case.assisted)
        for parts in [(record.right, record.total, np.ones_like(record.total))]
    )

    by_class: list[dict[int, Estimate]] = [{} for _ in everyone]
    sources, classes, found, cases = _by_class(record)
    rows = zip(sources.tolist(), classes.tolist(), strict=True)
    parts = estimates(sources, found, cases, cases.round().clip(min=1))
    for (source, each), estimate in zip(rows, parts, strict=True):
        by_class[source][each] = estimate

    chance = _share(case.by_source(record.chance), total)
    copying = record.copying * (helped > 0)
    merit = score - _share(copying * helped, answers) * (score - chance).clip(min=0)
    best = np.array([each.high for each in accuracy])
    random = (answers >= GUESSING_ANSWERS) & (best < chance + GUESSING_SKILL * (1 - chance))
    missed = case.by_source((record.total - record.right) * case.accepted)
    guessing = random | (copying > COPIER) & (missed >= COPIED_ERRORS)
    accepts, confusions = _share(case.by_source(case.accepted), helped), _confusions(record)
    return [
        Skill(
            answers=int(answers[source]),
            accuracy=accuracy[source],
            blind=blind[source] if blind[source].n else None,
            assisted=assisted[source] if helped[source] else None,
            accepts=float(accepts[source]) if helped[source] else None,
            copying=float(copying[source]),
            merit=float(merit[source]),
            by_class=by_class[source],
            confusions=confusions[source],
            guessing=bool(guessing[source]),
        )
        for source in range(case.source_count)
    ]


def _unsettled(case: Case) -> Floats:
    """[S]. A model and one answer cannot tell good people and a poor model from the reverse.

    However well they fit, that leaves this share of some doubt about a score, which Gold and second
    opinions take away.
    """
    checked = case.checked()
    lone = _share(case.by_source(~checked[case.votes.items]), case.by_source())
    return lone * float(1 / np.sqrt(1 + checked.sum() / SETTLING_ITEMS))


def _share(part: Floats, whole: Floats) -> Floats:
    return (part / np.maximum(whole, 1e-9, dtype=np.float64)).clip(0, 1)


def _estimates(shares: Floats, cases: Floats, n: Floats) -> list[Estimate]:
    """Wilson's intervals, for as many known cases as would tell as much."""
    pull = Z_95**2 / np.maximum(cases, 1e-9, dtype=np.float64)
    reach = np.sqrt(pull * shares * (1 - shares) + pull**2 / 4)
    low, high = (((shares + pull / 2 + each) / (1 + pull)).clip(0, 1) for each in (-reach, reach))
    columns = (shares, np.minimum(low, shares), np.maximum(high, shares), n.astype(np.int64))
    return list(map(Estimate, *(each.tolist() for each in columns), strict=True))


def _exact(record: Record) -> Flags:
    same: Flags = record.cells[1] == record.cells[2]
    return same if record.inexact is None else same & ~record.inexact


def _by_class(record: Record) -> tuple[Rows, Rows, Floats, Floats]:
    """Sources, classes, and how much was right of how much: the recall, or for marks the F1."""
    sources, true, given = record.cells
    counts, right = record.counts, record.counts * _exact(record)
    if record.inexact is not None:
        sources, true = np.r_[sources, sources], np.r_[true, given]
        counts, right = np.r_[counts, counts] / 2, np.r_[right, right] / 2
    count, real = record.case.class_count, true != NOTHING
    keys, places = numbered((sources * count + true)[real])
    right, total = (sums(places, each[real], len(keys)) for each in (right, counts))
    kept = total >= NOTICEABLE
    return keys[kept] // count, keys[kept] % count, right[kept], total[kept]


def _confusions(record: Record) -> list[list[tuple[int, int, float]]]:
    errors = np.flatnonzero(~_exact(record) & (record.counts >= NOTICEABLE))
    errors = errors[np.lexsort((-record.counts[errors], record.cells[0, errors]))]
    sources = record.cells[0, errors]
    errors = errors[np.arange(len(errors)) - np.searchsorted(sources, sources) < CONFUSIONS]
    found: list[list[tuple[int, int, float]]] = [[] for _ in range(record.case.source_count)]
    rows = zip(*record.cells[:, errors].tolist(), record.counts[errors].tolist(), strict=True)
    for source, true, given, count in rows:
        found[source].append((true, given, round(count, 1)))
    return found
