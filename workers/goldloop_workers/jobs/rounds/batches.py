"""Putting a round's choices before people: the queue, and the groups for grid labelling."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, bindparam, false, func, select, true, update
from sqlalchemy.orm import Session

from goldloop.labelling import budget
from goldloop.pool import modalities
from goldloop.store.states import ItemState, Split
from goldloop.store.tables import Item, Project, Round
from goldloop.tasks import TASKS
from goldloop_workers.jobs.rounds.corpus import Part
from goldloop_workers.jobs.rounds.lessons import Lesson
from goldloop_workers.learning.round import BLIND_SHARE, Outcome

MAX_GROUPS = 150
GROUPED_ITEMS = 2_400
MIN_GROUP = 24

# Picked items' ids, best first, each with the answers to suggest and whom to ask.
Batch = dict[int, dict[str, Any]]


def replaced(project: Project, arguments: Mapping[str, Any]) -> ColumnElement[bool]:
    """The queued items that a round with these arguments replaces.

    Only an engineer's round replaces an engineer's, and no round replaces what was queued by hand.
    """
    if arguments.get("depth"):
        return false()
    by_itself = Item.round_id.in_(
        select(Round.id).where(Round.project_id == project.id, Round.automatic)
    )
    return Item.round_id.is_not(None) & (by_itself if arguments["automatic"] else true())


def of(
    train: Part, lesson: Lesson, outcome: Outcome, askers: Sequence[int | None], seed: int
) -> Batch:
    shown = np.random.default_rng(seed).random(len(outcome.picks)) >= BLIND_SHARE
    picks = zip(train.ids[outcome.picks].tolist(), outcome.suggestions, shown, askers, strict=True)
    return {
        item: {"suggestions": lesson.stored(values) if values and show else None, "route": route}
        for item, values, show, route in picks
    }


def _queued(project: Project) -> ColumnElement[bool]:
    pool = (Item.project_id == project.id) & (Item.split == Split.TRAIN)
    return pool & (Item.state == ItemState.QUEUED)


def clear(session: Session, project: Project, arguments: Mapping[str, Any]) -> None:
    session.connection().execute(
        update(Item)
        .where(_queued(project), replaced(project, arguments))
        .values(
            state=ItemState.FREE, rank=Item.position, round_id=None, suggestions=None, route=None
        )
    )


def queue(
    session: Session, project: Project, played: Round, batch: Batch, ids: Sequence[int]
) -> None:
    """Put some of a batch at the end of the queue."""
    # People went on working while the round ran.
    states = dict(session.execute(select(Item.id, Item.state).where(Item.id.in_(ids))).all())
    picks = [item_id for item_id in ids if states.get(item_id) == ItemState.FREE]
    if project.budget is not None:
        kept = session.scalars(select(func.count()).where(_queued(project))).one()
        picks = picks[: max(budget.answers_left(project, kept + len(picks)) - kept, 0)]
    last_rank = session.scalar(select(func.max(Item.rank)).where(_queued(project)))
    if picks:
        session.connection().execute(
            update(Item)
            .where(Item.id == bindparam("item"))
            .values(state=ItemState.QUEUED, round_id=played.id),
            [
                {"item": item_id, "rank": max(last_rank or 0, 0) + place, **batch[item_id]}
                for place, item_id in enumerate(picks, 1)
            ],
        )
    played.queued += len(picks)


def groups(train: Part, lesson: Lesson, outcome: Outcome) -> list[Any] | None:
    """Scored items by the model's answer: its picks, then the surer half of the rest at random.

    The surest of all would be quickest to confirm, but would teach it nothing.
    """
    task, guesses, items = TASKS[lesson.task], outcome.sampled, train.items
    if not (task.GRID and guesses and len(outcome.sample) and len(lesson.values)):
        return None
    places = defaultdict(list)
    for place, row in enumerate(outcome.sample.tolist()):
        if modalities.fits_grid(items.modality, items.texts[row]):
            places[tuple(task.marks(guesses.values[place]))].append(place)
    largest = sorted(places.values(), key=len, reverse=True)[:MAX_GROUPS]
    picked = np.isin(outcome.sample, outcome.picks)
    found = []
    for members in largest:
        group = np.array(members, dtype=np.int64)
        sure = guesses.confidence[group] >= np.median(guesses.confidence[group])
        kept = np.concatenate([group[picked[group]], group[sure & ~picked[group]]])
        kept = kept[: max(MIN_GROUP, GROUPED_ITEMS // len(largest))]
        (value,) = lesson.stored([guesses.values[group[0]]])
        rows = outcome.sample[kept]
        found.append([value, train.ids[rows].tolist()])
    return found
