"""Weigh the witnesses into a chance for each class, flat or down a cascade."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import pad

from goldloop_workers.learning.items import Rows
from goldloop_workers.learning.multilabel.evidence import LOG_ODDS, SUREST, About, Witness
from goldloop_workers.learning.multilabel.hierarchy import Hierarchy
from goldloop_workers.learning.multilabel.lesson import Lesson
from goldloop_workers.learning.multilabel.reading import Reading
from goldloop_workers.learning.multilabel.stacking import Prior, fit_slopes, weigh

MAX_MARKS = 1_000_000  # Items × classes that the witnesses are weighed on, or read at once.
OFFSET_SPREAD = 2.0
OWN_OFFSET_SPREAD = 1.0
RIVAL = Prior(0, 0.3, 0.1)
NO_RIVAL = -8.0  # Log odds below which another class says nothing.
VAL_OFFSET = Prior(0, 1, 0.3)


@dataclass(frozen=True, eq=False)
class Head:
    chances: About
    out_of_fold: torch.Tensor  # [E, K]
    slopes: dict[str, float]  # Each witness's, averaged over the classes.


@dataclass(frozen=True, eq=False)
class Weighed:
    """Two passes. The second adds the best other class's odds in the first, and so learns how far
    these classes exclude or attract each other."""

    witnesses: list[About]
    first: torch.Tensor  # [K, F]
    slopes: torch.Tensor  # [K, F + 1]

    def __call__(self, given: Reading) -> torch.Tensor:
        def ask(part: slice) -> list[torch.Tensor]:
            some = given.take(part)
            return [about(some) for about in self.witnesses]

        return self.in_parts(len(given), ask)

    def in_parts(self, count: int, ask: Callable[[slice], list[torch.Tensor]]) -> torch.Tensor:
        chances = self.slopes.new_empty(count, len(self.slopes))
        at_once = max(1, MAX_MARKS // len(self.slopes))
        for part in (slice(start, start + at_once) for start in range(0, count, at_once)):
            evidence = _with_rival(_stacked(ask(part)), self.first)
            chances[part] = weigh(evidence, self.slopes).sigmoid()
        return chances


@dataclass(frozen=True, eq=False)
class ByFamily:
    hierarchy: Hierarchy
    heads: list[tuple[Rows, About]]  # Each with its classes.

    def __call__(self, given: Reading) -> torch.Tensor:
        learned = given.features.new_empty(len(given), self.hierarchy.class_count)
        for classes, theirs in self.heads:
            learned[:, classes] = theirs(given)
        return self.hierarchy.chances(learned)


@dataclass(frozen=True, eq=False)
class Corrected:
    hierarchy: Hierarchy
    chances: About
    slopes: torch.Tensor  # [K, 2]

    def __call__(self, given: Reading) -> torch.Tensor:
        odds = weigh(_as_evidence(self.chances(given)), self.slopes)
        return self.hierarchy.raise_parents(odds.sigmoid())


def fit_head(lesson: Lesson, hierarchy: Hierarchy, call: Callable[[Lesson], list[Witness]]) -> Head:
    """One head for all classes, or in a cascade one for each parent's children."""
    heads = []
    out_of_fold = torch.empty_like(lesson.marks)
    for parent, family in hierarchy.families().items():
        classes, inside = np.array(family), np.ones(len(out_of_fold), dtype=bool)
        if parent is not None:
            inside = (lesson.marks[:, parent] > 0).cpu().numpy()
        members, others = np.flatnonzero(inside), np.flatnonzero(~inside)
        part = lesson.take(members, classes)
        head = _weighed(call(part), part)
        out_of_fold[members[:, None], classes] = head.out_of_fold  # type: ignore[index]
        out_of_fold[others[:, None], classes] = head.chances(lesson.reading.take(others))  # type: ignore[index]
        heads.append((classes, head.chances, head.slopes))

    chances = ByFamily(hierarchy, [(classes, theirs) for classes, theirs, _ in heads])
    return Head(chances, hierarchy.chances(out_of_fold), max(heads, key=lambda h: len(h[0]))[2])


def calibrated(head: Head, hierarchy: Hierarchy, val: Reading, marks: torch.Tensor) -> Head:
    """Correct the chances on Val, which is a fair sample of the pool as asked items are not."""
    weights = marks.new_ones(len(marks), 1)
    slopes = fit_slopes(_as_evidence(head.chances(val)), marks, weights, [VAL_OFFSET, LOG_ODDS])
    return Head(Corrected(hierarchy, head.chances, slopes), head.out_of_fold, head.slopes)


def _as_evidence(chances: torch.Tensor) -> torch.Tensor:
    return _stacked([chances.logit(SUREST**2)])


def _weighed(witnesses: Sequence[Witness], lesson: Lesson) -> Head:
    count, class_count = lesson.marks.shape
    at_once = max(1, MAX_MARKS // class_count)
    sample = slice(None, None, 1 + count // at_once)
    marks, weights = lesson.marks[sample], lesson.weights[sample, None]
    evidence = _stacked([witness.left_out(sample) for witness in witnesses])
    offset = Prior(sum(witness.offset for witness in witnesses), OFFSET_SPREAD, OWN_OFFSET_SPREAD)
    priors = [offset, *(witness.prior for witness in witnesses)]
    first = fit_slopes(evidence, marks, weights, priors)
    start = pad(first, (0, 1))
    slopes = fit_slopes(_with_rival(evidence, first), marks, weights, [*priors, RIVAL], start)
    weighed = Weighed([witness.about for witness in witnesses], first, slopes)
    names = [*(witness.name for witness in witnesses), "rival class"]
    return Head(
        weighed,
        weighed.in_parts(count, lambda part: [witness.left_out(part) for witness in witnesses]),
        dict(zip(names, slopes.mean(0)[1:].tolist(), strict=True)),
    )


def _stacked(testimony: list[torch.Tensor]) -> torch.Tensor:
    """Evidence [K, F, N] from some [N, K]. The first kind is a constant, for the offset."""
    return torch.stack([each.T for each in (torch.ones_like(testimony[0]), *testimony)], 1)


def _with_rival(evidence: torch.Tensor, slopes: torch.Tensor) -> torch.Tensor:
    logits = weigh(evidence, slopes)
    best, second = pad(logits, (0, 2), value=NO_RIVAL).topk(2).values.T
    rival = torch.where(best <= logits.T, second, best) * (len(slopes) > 1)
    return torch.cat([evidence, rival[:, None]], 1)
