"""A page of the items that a filter picks."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from goldloop.labelling import history
from goldloop.pool import attributes, items, seal
from goldloop.pool.attributes import Name
from goldloop.scheme import classes
from goldloop.search.postings import Ids
from goldloop.store import Store
from goldloop.store.tables import Attribute, Import, Item, Label, Project, Score
from goldloop.values import View
from goldloop.workshop import selection
from goldloop.workshop.selection import Filter, Selection

SUGGESTED = 100

Order = Literal["oldest", "newest", "hardest", "easiest"]


class ItemsQuery(Filter):
    order: Order | None = None
    """`hardest` and `easiest` go by C-score, and put items with none last."""
    count: Annotated[int, Field(ge=1, le=500)] = 50
    offset: Annotated[int, Field(ge=0, lt=2**31)] = 0


class Row(history.LabelView):
    state: str
    attributes: dict[str, list[str]]
    c_score: float | None
    model_confidence: float | None
    similarity: float | None


class Items(View):
    items: list[Row]
    total: int
    next: int | None
    """The `offset` of the next page."""
    unindexed: int
    """If not 0, at least so many items wait to be indexed, and the result may miss them."""


def _first(found: Selection, order: Order | None, count: int) -> Ids:
    if found.scores is None:
        ids = found.ids if order is None else np.sort(found.ids, kind="stable")
        return (ids[::-1] if order == "newest" else ids)[:count]
    scores = found.scores[found.ids] * (1 if order == "hardest" else -1)
    scores[np.isnan(scores)] = np.inf
    kept = np.arange(len(scores))
    if count < len(scores):
        kept = np.flatnonzero(scores <= np.partition(scores, count)[count])
    return found.ids[kept[np.argsort(scores[kept], kind="stable")[:count]]]


def page(store: Store, session: Session, project: Project, query: ItemsQuery) -> Items:
    scored, end = query.order in ("hardest", "easiest"), query.offset + query.count
    found = selection.select_items(store, session, project, query, scored=scored)
    ids = _first(found, query.order, end)[query.offset :].tolist()
    rows = session.execute(
        select(Item, Label, Import.source, Score.c_score, Score.confidence)
        .join(Import, Import.id == Item.import_id)
        .outerjoin(Label, Label.item_id == Item.id)
        .outerjoin(Score, Score.item_id == Item.id)
        .where(Item.id.in_(ids))
    )
    scheme, described = classes.scheme(session, project), attributes.read(session, ids)
    views = {
        item.id: Row(
            **dict(history.view(project, scheme, item, label)),
            state=item.state,
            attributes={Name.SOURCE: [source]} | described[item.id],
            c_score=c_score,
            model_confidence=confidence,
            similarity=found.similarities.get(item.id),
        )
        for item, label, source, c_score, confidence in rows
        # The seal does not rest on the index.
        if not seal.hides(project, item.split)
    }
    return Items(
        items=[views[each] for each in ids if each in views],
        total=len(found.ids),
        next=end if end < len(found.ids) else None,
        unindexed=found.behind,
    )


def suggestions(session: Session, project: Project) -> dict[str, list[str]]:
    """The first few values of each attribute that people name freely."""
    found = {}
    for name in (Name.SOURCE, Name.TAG, Name.SCOPE, Name.SUBCLASS):
        # It steps from one value to the next, where DISTINCT would read every item's.
        least = select(func.min(Attribute.value).label("value"))
        least = least.where(Attribute.project_id == project.id, Attribute.name == name)
        steps = least.cte(recursive=True)
        following = least.where(Attribute.value > steps.c.value).scalar_subquery()
        steps = steps.union_all(select(following).where(steps.c.value.is_not(None)))
        found[name.value] = list(filter(None, session.scalars(select(steps).limit(SUGGESTED))))
    imported = select(Import.source).where(items.imported(project))
    found["source"] = sorted({*found["source"], *session.scalars(imported.limit(SUGGESTED))})
    return found
