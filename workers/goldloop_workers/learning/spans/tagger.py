"""What a span head takes and gives. Any head that keeps to this works with every strategy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goldloop_workers.learning.items import Arrays, Items, Rows
from goldloop_workers.learning.model import Request
from goldloop_workers.learning.spans.units import Units


@dataclass(frozen=True, eq=False)
class Examples:
    """One item for each label, in the order of the labels. There is at least one."""

    units: Units
    tags: Rows  # [T]
    weights: NDArray[np.floating[Any]]  # [L]
    rows: Rows  # [L], in the pool. A row appears once for each answer that is right for it.
    class_count: int


@dataclass(frozen=True, eq=False)
class Reading:
    """A tagger's opinion of the T units of N items."""

    tags: Rows  # [T], the best path
    log_probability: NDArray[np.floating[Any]]  # [N], of each item's best path
    marginals: NDArray[np.float32]  # [T, tags], each row summing to 1
    # Draws so many paths [count, T], each the best one of a model disturbed at random.
    sample: Callable[[int, np.random.Generator], Rows]


@dataclass(frozen=True, eq=False)
class Tagger:
    """A fitted head."""

    record: dict[str, Any]  # JSON, with a "summary" for people
    read: Callable[[Units], Reading]  # Given at least one item.
    # Of the examples, each read without its row's labels. If None, the default head supplies it.
    out_of_fold: Reading | None = None
    state: Arrays | None = None  # Comes back as the next round's `Request.start`.


# What an entry point in `goldloop.span_heads` names. The items are the whole pool.
FitTagger = Callable[[Items, Examples, Request], Tagger]
