"""Choosing items from both sides of the boundary between two classes."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain, zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goldloop.errors import Refusal
from goldloop_workers.learning.items import Rows
from goldloop_workers.learning.model import Scored

# Few items lie near any one boundary, so more of the pool is scored than usual.
SCORED = 20_000
# The strategy chooses among so many of the nearest for each pick, which keeps the batch diverse.
SHORTLIST = 2
# The least chance that an item has one of the two classes, if enough items reach it.
WITHIN = 0.5


def _chances(chances: Any, sides: Sequence[Sequence[int]]) -> NDArray[np.float32]:
    """[N, 2]. For spans, of the one stretch in each item that is nearest the boundary."""
    if isinstance(chances, np.ndarray):
        return np.column_stack([chances[:, list(side)].sum(1) for side in sides])
    found = np.zeros((len(chances), 2), np.float32)
    for place, spans in enumerate(chances):
        stretches: dict[tuple[float, float], list[float]] = defaultdict(lambda: [0.0, 0.0])
        for start, end, each, chance in spans.tolist():
            for number, side in enumerate(sides):
                stretches[start, end][number] += chance * (each in side)
        found[place] = max(stretches.values(), key=sorted, default=0)
    return found


def select(
    scored: Scored, rescore: Callable[[Rows], Scored], sides: Sequence[Sequence[int]], size: int
) -> Rows:
    """Places among the scored items, from each side in turn. A side is a class and its subclasses.

    `rescore` scores some of those places again, so that the strategy sees only them.
    """
    if scored.guesses is None:
        raise Refusal("The model has no boundaries yet. Label some items first.")
    chances = _chances(scored.guesses.chances, sides)
    # An item that fits no class gives both a fair chance too, and lies on neither side.
    within = chances.sum(1) >= WITHIN
    nearness = np.where(within, 1 + chances.min(1), chances.sum(1))
    nearest, half, picks = np.argsort(-nearness, kind="stable"), -(-size // 2), []
    for side in range(2):
        theirs = nearest[chances[nearest].argmax(1) == side][: SHORTLIST * half]
        theirs = theirs[: max(half, within[theirs].sum())]
        picks.append(theirs[rescore(theirs).select()].tolist() if len(theirs) else [])
    turns = [each for each in chain.from_iterable(zip_longest(*picks)) if each is not None]
    return np.array(turns[:size], np.int64)
