"""The map of the pool, and the items that are most like another."""

from collections.abc import Collection

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop import items, jobs, vectors
from goldloop.errors import Conflict, Forbidden
from goldloop.store import Store
from goldloop.store.states import Split
from goldloop.store.tables import Atlas, Item, Job, Project
from goldloop.values import View

MAX_SIMILAR = 1_000


class Neighbour(View):
    item: items.ItemView
    split: str
    similarity: float
    """A cosine: 1 for the same content, and about 0 for an unrelated item."""


def redraw(session: Session, project: Project) -> Job:
    job = jobs.ensure(session, project, jobs.Kind.MAP, "Map the pool")
    job.arguments = {"redraw": True}
    return job


def similar(
    store: Store, session: Session, project: Project, item: Item, count: int
) -> list[tuple[int, float]]:
    """The ids of the other items nearest to this one, each with its cosine, the nearest first."""
    if item.split == Split.TEST and not project.unsealed:
        raise Forbidden("Test is sealed, so its items cannot be opened.")
    atlas = session.get(Atlas, project.id)
    index = vectors.Index.model_validate(atlas.vectors) if atlas and atlas.vectors else None
    if index is None or item.id > index.last_item_id:
        raise Conflict(
            f"{'This item' if index else 'The pool'} is not mapped yet. That follows the encoding"
            " of each import; the Map page shows how far it is, and can start it."
        )
    found = vectors.load(store, project.id, index)
    (point,) = found.of(np.array([item.id]))
    ids, cosines = found.nearest(point, count + 1, test=project.unsealed)
    pairs = zip(ids.tolist(), cosines.tolist(), strict=True)
    return [(each, round(cosine, 4)) for each, cosine in pairs if each != item.id][:count]


def neighbours(
    store: Store, session: Session, project: Project, key: str, count: int
) -> list[Neighbour]:
    found = dict(similar(store, session, project, items.get(session, project, key), count))
    rows = by_id(session, found)
    return [
        Neighbour(item=items.view(project, rows[each]), split=rows[each].split, similarity=cosine)
        for each, cosine in found.items()
    ]


def by_id(session: Session, ids: Collection[int]) -> dict[int, Item]:
    return {item.id: item for item in session.scalars(select(Item).where(Item.id.in_(ids)))}
