"""What holds for every batch, whichever strategy chose it: valid picks and few near-copies."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from goldloop.errors import Refusal
from goldloop_workers.learning.features.lexical import both_ends, count_grams
from goldloop_workers.learning.strategies import Picks, Strategy
from goldloop_workers.learning.strategies.candidates import Candidates, Sketches

MAX_COPIES = 2
COPY_SIMILARITY = 0.8  # Cosine of two texts' sets of character n-grams.
# N-grams that only one of them has: a word or two. A shared header alone makes no copy.
COPY_DIFFERENCE = 100
MAX_REPICKS = 16
SEARCHED_AT_ONCE = 512
_NUMBER = re.compile(r"\d+")


@dataclass(frozen=True, eq=False)
class _Marks:
    grams: sparse.csr_array  # [N, G], 1 for each n-gram that an item has
    points: torch.Tensor  # [N, d]

    def __getitem__(self, part: slice) -> _Marks:
        return _Marks(self.grams[part], self.points[part])


def checked(name: str, strategy: Strategy, candidates: Candidates) -> Picks:
    """Run a strategy that may be anyone's, and refuse picks that break the contract."""
    given = strategy(candidates)
    on_cpu: object = given.cpu() if isinstance(given, torch.Tensor) else given
    picks = np.asarray(on_cpu)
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
    kept = surplus = families = np.empty(0, dtype=np.int64)
    free = np.ones(len(candidates), dtype=bool)
    picks = strategy(candidates)
    for repicks in range(MAX_REPICKS + 1):
        free[picks] = False
        batch = np.concatenate([kept, picks])
        families = _families(candidates, batch, families)
        extra = _surplus(families)
        kept, families = batch[~extra], families[~extra]
        surplus = np.concatenate([surplus, batch[extra]])
        if len(kept) == candidates.size or repicks == MAX_REPICKS:
            break
        _take_away_copies(candidates, batch[extra], free)
        rows = np.flatnonzero(free)
        if not len(rows):
            break
        rest = replace(
            candidates.take(rows),
            size=min(candidates.size - len(kept), len(rows)),
            pending=torch.cat([candidates.pending, candidates.features[kept]]),  # type: ignore[index]
        )
        picks = rows[strategy(rest)]
    return np.concatenate([kept, surplus])[: candidates.size]


def _families(candidates: Candidates, batch: Picks, known: Picks) -> Picks:
    """A number for each pick's family. Those of the first picks are `known`, and may merge."""
    marks = _marks(candidates, batch)
    _, eldest, family = np.unique(known, return_index=True, return_inverse=True)
    pairs = [(np.arange(len(known)), eldest[family])]
    for start in range(len(known), len(batch), SEARCHED_AT_ONCE):
        end = min(start + SEARCHED_AT_ONCE, len(batch))
        earlier, later = np.nonzero(_alike(marks[:end], marks[start:end]))
        pairs.append((earlier, later + start))
    ends = tuple(np.concatenate(each) for each in zip(*pairs, strict=True))
    links = sparse.coo_array((np.ones(len(ends[0]), dtype=bool), ends), shape=(len(batch),) * 2)
    found: Picks = connected_components(links, directed=False)[1]
    return found


def _surplus(families: Picks) -> NDArray[np.bool_]:
    """Which picks come after the first two of their family."""
    seen: Counter[int] = Counter()
    extra = np.zeros(len(families), dtype=bool)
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
    is_free = free[order]
    order = order[is_free]
    wanted = _marks(candidates, originals)
    for start in range(0, len(order), SEARCHED_AT_ONCE):
        rows = order[start : start + SEARCHED_AT_ONCE]
        copies = _alike(_marks(candidates, rows), wanted).any(1)
        if not copies.any():
            return
        free[rows[copies]] = False


def _alike(some: _Marks, others: _Marks) -> NDArray[np.bool_]:
    shared = (some.grams @ others.grams.T).toarray()
    mine, theirs = np.diff(some.grams.indptr)[:, None], np.diff(others.grams.indptr)
    alike: NDArray[np.bool_] = shared >= COPY_SIMILARITY * np.sqrt(mine * theirs.astype(float))
    alike &= mine + theirs - 2 * shared <= COPY_DIFFERENCE
    alike &= (torch.cdist(some.points.double(), others.points.double()) <= 1).numpy()
    return alike


def _marks(candidates: Candidates, rows: Picks) -> _Marks:
    """Copies are told by the items themselves, with all numbers within a text alike.

    The learner's features will not do: they play down what is common in the pool, which is just
    what a large family shares.
    """
    if candidates.sketch is None:
        found = Sketches([candidates.texts[i] for i in rows.tolist()], torch.zeros(len(rows), 0))
    else:
        found = candidates.sketch(rows)
    grams = count_grams([_NUMBER.sub("0", both_ends(text)) for text in found.words])
    grams.data[:] = 1
    return _Marks(grams, found.points)
