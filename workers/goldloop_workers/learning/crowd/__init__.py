"""Who is right: each item's likeliest value and each source's skill, from all answers together.

docs/consensus.md describes the model. Nothing here imports torch.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from goldloop.tasks import Value
from goldloop_workers.learning.crowd import marks, single
from goldloop_workers.learning.crowd.agreement import agreement
from goldloop_workers.learning.crowd.skills import Record, Skill, skills_of
from goldloop_workers.learning.crowd.votes import Case, Floats, Prior, Votes

__all__ = ["Judgement", "Prior", "Skill", "Votes", "agreement", "judge"]


@dataclass(frozen=True, eq=False)
class Judgement:
    # [item_count]. An item with neither a vote nor Gold has None, at a confidence of 0.
    values: list[Value | None]
    confidence: Floats  # The chance that the whole value is right.
    wrong: Floats  # [V], the chance that each vote is wrong
    _chances: Callable[[], Any] = field(repr=False)
    _record: Callable[[], Record] = field(repr=False)

    @cached_property
    def chances(self) -> Any:
        """The posterior of every item, shaped like `Guesses.chances`."""
        return self._chances()

    @cached_property
    def skills(self) -> list[Skill]:
        return skills_of(self._record())


def judge(
    task: str,
    votes: Votes,
    *,
    item_count: int,
    source_count: int,
    class_count: int,
    gold: Mapping[int, Sequence[Value]] = MappingProxyType({}),
    prior: Prior | None = None,
    texts: Sequence[str] | None = None,
) -> Judgement:
    """`gold` holds each reviewed item's right answers, of which the first becomes its value.

    Reviews may have been chosen by anything that is passed in here, such as an earlier `wrong`.
    """
    items, sources = (np.asarray(each, np.int64) for each in (votes.items, votes.sources))
    votes = replace(votes, items=items, sources=sources)
    assisted, accepted = np.zeros((2, len(items)), bool)
    if votes.shown is not None:
        assisted[:] = [each is not None for each in votes.shown]
        accepted[:] = [a == b for a, b in zip(votes.values, votes.shown, strict=True)]
    case = Case(
        _without_variants(votes, gold),
        item_count,
        source_count,
        class_count,
        {item: right[0] for item, right in gold.items() if len(right)},
        prior if prior is not None and len(prior.items) else None,
        texts,
        assisted,
        accepted,
    )
    found = single.Posterior(case) if task == "single" else marks.Posterior(task, case)
    values, confidence = found.best()
    for item in np.flatnonzero(case.by_item() == 0).tolist():
        values[item], confidence[item] = None, 0
    for item, value in case.gold.items():
        values[item], confidence[item] = value, 1
    return Judgement(values, confidence, found.wrong(), found.chances, found.record)


def _without_variants(votes: Votes, gold: Mapping[int, Sequence[Value]]) -> Votes:
    """Where several answers are right, a vote for any of them counts as one for the first."""
    varied = [item for item, right in gold.items() if len(right) > 1]
    if not varied:
        return votes
    values = list(votes.values)
    for place in np.flatnonzero(np.isin(votes.items, varied)).tolist():
        if values[place] in (right := gold[int(votes.items[place])]):
            values[place] = right[0]
    return replace(votes, values=values)
