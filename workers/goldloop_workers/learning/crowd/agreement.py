"""How far sources agree with each other, whoever is right."""

import numpy as np
from scipy import sparse

from goldloop.stats import Z_95, Estimate
from goldloop.tasks import TASKS
from goldloop.tasks.marks import pack
from goldloop_workers.learning.crowd.votes import Floats, Votes, numbered

FEWEST_ITEMS = 5  # With fewer, the interval is the whole range.


def agreement(task: str, votes: Votes) -> Estimate | None:
    """Krippendorff's alpha, or pairwise F1 for spans, over the `n` items with several answers.

    For several classes an item, two answers differ by the classes that only one of them has. The
    interval is the jackknife's, over items. None where nothing can be compared.
    """
    _, items = numbered(np.asarray(votes.items, np.int64))
    answers = np.bincount(items).astype(np.float64)
    shared = answers > 1
    if task == "single":
        owners, kinds = items, np.asarray(votes.values, np.int64)
    else:
        places, kinds, starts, ends = pack(TASKS[task], votes.values).T
        owners = items[places]
        for column in (starts, ends):
            kinds = numbered(kinds * (column.max(initial=0) + 1) + column)[1]
    shape = (len(answers), kinds.max(initial=0) + 1)
    # [items, kinds of mark]: how many answers have it.
    counts = sparse.csr_array((np.ones(len(owners)), (owners, kinds)), shape)[shared]
    answers, made, squares = answers[shared], counts.sum(1), counts.power(2).sum(1)
    if task == "spans":
        top, bottom = _without_each(squares - made), _without_each(made * (answers - 1))
    else:
        totals = counts.sum(0)
        n, marks = _without_each(answers), _without_each(made)
        alike = totals @ totals + np.r_[0, squares - 2 * (counts @ totals)]
        bottom = n * marks - alike
        top = bottom - (n - 1) * _without_each((answers * made - squares) / (answers - 1))
    if bottom[0] <= 0:
        return None
    score, lowest = float(top[0] / bottom[0]), 0.0 if task == "spans" else -1.0
    others = (top / np.maximum(bottom, 1e-9))[1:][bottom[1:] > 1e-9]
    if len(others) < FEWEST_ITEMS:
        return Estimate(score, min(lowest, score), 1.0, len(answers))
    # Unbroken agreement has no spread, yet is no proof: allow for an item that might have differed.
    reach = float(Z_95 * np.sqrt((len(others) - 1) * others.var() + 2 / len(others) ** 2))
    return Estimate(score, max(score - reach, lowest), min(score + reach, 1.0), len(answers))


def _without_each(amounts: Floats) -> Floats:
    """[1 + N]: the sum, then the sum with each amount left out in turn."""
    found: Floats = amounts.sum() - np.r_[0, amounts]
    return found
