"""What goes into a judgement. A class is its place among the classes; so are items and sources."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goldloop.tasks import Value
from goldloop_workers.learning.items import Rows

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Votes:
    """One standing answer for each item and source. Each field is [V]."""

    items: Rows
    sources: Rows
    values: Sequence[Value] | Rows
    # The first suggestion that was on screen, if any.
    shown: Sequence[Value | None] | None = None


@dataclass(frozen=True, eq=False)
class Prior:
    """The model's out-of-fold `Guesses.chances` for some items."""

    items: Rows
    chances: Any


@dataclass(frozen=True, eq=False)
class Case:
    """All that is known, as `judge` hands it to a task's model."""

    votes: Votes
    item_count: int
    source_count: int
    class_count: int
    gold: Mapping[int, Value]
    prior: Prior | None
    texts: Sequence[str] | None
    # [V]: whether a suggestion was on screen, and whether the answer equals it.
    assisted: Flags
    accepted: Flags

    def by_source(self, amounts: Floats | Flags | None = None) -> Floats:
        return sums(self.votes.sources, amounts, self.source_count)

    def by_item(self, amounts: Floats | Flags | None = None) -> Floats:
        return sums(self.votes.items, amounts, self.item_count)

    def checked(self) -> Flags:
        """[N], whether a second person has had a say."""
        answers = self.by_item()
        answers[list(self.gold)] *= 2
        return answers > 1

    def witnessed(self) -> Flags:
        """[V]. An answer that nothing can be held against says nothing about its source."""
        found = self.checked()
        if self.prior is not None:
            found[self.prior.items] = True
        return found[self.votes.items]


def sums(places: Rows, amounts: Floats | Flags | None, length: int) -> Floats:
    flat = None if amounts is None else amounts.ravel()
    return np.bincount(places.ravel(), flat, minlength=length).astype(np.float32)


def numbered(keys: Rows) -> tuple[Rows, Rows]:
    """The distinct keys in order, and each key's place among them."""
    if keys.max(initial=0) > 4 * keys.size:
        distinct, places = np.unique(keys, return_inverse=True)
        return distinct, places.reshape(keys.shape)
    present = np.bincount(keys.ravel()) > 0  # Several times faster than sorting.
    return np.flatnonzero(present), (np.cumsum(present) - 1)[keys]


def runs(lengths: Rows) -> tuple[Rows, Rows]:
    """For runs of these lengths laid end to end, each element's run and its place in it."""
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) - (np.cumsum(lengths) - lengths)[owners]
