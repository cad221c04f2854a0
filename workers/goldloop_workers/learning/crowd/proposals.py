"""For several classes an item, and for spans: the marks that might be true, and who made them."""

from dataclasses import dataclass

import numpy as np

from goldloop.tasks import TASKS
from goldloop.tasks.marks import Packed, pack
from goldloop_workers.learning.crowd.overlaps import Overlaps
from goldloop_workers.learning.crowd.votes import Case, Flags, Floats, numbered, runs
from goldloop_workers.learning.items import Rows

# What an answer makes of a true mark, from the nearest to the farthest.
EXACT, MISLABELLED, MISBOUNDED, GARBLED, MISSED = range(5)
# The model's opinion of a less likely mark is only that it is unlikely.
DISMISSED = 0.02
# The commonest classes are considered for every item, as far as so many pairs allow.
COMMON_CLASSES, COMMON_PAIRS = 12, 1_000_000


@dataclass(frozen=True, eq=False)
class Proposals:
    # [M], in order of item and start.
    items: Rows
    classes: Rows
    starts: Rows
    ends: Rows
    modelled: Floats  # The model's chance, or 0 if it dismissed the mark or had no say.
    shown: Flags
    gold: Flags
    overlaps: Overlaps
    # [A], every mark of every answer: its vote, its proposal and its pair.
    made_votes: Rows
    made: Rows
    made_pairs: Rows
    # [P], every vote with every proposal for its item.
    votes: Rows
    marks: Rows
    outcomes: Rows
    # [X], every near miss: a pair, the place in `made` of a mark that overlaps it, and how.
    near: Rows
    near_by: Rows
    near_kinds: Rows


def propose(task: str, case: Case) -> Proposals:
    votes = case.votes
    made = pack(TASKS[task], votes.values)
    made_votes = made[:, 0].copy()
    made[:, 0] = votes.items[made_votes]
    gold = pack(TASKS[task], case.gold.values())
    gold[:, 0] = np.array(list(case.gold), np.int64)[gold[:, 0]]
    suggested = np.flatnonzero(case.assisted)
    shown = pack(TASKS[task], (each for each in votes.shown or () if each is not None))
    shown[:, 0] = votes.items[suggested[shown[:, 0]]]
    guessed, chances = _of_model(task, case)
    common = _common(case, made) if task == "multilabel" else made[:0]

    parts = (made, gold, shown, guessed, common)
    marks = np.concatenate(parts)
    places = marks[:, 0]
    for column in (2, 3, 1) if task == "spans" else (1,):
        places = numbered(places * (marks[:, column].max(initial=0) + 1) + marks[:, column])[1]
    count = places.max(initial=-1) + 1
    distinct = np.zeros((4, count), np.int64)
    distinct[:, places] = marks.T
    items, classes, starts, ends = distinct
    of_made, of_gold, of_shown, of_model, _ = np.split(places, np.cumsum([*map(len, parts)])[:-1])
    modelled, flags = np.zeros(count, np.float32), np.zeros((2, count), bool)
    modelled[of_model], flags[0, of_shown], flags[1, of_gold] = chances, True, True
    line = items * (ends.max(initial=0) + 1)
    overlaps = Overlaps(line + starts, line + ends)

    sizes = np.bincount(items, minlength=case.item_count)
    firsts, mine = (np.cumsum(sizes) - sizes)[votes.items], sizes[votes.items]
    pair_votes, steps = runs(mine)
    offsets = (np.cumsum(mine) - mine - firsts)[made_votes]  # From a proposal to its pair.

    marks_of, others = _neighbours(overlaps.pairs, of_made, int(count))
    mark = of_made[marks_of]
    moved = (starts[mark] != starts[others]) | (ends[mark] != ends[others])
    kinds = (classes[mark] != classes[others]) * MISLABELLED + moved * MISBOUNDED
    made_pairs, near = offsets + of_made, offsets[marks_of] + others
    outcomes = np.full(len(pair_votes), MISSED)
    np.minimum.at(outcomes, near, kinds)
    outcomes[made_pairs] = EXACT
    return Proposals(
        items=items,
        classes=classes,
        starts=starts,
        ends=ends,
        modelled=modelled,
        shown=flags[0],
        gold=flags[1],
        overlaps=overlaps,
        made_votes=made_votes,
        made=of_made,
        made_pairs=made_pairs,
        votes=pair_votes,
        marks=firsts[pair_votes] + steps,
        outcomes=outcomes,
        near=near,
        near_by=marks_of,
        near_kinds=kinds,
    )


def _of_model(task: str, case: Case) -> tuple[Packed, Floats]:
    if case.prior is None:
        return np.zeros((0, 4), np.int64), np.zeros(0)
    if task == "multilabel":
        rows, classes = np.nonzero(np.asarray(case.prior.chances) >= DISMISSED)
        marks = np.stack([case.prior.items[rows], classes, 0 * rows, 0 * rows], axis=1)
        return marks, np.asarray(case.prior.chances)[rows, classes]
    spans = np.concatenate([np.reshape(each, (-1, 4)) for each in case.prior.chances])
    items = np.repeat(case.prior.items, [len(each) for each in case.prior.chances])
    kept = spans[:, 3] >= DISMISSED
    return np.c_[items, spans[:, [2, 0, 1]].astype(np.int64)][kept], spans[kept, 3]


def _common(case: Case, made: Packed) -> Packed:
    count = min(COMMON_CLASSES, COMMON_PAIRS // max(len(case.votes.items), 1))
    classes = np.argsort(-np.bincount(made[:, 1], minlength=case.class_count))[:count]
    items = np.flatnonzero(case.by_item())
    marks = np.zeros((len(items) * len(classes), 4), np.int64)
    marks[:, 0], marks[:, 1] = np.repeat(items, len(classes)), np.tile(classes, len(items))
    return marks


def _neighbours(pairs: Rows, marks: Rows, count: int) -> tuple[Rows, Rows]:
    """Places among `marks`, each beside every proposal that overlaps it."""
    ones, others = np.hstack([pairs, pairs[::-1]])
    sizes = np.bincount(ones, minlength=count)
    places, steps = runs(sizes[marks])
    firsts = np.cumsum(sizes) - sizes
    return places, others[np.argsort(ones, kind="stable")][firsts[marks[places]] + steps]
