"""What holds for every batch, whichever strategy chose it: valid picks and few near-copies."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from goldloop.errors import Refusal
from goldloop_workers.learning.candidates import Candidates
from goldloop_workers.learning.lexical import count_grams
from goldloop_workers.learning.strategies import Picks, Strategy

MAX_COPIES = 2
COPY_SIMILARITY = 0.8  # Cosine of two texts' character n-gram counts.
MAX_REPICKS = 16
SEARCHED_AT_ONCE = 512
_NUMBER = re.compile(r"\d+")


def checked(name: str, strategy: Strategy, candidates: Candidates) -> Picks:
    """Run a strategy that may be anyone's, and refuse picks that break the contract."""
    picks = np.asarray(strategy(candidates))
    if not (
        picks.shape == (candidates.size,)
        and picks.dtype.kind in "iu"
        and len(np.unique(picks)) == len(picks)
        and 0 <= picks.min() <= picks.max() < len(candidates)
    ):
        raise Refusal(
            f"The strategy {name!r} must return {candidates.size} distinct integers from 0 to "
            f"{len(candidates) - 1}. It returned {np.array2string(picks, threshold=8)}."
        )
    return picks.astype(np.int64)


def without_near_copies(strategy: Strategy, candidates: Candidates) -> Picks:
    """The strategy's picks, with no more than two from any family of near-copies.

    Surplus picks go back, and the strategy picks again with their family taken away. The batch is
    always full: where nothing else is left, the surplus fills it.
    """
    kept = surplus = np.empty(0, dtype=np.int64)
    free = np.ones(len(candidates), dtype=bool)
    picks = strategy(candidates)
    for repicks in range(MAX_REPICKS + 1):
        free[picks] = False
        batch = np.concatenate([kept, picks])
        extra = _surplus(candidates, batch)
        kept, surplus = batch[~extra], np.concatenate([surplus, batch[extra]])
        if len(kept) == candidates.size or repicks == MAX_REPICKS:
            break
        _take_away_copies(candidates, batch[extra], free)
        rows = np.flatnonzero(free)
        if not len(rows):
            break
        rest = replace(
            candidates.take(rows),
            size=min(candidates.size - len(kept), len(rows)),
            pending=torch.cat([candidates.pending, candidates.features[kept]]),
        )
        picks = rows[strategy(rest)]
    return np.concatenate([kept, surplus])[: candidates.size]


def _surplus(candidates: Candidates, batch: Picks) -> NDArray[np.bool_]:
    """Which picks come after the first two of their family."""
    grams = _unit_grams(candidates, batch)
    _, families = connected_components(grams @ grams.T >= COPY_SIMILARITY, directed=False)
    seen: Counter[int] = Counter()
    extra = np.zeros(len(batch), dtype=bool)
    for position, family in enumerate(families.tolist()):
        seen[family] += 1
        extra[position] = seen[family] > MAX_COPIES
    return extra


def _take_away_copies(candidates: Candidates, originals: Picks, free: NDArray[np.bool_]) -> None:
    """Clear `free` for near-copies of `originals`.

    Comparing texts is slow, so the search goes outwards by features until it finds no more.
    """
    if not len(originals):
        return
    closeness = (candidates.features @ candidates.features[originals].T).amax(1)
    order = closeness.argsort(descending=True, stable=True).cpu().numpy()
    order = order[free[order]]
    wanted = _unit_grams(candidates, originals).T.tocsr()
    for start in range(0, len(order), SEARCHED_AT_ONCE):
        rows = order[start : start + SEARCHED_AT_ONCE]
        copies = (_unit_grams(candidates, rows) @ wanted).toarray().max(1) >= COPY_SIMILARITY
        if not copies.any():
            return
        free[rows[copies]] = False


def _unit_grams(candidates: Candidates, rows: Picks) -> sparse.csr_array:
    """Copies are told by their texts, with all numbers alike.

    The learner's features will not do: they play down what is common in the pool, which is just
    what a large family shares.
    """
    counts = count_grams([_NUMBER.sub("0", candidates.texts[row]) for row in rows.tolist()])
    lengths = np.sqrt(counts.multiply(counts).sum(1)).clip(min=1e-9)
    counts.data /= np.repeat(lengths, np.diff(counts.indptr))
    return counts
