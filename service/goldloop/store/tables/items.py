"""Items, and the imports that brought them."""

from typing import Any

from sqlalchemy import (
    ForeignKey,
    Index,
    UniqueConstraint,
)
from sqlalchemy.orm import Mapped, mapped_column

from goldloop.store.tables.base import (
    Base,
    Count,
    Id,
    ItemId,
    Now,
    ProjectId,
    SourceId,
    UserId,
    sparse_index,
)


class Import(Base):
    __tablename__ = "imports"
    id: Mapped[Id]
    project_id: Mapped[ProjectId] = mapped_column(index=True)
    file_name: Mapped[str]
    # The original file, in the store.
    path: Mapped[str]
    # When that file was removed, because it may have held an erased item.
    erased_at: Mapped[float | None]
    digest: Mapped[str]
    options: Mapped[dict[str, Any]]
    published: Mapped[bool] = mapped_column(default=False)
    # Items added, by split.
    counts: Mapped[dict[str, Any]] = mapped_column(default=dict)
    # Whether its file also has rows that were in Test already.
    repeats_test: Mapped[bool] = mapped_column(default=False)
    # Those of them that derive from a seed, or that a stream kept. No test item stands for these.
    generated: Mapped[dict[str, Any]] = mapped_column(default=dict)
    # Where its items come from unless they say, and by split, all that they do come from.
    source: Mapped[str]
    sources: Mapped[dict[str, Any]] = mapped_column(default=dict)
    # Each item's chance of being drawn for the test sample, whose positions lie below this.
    test_rate: Mapped[float] = mapped_column(default=0.0)
    # The names in a table's records.
    columns: Mapped[list[Any]] = mapped_column(default=list)
    created_at: Mapped[Now]


class Features(Base):
    """One encoder's embeddings of one import, kept in the store in shards."""

    __tablename__ = "features"
    import_id: Mapped[int] = mapped_column(ForeignKey("imports.id"), primary_key=True)
    encoder: Mapped[str] = mapped_column(primary_key=True)
    revision: Mapped[str]
    shards: Mapped[Count]
    last_item_id: Mapped[Count]
    # The numbers of later shards that are done, while an earlier one is not.
    ahead: Mapped[list[Any] | None]
    complete: Mapped[bool] = mapped_column(default=False)


class Item(Base):
    __tablename__ = "items"
    __table_args__ = (
        UniqueConstraint("project_id", "key"),
        Index(None, "project_id", "state", "split", "rank"),
        Index(None, "project_id", "split", "drawn"),
        sparse_index("round_id"),
        sparse_index("route"),
    )
    id: Mapped[Id]
    project_id: Mapped[ProjectId]
    import_id: Mapped[int] = mapped_column(ForeignKey("imports.id"), index=True)
    # The user's own id, which the API calls `id`.
    key: Mapped[str]
    split: Mapped[str]
    # In the test split by the draw at import, not by the user's word.
    drawn: Mapped[bool] = mapped_column(default=False)
    state: Mapped[str]
    # The item's place in one fixed random order.
    position: Mapped[float]
    # Its place among the items in its state: `position`, unless a round has queued it.
    rank: Mapped[float]
    round_id: Mapped[int | None] = mapped_column(ForeignKey("rounds.id"))
    suggestions: Mapped[list[Any] | None]
    # Whom that round would rather ask.
    route: Mapped[SourceId | None]
    # A text, a table's record as a JSON object, or an image's SHA-256.
    text: Mapped[str]
    # Where the predicate starts and ends, for role labelling.
    predicate: Mapped[list[Any] | None]
    # By heading, the other columns that are shown with it.
    context: Mapped[dict[str, Any] | None]
    extra: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)
    # Its content is gone for good. The row stays, for the ledger and for its place in the shards.
    erased_at: Mapped[float | None]


class Attribute(Base):
    """An index of what items' other columns say: one row for each grade, tag, pair and so on."""

    __tablename__ = "attributes"
    __table_args__ = (Index(None, "project_id", "name", "value", "item_id"),)
    item_id: Mapped[int] = mapped_column(ForeignKey("items.id"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str] = mapped_column(primary_key=True)
    project_id: Mapped[ProjectId]


class Exclusion(Base):
    """Append-only: an engineer took an item out of play, or brought it back."""

    __tablename__ = "exclusions"
    id: Mapped[Id]
    item_id: Mapped[ItemId]
    user_id: Mapped[UserId]
    restored: Mapped[bool]
    # The columns of the Gold label that it had. Silver is derived from the answers again.
    gold: Mapped[dict[str, Any] | None]
    note: Mapped[str]
    created_at: Mapped[Now]


class Segment(Base):
    """One file of the search index. Of two that hold an item, the later one counts."""

    __tablename__ = "segments"
    id: Mapped[Id]
    project_id: Mapped[ProjectId] = mapped_column(index=True)
    kind: Mapped[str]
    path: Mapped[str]
    # Every published item up to this id is in this segment or an earlier one.
    last_item_id: Mapped[int]


class StaleItem(Base):
    """An item that has changed since it was indexed. Triggers write these rows."""

    __tablename__ = "stale_items"
    project_id: Mapped[int] = mapped_column(primary_key=True)
    item_id: Mapped[int] = mapped_column(primary_key=True)
    changes: Mapped[int]
