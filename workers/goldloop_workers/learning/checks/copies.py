"""Duplicates, near-duplicates, the same input with different labels, and leaks between splits."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from goldloop.formats.rows import listed
from goldloop_workers.learning.checks import records
from goldloop_workers.learning.checks.edits import bare, near_texts
from goldloop_workers.learning.checks.findings import TEST, TRAIN, Data, Finding, Kind
from goldloop_workers.learning.checks.space import Neighbours, neighbours_of
from goldloop_workers.learning.features.readers import PIXELS
from goldloop_workers.learning.items import Items, Rows

# Images and records are near-copies within this share of the distance to their other neighbours,
# so a crowd of look-alikes, such as scanned digits, holds none.
NEAR_SHARE = {"image": 0.55, "table": 0.25}
# So near, in units of the pool's radius, they are copies however many there are.
ALWAYS_NEAR = {"image": 0.1, "table": 0.0}
NEVER_NEAR = 0.7  # Two items at random are 1.4 apart.
# What a model learns from comes first, and what judges it last.
SPLIT_ORDER = (TRAIN, "val", "diag", "challenge", TEST)
LISTED = 4


@dataclass(frozen=True, eq=False)
class Likeness:
    """Rows of one form differ at most in width, case, spacing and punctuation."""

    forms: Rows  # [N], numbered by first appearance, and those only in Test last
    pairs: Rows  # [P, 2] forms that are near-copies
    scores: NDArray[np.float64]  # [P]
    firsts: Rows  # The first row of each form.
    neighbours: Neighbours | None  # Among the forms.


def likeness_of(data: Data, progress: Callable[[float], None]) -> Likeness:
    items = data.items
    keys: Sequence[str] = items.texts
    if items.modality == "text":
        keys = [bare(text) for text in items.texts]
    elif items.modality == "table":
        keys = records.bare_records(items.texts)
    # One sentence is another input for each of its predicates.
    inputs = keys if items.predicates is None else list(_with_predicates(items, keys))
    order, forms = np.argsort(data.sealed, kind="stable"), np.empty(len(items), np.int64)
    forms[order] = _numbered(inputs[row] for row in order.tolist())
    firsts = order[np.unique(forms[order], return_index=True)[1]]
    progress(0.1)
    # Texts' copies are found by their letters, so the embeddings of those in Test are not read.
    placed = firsts[~data.sealed[firsts]] if items.modality == "text" else firsts
    neighbours = neighbours_of(items, placed)
    progress(0.6)
    texts = [items.texts[row] for row in firsts.tolist()]
    if items.modality == "text":
        pairs, scores = near_texts(texts, [keys[row] for row in firsts.tolist()])
    elif PIXELS in items.embeddings and len(items.embeddings) > 1:
        # A pretrained encoder sees a recompressed copy as farther off than another of its kind.
        looks = replace(items, embeddings={PIXELS: items.embeddings[PIXELS]})
        pairs, scores = _near_points(neighbours_of(looks, placed), items.modality)
    else:
        pairs, scores = _near_points(neighbours, items.modality)
    kept = np.ones(len(pairs), bool)
    if items.modality == "table":
        kept = records.alike(texts, pairs)
    elif items.predicates is not None:
        named = np.array([bare(_predicate(items, row)) for row in firsts.tolist()], object)
        same = np.array([keys[a] == keys[b] for a, b in firsts[pairs].tolist()], bool)
        kept = (named[pairs[:, 0]] == named[pairs[:, 1]]) & ~same
    return Likeness(forms, pairs[kept], scores[kept], firsts, neighbours)


def _predicate(items: Items, row: int) -> str:
    assert items.predicates is not None
    return items.texts[row][slice(*items.predicates[row].tolist())]


def _with_predicates(items: Items, keys: Sequence[str]) -> Iterator[Hashable]:
    assert items.predicates is not None
    for key, text, (start, end) in zip(keys, items.texts, items.predicates.tolist(), strict=True):
        yield key, len(bare(text[:start]).strip()), bare(text[start:end])


def _numbered(keys: Iterable[Hashable]) -> Rows:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)


def _near_points(found: Neighbours | None, modality: str) -> tuple[Rows, NDArray[np.float64]]:
    if found is None:
        return np.empty((0, 2), np.int64), np.empty(0)
    rows: Rows = found.rows.numpy()
    distances: NDArray[np.float32] = found.distances.numpy()
    usual: NDArray[np.float32] = np.where(np.isfinite(distances), distances, 0).max(1)
    usual = usual.clip(min=1e-9)
    own, theirs = usual[:, None], usual[rows]
    shares = distances / np.minimum(own, theirs)
    apart = (shares <= NEAR_SHARE[modality]) & (distances <= NEVER_NEAR)
    a, slot = np.nonzero(apart | (distances <= ALWAYS_NEAR[modality]))
    pairs, once = np.unique(np.sort(np.stack([a, rows[a, slot]], 1)), axis=0, return_index=True)
    return pairs, 1 - distances[a, slot][once].astype(np.float64).clip(max=1)


def _groups(numbers: Rows, rows: Rows) -> Iterator[list[int]]:
    """Those of the rows that share a number with another, in order."""
    rows = rows[np.bincount(numbers[rows], minlength=1)[numbers[rows]] > 1]
    found = defaultdict(list)
    for row, number in zip(rows.tolist(), numbers[rows].tolist(), strict=True):
        found[number].append(row)
    return iter(found.values())


def copies(data: Data, like: Likeness) -> Iterator[Finding]:
    """Outside Test."""
    texts, rows = data.items.texts, np.flatnonzero(~data.sealed)
    for group in _groups(like.forms, rows):
        same = defaultdict(list)
        for row in group:
            same[texts[row]].append(row)
        for exact in same.values():
            if len(exact) > 1:
                message = f"{len(exact):,} items are the same{_where(data, exact)}."
                yield Finding(Kind.DUPLICATE, tuple(exact), 1.0, message)
        # Spans are told by offsets, which another spacing shifts.
        if data.task == "spans":
            yield from (found for exact in same.values() for found in _conflict(data, exact))
        elif data.items.modality != "image":
            yield from _conflict(data, group)

    count = len(like.firsts)
    shown = np.bincount(like.forms[rows], minlength=count)[like.pairs].all(1)
    a, b = like.pairs[shown].T
    graph = sparse.coo_array((np.ones(len(a)), (a, b)), shape=(count, count))
    families = connected_components(graph, directed=False)[1].astype(np.int64)
    least = np.ones(count)
    np.minimum.at(least, families[a], like.scores[shown])
    family_of = families[like.forms]
    for group in _groups(family_of, rows):
        if len({texts[row] for row in group}) > 1:
            message = f"{len(group):,} items are nearly the same{_where(data, group)}."
            yield Finding(
                Kind.NEAR_DUPLICATE, tuple(group), float(least[family_of[group[0]]]), message
            )
        # A small edit can change what a text means, but not what a picture shows.
        if data.items.modality == "image":
            yield from _conflict(data, group)


def _where(data: Data, rows: list[int]) -> str:
    parts = []
    for noun, names in (("splits", data.splits), ("sources", data.sources)):
        if names is not None and len(found := {names[row] for row in rows} - {None}) > 1:
            parts.append(f", in the {noun} {listed(sorted(map(str, found)), LISTED)}")
    return "".join(parts)


def _conflict(data: Data, group: list[int]) -> Iterator[Finding]:
    """No answer is right for all of the rows. The suggestion is the one that most have."""
    rows = [row for row in group if row in data.answers]
    holders = defaultdict(list)
    for row in rows:
        for value in {json.dumps(value) for value in data.answers[row]}:
            holders[value].append(row)
    ranked = sorted(holders, key=lambda value: -len(holders[value]))
    if len(rows) < 2 or len(holders[ranked[0]]) == len(rows):
        return
    named = [
        f"{len(holders[value]):,} as {data.described(holders[value][0], json.loads(value))}"
        for value in ranked[:LISTED]
    ]
    first, second = (len(holders[value]) for value in ranked[:2])
    message = f"The same input has different labels{_where(data, rows)}: {'; '.join(named)}."
    suggested = json.loads(ranked[0]) if first > second else None
    yield Finding(Kind.CONFLICT, tuple(rows), 1 - first / len(rows), message, suggested)


def leaks(data: Data, like: Likeness) -> Iterator[Finding]:
    """For each form in an evaluation split, its copies in the splits before that one.

    A copy of a copy is no leak.
    """
    if data.splits is None:
        return
    splits, ranks = data.splits, {name: rank for rank, name in enumerate(SPLIT_ORDER)}
    rank = np.array([ranks.get(name, 1) for name in splits], np.int64)
    lowest, highest = np.full(len(like.firsts), len(ranks)), np.zeros(len(like.firsts), np.int64)
    np.minimum.at(lowest, like.forms, rank)
    np.maximum.at(highest, like.forms, rank)
    near = {form: [(form, 1.0)] for form in np.flatnonzero(lowest < highest).tolist()}
    for (a, b), score in zip(like.pairs.tolist(), like.scores.tolist(), strict=True):
        for mine, theirs in ((a, b), (b, a)):
            if lowest[theirs] < highest[mine]:
                near.setdefault(mine, []).append((theirs, score))
    wanted = [*near, *(form for each in near.values() for form, _ in each)]
    members = defaultdict(list)
    for row in np.flatnonzero(np.isin(like.forms, wanted)).tolist():
        members[int(like.forms[row])].append(row)
    for form, others in near.items():
        far = [row for row in members[form] if rank[row] == highest[form]]
        rows = sorted(row for it, _ in others for row in members[it] if rank[row] < highest[form])
        score = max(score for _, score in others)
        what = "a copy" if score == 1 else "a near-copy"
        where = " and ".join(sorted({splits[row].capitalize() for row in rows}))
        message = f"{where} holds {what} of an item in {splits[far[0]].capitalize()}."
        yield Finding(Kind.LEAK, (*rows, *far), score, message, held_out=len(far))
