"""Classes and subclasses that may be missing, from the clusters that the mapping job found."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop.errors import Conflict, NotFound, Refusal
from goldloop.pool import items
from goldloop.pool.items import ItemView
from goldloop.scheme import classes, taxonomy
from goldloop.scheme.class_changes import Add, Change
from goldloop.scheme.classes import ClassInput
from goldloop.store import Store
from goldloop.store.tables import Atlas, Item, Label, Project
from goldloop.values import Input, Name, View
from goldloop.words import class_key
from goldloop.workshop import bulk

EXAMPLES = 4
IMAGE_EXAMPLES = 8
NAME_WORDS = 2

Kind = Literal["none", "flagged", "unfamiliar", "subclass"]


class Cluster(BaseModel):
    """As it is stored, with items and classes by their internal ids."""

    id: str
    kind: Kind
    parent: int | None
    words: list[str]
    items: list[int]
    nearby: list[int]
    added: int | None = None


class Suggestion(View):
    id: str
    """It lasts until the map is drawn again."""
    kind: Kind
    """Its items are labelled None, flagged or skipped, far from every label, or part of a class."""
    name: str
    """A first name for it, from its words. Empty if it has none."""
    parent: str | None
    """The class that its items have."""
    words: list[str]
    size: int
    """Its items among the map's points."""
    items: list[str]
    """The most typical first."""
    nearby: list[str]
    """Items that had no label, and are likely to belong."""
    examples: list[ItemView]
    added: str | None
    """The class that was made of it."""


class Suggestions(View):
    drawn_at: datetime | None
    suggestions: list[Suggestion]


class Step(Input):
    action: Literal["add", "review", "queue"]
    """Add it as a class, send its items to review, or queue those of them with no label."""
    name: Name | None = None
    """The new class's name; the suggested one if left out."""
    subclass: bool | None = None
    """Whether to add it under its `parent`. If left out, only a part of a class is."""


def _clusters(row: Atlas | None) -> list[Cluster]:
    return [Cluster.model_validate(each) for each in (row and row.clusters) or ()]


def _parent(project: Project, scheme: classes.Scheme, cluster: Cluster) -> str | None:
    parent = classes.none_class(project, scheme) if cluster.kind == "none" else cluster.parent
    return scheme.names.get(parent or 0)


def _name(cluster: Cluster) -> str:
    return " ".join(" ".join(cluster.words[:NAME_WORDS]).split())[:100]


def current(session: Session, project: Project) -> Suggestions:
    if (row := session.get(Atlas, project.id)) is None:
        return Suggestions(drawn_at=None, suggestions=[])
    scheme, found = classes.scheme(session, project), _clusters(row)
    ids = {it for each in found for it in (*each.items, *each.nearby)}
    keys = dict(session.execute(select(Item.id, Item.key).where(Item.id.in_(ids))).all())
    shown = IMAGE_EXAMPLES if project.modality == "image" else EXAMPLES
    examples = items.by_id(session, [it for each in found for it in each.items[:shown]])
    views = [
        Suggestion(
            id=each.id,
            kind=each.kind,
            name=_name(each),
            parent=_parent(project, scheme, each),
            words=each.words,
            size=len(each.items),
            items=[keys[it] for it in each.items],
            nearby=[keys[it] for it in each.nearby],
            examples=[items.view(project, examples[it]) for it in each.items[:shown]],
            added=scheme.names.get(each.added or 0),
        )
        for each in found
        # Its class may since have been merged away.
        if each.parent is None or each.parent in scheme.names
    ]
    return Suggestions(drawn_at=row.drawn_at, suggestions=views)


def take(
    store: Store, session: Session, project: Project, user_id: int, wanted: str, step: Step
) -> bulk.Acted:
    row = session.get(Atlas, project.id)
    found, scheme = _clusters(row), classes.scheme(session, project)
    if row is None or not (cluster := next((each for each in found if each.id == wanted), None)):
        raise NotFound("There is no such suggestion. The map may have been drawn again since.")
    if step.action == "add":
        summary = _add(session, project, user_id, cluster, step)
        row.clusters = [each.model_dump() for each in found]
        return bulk.Acted(summary=summary)
    ids = cluster.items
    if step.action == "queue":
        ids = [*ids, *cluster.nearby]
        labelled = set(session.scalars(select(Label.item_id).where(Label.item_id.in_(ids))))
        ids = [each for each in ids if each not in labelled]
    name = scheme.names.get(cluster.added or 0)
    note = f"it may be {name}." if name else "it may need a new class."
    return bulk.act(
        store, session, project, user_id, bulk.Action(action=step.action, note=note), ids
    )


def _add(session: Session, project: Project, user_id: int, cluster: Cluster, step: Step) -> str:
    scheme = classes.scheme(session, project)
    if cluster.added in scheme.names:
        raise Conflict(f"This suggestion was already added, as {scheme.names[cluster.added]!r}.")
    if not (name := step.name or _name(cluster)):
        raise Refusal("Give the class a name: this cluster has no words to name it by.")
    nested = cluster.kind == "subclass" if step.subclass is None else step.subclass
    parent = _parent(project, scheme, cluster) if nested else None
    if nested and not parent:
        raise Refusal("These items have no class that the new one could be a subclass of.")
    added = Add(classes=[ClassInput(name=name, parent=parent)])
    taxonomy.apply(session, project, user_id, Change(add=added))
    cluster.added = classes.scheme(session, project).ids[class_key(name)]
    return f"Added {name}{f' under {parent}' if parent else ''}. No label has changed."
