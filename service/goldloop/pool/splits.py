"""The five splits: what each holds, where it came from, and moving items out of Train."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field
from sqlalchemy import ColumnElement, and_, exists, func, select, update
from sqlalchemy.orm import Session

from goldloop.chunks import chunked
from goldloop.errors import Conflict
from goldloop.models import rounds
from goldloop.pool import groups, items
from goldloop.store.states import GOLD, HUMAN, ItemState, Split
from goldloop.store.tables import Import, Item, Label, PilotItem, Project
from goldloop.tasks import TASKS
from goldloop.values import Input, View
from goldloop.workshop import hard_cases

MOST_CARVED = 10_000


class Carving(Input):
    share: Annotated[float, Field(gt=0, le=0.5)] = 0.2
    """Of Train's labels, up to 10,000."""
    gold_only: bool = False


class SplitView(View):
    name: Split
    items: int
    gold: int | None
    """Not counted for Train."""
    sources: list[str]
    shared_with_train: list[str]
    """Sources that Train has too, which makes a score on this split less of a test."""


def overview(session: Session, project: Project) -> list[SplitView]:
    sizes, origins = items.split_sizes(session, project), defaultdict(set)
    named = select(Import.sources).where(items.imported(project))
    for by_split in session.scalars(named):
        for split, names in by_split.items():
            origins[split].update(names)
    if not project.test_supplied and sizes[Split.TEST]:
        origins[Split.TEST] = origins[Split.TRAIN]
    held_out = Item.split.in_([each for each in Split if each != Split.TRAIN])
    golden = select(Item.split, func.count()).join(Label).group_by(Item.split)
    golden = golden.where(items.published(project), held_out, Label.tier.in_(GOLD))
    gold = Counter(dict(session.execute(golden).all()))
    # Val is meant to be like Train.
    independent = (Split.DIAG, Split.CHALLENGE, Split.TEST)
    return [
        SplitView(
            name=split,
            items=sizes[split],
            gold=None if split == Split.TRAIN else gold[split],
            sources=sorted(origins[split]),
            shared_with_train=sorted(origins[split] & origins[Split.TRAIN])
            if split in independent
            else [],
        )
        for split in Split
    ]


def carve(session: Session, project: Project, carving: Carving) -> int:
    """Move a stratified random share of Train's labelled items to Val, with their groups."""
    rows = session.execute(
        select(Label.item_id, Label.accepted)
        .join(Item)
        .where(items.labelled(project))
        .where(Label.split == Split.TRAIN, Label.origin.in_(HUMAN))
        .where(~exists().where(PilotItem.item_id == Label.item_id))
        .where(~hard_cases.related(project))
        .where(*[Label.tier.in_(GOLD)] * carving.gold_only)
    ).all()
    marks = TASKS[project.task].marks
    classes = {item_id: [each for each, *_ in marks(accepted[0])] for item_id, accepted in rows}
    by_machine = exists().where(Label.item_id == Item.id, Label.origin.not_in(HUMAN))
    piloted = exists().where(PilotItem.item_id == Item.id)
    units = _units(session, project, list(classes), ~by_machine & ~piloted)
    share = min(carving.share, MOST_CARVED / max(len(rows), 1))
    chosen = [units[place] for place in _stratified([classes[unit[0]] for unit in units], share)]
    if not (moved := [item_id for unit in chosen for item_id in unit]):
        raise Conflict(f"Train has {len(rows):,} such labels, which is too few to carve from.")
    _move(session, project, moved, Split.VAL)
    return len(moved)


def make_challenge(session: Session, project: Project, item_ids: Sequence[int]) -> int:
    """Move those of the items that are still free to Challenge, to go out before any other.

    An item takes its group along, if all of that is free too. The others wait their turn.
    """
    free = Item.state.in_([ItemState.FREE, ItemState.QUEUED])
    movable = select(Item.id).where(Item.id.in_(item_ids), free, ~hard_cases.related(project))
    units = _units(session, project, session.scalars(movable).all(), free)
    moved = [item_id for unit in units for item_id in unit]
    picked = set(item_ids).intersection(moved)
    waiting = update(Item).where(Item.id.in_(picked))
    session.execute(waiting.values(state=ItemState.RETURNED, round_id=None, suggestions=None))
    _move(session, project, moved, Split.CHALLENGE)
    return len(picked)


def _units(
    session: Session, project: Project, item_ids: Sequence[int], movable: ColumnElement[bool]
) -> list[list[int]]:
    """What moves together, led by one of the items. A group moves whole, or not at all."""
    found, given = groups.around(session, project, item_ids), set(item_ids)
    grouped = {item_id for group in found for item_id in group}
    # What an unfinished import has added to a group would be left behind.
    may = and_(items.published(project), Item.split == Split.TRAIN, movable)
    stuck = select(Item.id).where(~and_(may, ~hard_cases.related(project)))
    chunks = (stuck.where(Item.id.in_(chunk)) for chunk in chunked(grouped - given))
    held = {item_id for query in chunks for item_id in session.scalars(query)}
    whole = [
        sorted(each, key=lambda it: it not in given) for each in found if held.isdisjoint(each)
    ]
    return [[item_id] for item_id in item_ids if item_id not in grouped] + whole


def _move(session: Session, project: Project, item_ids: Sequence[int], to: Split) -> None:
    """Take items out of Train, and so out of its queue."""
    imports: Counter[int] = Counter()
    for chunk in chunked(item_ids):
        moved = update(Item).where(Item.id.in_(chunk))
        imports.update(session.scalars(moved.values(split=to).returning(Item.import_id)))
        unqueued = moved.values(state=ItemState.FREE, rank=Item.position, round_id=None)
        session.execute(unqueued.values(suggestions=None).where(Item.state == ItemState.QUEUED))
        session.execute(update(Label).where(Label.item_id.in_(chunk)).values(split=to))
    for import_id, count in imports.items():
        upload = session.get_one(Import, import_id)
        sizes = Counter(upload.counts)
        sizes.update({Split.TRAIN: -count, to: count})
        upload.counts = dict(sizes)
        upload.sources = upload.sources | {to: upload.sources[Split.TRAIN]}
    rounds.refresh(session, project)


def _stratified(classes: list[list[int]], share: float) -> list[int]:
    """Places, taken at even steps through the items in the order of their rarest class.

    So each class keeps its share to within one item. Its last item stays in Train.
    """
    counts = Counter(each for found in classes for each in found)
    strata = [min(found, key=counts.__getitem__, default=-1) for found in classes]
    rng = np.random.default_rng()
    order = np.lexsort((rng.random(len(strata)), np.array(strata)))
    steps = np.floor(np.arange(len(order) + 1) * share + rng.random())
    sizes = Counter(strata)
    return [place for place in order[np.diff(steps) > 0].tolist() if sizes[strata[place]] > 1]
