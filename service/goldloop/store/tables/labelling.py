"""Work, answers, labels and their cost."""

from typing import Any

from sqlalchemy import (
    ForeignKey,
    Index,
)
from sqlalchemy.orm import Mapped, mapped_column

from goldloop.store.tables.base import (
    Base,
    Count,
    Id,
    ItemId,
    Json,
    Now,
    ProjectId,
    SourceId,
    UserId,
    sparse_index,
)


class Assignment(Base):
    __tablename__ = "assignments"
    __table_args__ = (
        Index(None, "state", "project_id", "expires_at", "user_id"),
        Index(None, "project_id", "user_id", "id"),
    )
    id: Mapped[Id]
    project_id: Mapped[ProjectId]
    item_id: Mapped[ItemId]
    user_id: Mapped[UserId]
    state: Mapped[str]
    price: Mapped[int]
    # What the budget holds for it: its price while it is open and unpaid, and for a test item
    # the price of the review that it still needs.
    reserved: Mapped[Count]
    reserved_for_review: Mapped[Count]
    shown: Mapped[list[Any] | None]
    errand: Mapped[str]
    # With pay by the hour, `price` is the most that it can come to.
    hourly_price: Mapped[int | None]
    created_at: Mapped[Now]
    # Once it has been skipped, when that was.
    expires_at: Mapped[float]


class Answer(Base):
    """Append-only. A source's latest row for an item stands, and a null value withdraws it."""

    __tablename__ = "answers"
    __table_args__ = (Index(None, "source_id", "item_id"), sparse_index("assignment_id"))
    id: Mapped[Id]
    project_id: Mapped[ProjectId] = mapped_column(index=True)
    item_id: Mapped[ItemId]
    source_id: Mapped[SourceId]
    assignment_id: Mapped[int | None] = mapped_column(ForeignKey("assignments.id"))
    value: Mapped[Any] = mapped_column(Json, nullable=True)
    # The slots that are set. Null where the source was not asked about any.
    slots: Mapped[list[Any] | None]
    shown: Mapped[list[Any] | None]
    # Confirmed together with a page of others.
    grid: Mapped[bool] = mapped_column(default=False)
    version: Mapped[int]
    milliseconds: Mapped[int | None]
    created_at: Mapped[Now]


class Label(Base):
    __tablename__ = "labels"
    __table_args__ = (
        Index(None, "project_id", "item_id", "tier", "origin"),
        Index(None, "project_id", "priority", "item_id"),
        Index(None, "project_id", "lot"),
        Index(None, "project_id", "tier", "item_id"),
    )
    item_id: Mapped[int] = mapped_column(ForeignKey("items.id"), primary_key=True)
    project_id: Mapped[ProjectId]
    split: Mapped[str]
    # One value, or every right one for `gold_free_variation`.
    accepted: Mapped[list[Any]]
    slots: Mapped[list[Any] | None]
    tier: Mapped[str]
    confidence: Mapped[float]
    origin: Mapped[str]
    # For a Silver label outside Test that no model made: its places in the order of review, by
    # what a review would bring and at random; and the model's own choice.
    priority: Mapped[float | None]
    lot: Mapped[float | None]
    guess: Mapped[Any] = mapped_column(Json, nullable=True)
    # When an answer or review last wrote it. A job refines a label only if this has not moved.
    updated_at: Mapped[Now]


class Review(Base):
    """Append-only. An empty `accepted` excludes the item."""

    __tablename__ = "reviews"
    __table_args__ = (Index(None, "project_id", "chosen"),)
    id: Mapped[Id]
    project_id: Mapped[ProjectId] = mapped_column(index=True)
    item_id: Mapped[ItemId]
    user_id: Mapped[UserId]
    accepted: Mapped[list[Any]]
    slots: Mapped[list[Any] | None]
    # Why this item was looked at, which decides what the review is evidence of.
    chosen: Mapped[str]
    # For a blind review, the label that it was held against.
    found: Mapped[list[Any] | None]
    note: Mapped[str]
    version: Mapped[int]
    created_at: Mapped[Now]


class Flag(Base):
    __tablename__ = "flags"
    __table_args__ = (Index(None, "project_id", "open"), Index(None, "project_id", "user_id"))
    id: Mapped[Id]
    project_id: Mapped[ProjectId]
    item_id: Mapped[ItemId]
    # Nobody, when skips raised it.
    user_id: Mapped[UserId | None]
    note: Mapped[str]
    # The version of the classes that sent the item back, if that is why it is here.
    version: Mapped[int | None]
    open: Mapped[bool] = mapped_column(default=True)
    reply: Mapped[str | None]
    replier_id: Mapped[UserId | None]
    replied_at: Mapped[float | None]
    read: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[Now]


class Charge(Base):
    __tablename__ = "ledger"
    __table_args__ = (Index(None, "project_id", "user_id", "purpose", "amount"),)
    id: Mapped[Id]
    project_id: Mapped[ProjectId]
    user_id: Mapped[UserId]
    assignment_id: Mapped[int | None] = mapped_column(ForeignKey("assignments.id"), unique=True)
    review_id: Mapped[int | None] = mapped_column(ForeignKey("reviews.id"), unique=True)
    purpose: Mapped[str]
    amount: Mapped[int]
    # The time that is paid for, with pay by the hour.
    milliseconds: Mapped[int | None]
    created_at: Mapped[Now]


class Order(Base):
    """Further opinions that are wanted of an item, and are not out with anyone yet."""

    __tablename__ = "orders"
    __table_args__ = (Index(None, "project_id", "rank"),)
    item_id: Mapped[int] = mapped_column(ForeignKey("items.id"), primary_key=True)
    project_id: Mapped[ProjectId]
    # Null asks everyone, as a pilot does.
    wanted: Mapped[int | None]
    # Whom routing would rather ask.
    route: Mapped[SourceId | None]
    rank: Mapped[float]


class PilotItem(Base):
    __tablename__ = "pilot_items"
    item_id: Mapped[int] = mapped_column(ForeignKey("items.id"), primary_key=True)
    project_id: Mapped[ProjectId] = mapped_column(index=True)


class Certification(Base):
    """One attempt to have the model label a share of the pool."""

    __tablename__ = "certifications"
    id: Mapped[Id]
    project_id: Mapped[ProjectId] = mapped_column(index=True)
    attempt: Mapped[int]
    state: Mapped[str]
    error_rate: Mapped[float]
    # The unlabelled items and the training labels that there were, and the file of its plan.
    pool: Mapped[int]
    labels: Mapped[int]
    path: Mapped[str]
    outcome: Mapped[dict[str, Any] | None]
    source_id: Mapped[SourceId | None]
    created_at: Mapped[Now]


class AuditItem(Base):
    __tablename__ = "audit_items"
    certification_id: Mapped[int] = mapped_column(ForeignKey("certifications.id"), primary_key=True)
    place: Mapped[int] = mapped_column(primary_key=True)
    item_id: Mapped[ItemId]
