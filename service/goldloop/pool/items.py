"""Finding items, and the rules for which of them are in play."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, and_, bindparam, func, select
from sqlalchemy.orm import Session

from goldloop.errors import NotFound
from goldloop.pool import modalities
from goldloop.store.states import ItemState, Split
from goldloop.store.tables import Import, Item, Label, Project
from goldloop.values import View
from goldloop.words import phrase


class Stretch(View):
    start: int
    end: int


class ItemView(View):
    id: str
    text: str
    """For an image or a record, words that stand for it."""
    image: str | None = None
    """An address on this server."""
    thumbnail: str | None = None
    record: dict[str, Any] | None = None
    predicate: Stretch | None = None
    context: dict[str, str] | None = None
    """By heading, the columns that its import named to be shown with it."""


def stretch(predicate: list[int] | None) -> dict[str, int] | None:
    return dict(zip(Stretch.model_fields, predicate, strict=True)) if predicate else None


def view(project: Project, item: Item) -> ItemView:
    shown = modalities.SHOW[project.modality](project.name, item.text)
    return ItemView(id=item.key, predicate=stretch(item.predicate), context=item.context, **shown)


def published(project: Project) -> ColumnElement[bool]:
    """The project's items, without those of an import that has not finished."""
    return and_(Item.project_id == project.id, Item.id <= project.last_item_id)


def imported(project: Project) -> ColumnElement[bool]:
    """The imports that brought them."""
    return and_(Import.project_id == project.id, Import.published)


def imports(session: Session, project: Project) -> Sequence[Import]:
    """Those imports, oldest first."""
    return session.scalars(select(Import).where(imported(project)).order_by(Import.id)).all()


def labelled(project: Project) -> ColumnElement[bool]:
    """The labels of the published items."""
    return and_(Label.project_id == project.id, Label.item_id <= project.last_item_id)


def scored(project: Project) -> ColumnElement[bool]:
    """The test items that the score rests on. A test set from the user replaces the drawn one."""
    return and_(published(project), Item.split == Split.TEST, Item.drawn != project.test_supplied)


def is_scored(project: Project, item: Item) -> bool:
    return item.split == Split.TEST and item.drawn != project.test_supplied


def split_sizes(session: Session, project: Project) -> Counter[str]:
    added = select(Import.counts).where(imported(project))
    return sum(map(Counter, session.scalars(added)), Counter())


def count_real(session: Session, project: Project) -> int:
    """The items that were not generated."""
    made = select(Import.generated).where(imported(project))
    generated = sum(sum(each.values()) for each in session.scalars(made))
    return split_sizes(session, project).total() - int(generated)


def get(session: Session, project: Project, key: str) -> Item:
    item = session.scalar(select(Item).where(published(project), Item.key == key))
    if item is None:
        raise NotFound(phrase("This project has no item with id %(id)s.", id=repr(key)))
    return item


# The sum and the orders keep the planner on the index of states. PostgreSQL would otherwise bet on
# finding a row early in the table, and might read all of it.
_IN_STATE = select(Item.id).where(
    Item.project_id == bindparam("project"),
    Item.state == bindparam("state"),
    Item.id + 0 <= bindparam("last"),
)
FIRST_IN_STATE = _IN_STATE.order_by(Item.split, Item.rank).limit(1)
_IN_POOL = _IN_STATE.where(Item.split == Split.TRAIN).order_by(Item.rank).limit(bindparam("most"))
_COUNT = select(func.count()).select_from(_IN_POOL.subquery())


def any_in(session: Session, project: Project, state: ItemState) -> bool:
    given = {"project": project.id, "state": state, "last": project.last_item_id}
    return session.scalar(FIRST_IN_STATE, given) is not None


def count_in_pool(session: Session, project: Project, state: ItemState, most: int) -> int:
    """Count no further than `most`, so that a request never scans the pool."""
    given = {"project": project.id, "state": state, "last": project.last_item_id, "most": most}
    session.flush()
    return session.connection().execute(_COUNT, given).scalar_one()


def move(item: Item, state: ItemState) -> None:
    item.state, item.rank = state, item.position


def by_key(session: Session, project: Project, keys: Collection[str]) -> dict[str, int]:
    """The internal ids of those of the user's own ids that exist."""
    return dict(session.execute(select(Item.key, Item.id).where(with_keys(project, keys))).all())


def with_keys(project: Project, keys: Collection[str]) -> ColumnElement[bool]:
    # The sum keeps the planner on the keys.
    mine = (Item.project_id == project.id, Item.id + 0 <= project.last_item_id)
    return and_(*mine, Item.key.in_(keys))


def by_id(session: Session, ids: Collection[int]) -> dict[int, Item]:
    return {item.id: item for item in session.scalars(select(Item).where(Item.id.in_(ids)))}
