"""The map of the pool, and the items that are most like another."""

from datetime import datetime

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop import jobs
from goldloop.errors import Conflict, Forbidden
from goldloop.pool import attributes, items, modalities, seal
from goldloop.scheme import classes
from goldloop.store import Store
from goldloop.store.states import ItemState
from goldloop.store.tables import Atlas, Import, Item, Job, Label, Project
from goldloop.tasks import TASKS
from goldloop.values import View
from goldloop.workshop import vectors

MAX_SIMILAR = 1_000
GLIMPSE_CHARACTERS = 240


class Neighbour(View):
    item: items.ItemView
    split: str
    similarity: float
    """A cosine: 1 for the same content, and about 0 for an unrelated item."""


class Point(View):
    id: str
    x: float
    y: float
    """From 0 to 1. Only nearness means anything."""
    text: str
    """How it begins."""
    thumbnail: str | None = None
    classes: list[str] | None
    """The classes in its current label, or null if it has none."""
    split: str
    tier: str | None
    source: str
    excluded: bool


class Map(View):
    drawn_at: datetime | None
    drawn_from: int
    """The items that there were. If the points are fewer, they are a sample."""
    points: list[Point]


def picture(session: Session, project: Project) -> Map:
    """The points lie where they were last drawn, and have today's labels."""
    atlas = session.get(Atlas, project.id)
    if atlas is None or not atlas.points:
        return Map(drawn_at=None, drawn_from=0, points=[])
    ids = [each[0] for each in atlas.points]
    wanted = (
        select(Item.id, Item.key, Item.text, Item.split, Item.state, Label.accepted, Label.tier)
        .add_columns(Import.source)
        .join(Import)
        .outerjoin(Label, Label.item_id == Item.id)
        .where(Item.id.in_(ids))
    )
    rows = {row.id: row for row in session.connection().execute(wanted)}
    names, task = classes.scheme(session, project).names, TASKS[project.task]
    described, points = attributes.read(session, ids), []
    for item_id, x, y in atlas.points:
        row = rows[item_id]
        shown = modalities.SHOW[project.modality](project.name, row.text)
        marked = dict.fromkeys(m[0] for value in row.accepted or () for m in task.marks(value))
        point = Point(
            id=row.key,
            x=x,
            y=y,
            text=shown["text"][:GLIMPSE_CHARACTERS],
            thumbnail=shown.get("thumbnail"),
            classes=[names[each] for each in marked if each in names] if row.tier else None,
            split=row.split,
            tier=row.tier,
            source=described[item_id].get(attributes.Name.SOURCE, [row.source])[0],
            excluded=row.state == ItemState.EXCLUDED,
        )
        points.append(point)
    return Map(drawn_at=atlas.drawn_at, drawn_from=atlas.drawn_from, points=points)


def start(session: Session, project: Project) -> Job:
    """The job sees for itself what is out of date."""
    return jobs.ensure(session, project, jobs.Kind.MAP, "Map the pool")


def redraw(session: Session, project: Project) -> Job:
    job = start(session, project)
    job.arguments = {"redraw": True}
    return job


def similar(
    store: Store, session: Session, project: Project, item: Item, count: int
) -> list[tuple[int, float]]:
    """The ids of the other items nearest to this one, each with its cosine, the nearest first."""
    if seal.hides(project, item.split):
        raise Forbidden("Test is sealed, so its items cannot be opened.")
    atlas = session.get(Atlas, project.id)
    index = vectors.Index.model_validate(atlas.vectors) if atlas and atlas.vectors else None
    if index is None or item.id > index.last_item_id:
        raise Conflict(
            f"{'This item' if index else 'The pool'} is not mapped yet. That follows the encoding"
            " of each import; the Map page shows how far it is, and can start it."
        )
    try:
        found = vectors.load(store, project.id, index)
    except FileNotFoundError as error:
        raise Conflict("The map's files have just been replaced. Try again.") from error
    (point,) = found.of(np.array([item.id]))
    ids, cosines = found.nearest(point, count + 1, test=project.unsealed)
    pairs = zip(ids.tolist(), cosines.tolist(), strict=True)
    return [(each, round(cosine, 4)) for each, cosine in pairs if each != item.id][:count]


def neighbours(
    store: Store, session: Session, project: Project, key: str, count: int
) -> list[Neighbour]:
    found = dict(similar(store, session, project, items.get(session, project, key), count))
    rows = items.by_id(session, found)
    return [
        Neighbour(item=items.view(project, rows[each]), split=rows[each].split, similarity=cosine)
        for each, cosine in found.items()
    ]
