"""What the checks found."""

from typing import Any

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from goldloop.store.tables.base import Base, Id, ItemId, Json, Now, ProjectId


class Checkup(Base):
    """The latest outcome of the checks, of the C-scores, or of the learnability test."""

    __tablename__ = "checkups"
    project_id: Mapped[ProjectId] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    outcome: Mapped[dict[str, Any]]


class Finding(Base):
    """Something that the checks noticed. It keeps its row for as long as they go on noticing it."""

    __tablename__ = "findings"
    # An id on an old page must never come to mean another finding.
    __table_args__ = (Index(None, "project_id", "kind", "score"), {"sqlite_autoincrement": True})
    id: Mapped[Id]
    project_id: Mapped[ProjectId]
    kind: Mapped[str]
    # Digests of what it is about, and of all the rest.
    key: Mapped[str]
    digest: Mapped[str]
    score: Mapped[float]
    message: Mapped[str]
    # A better label, in words.
    suggested: Mapped[str | None]
    size: Mapped[int]
    # `exclude` or `review`, unless no item is to blame.
    fix: Mapped[str | None]
    dismissed: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[Now]


class FindingItem(Base):
    __tablename__ = "finding_items"
    finding_id: Mapped[int] = mapped_column(ForeignKey("findings.id"), primary_key=True)
    item_id: Mapped[ItemId] = mapped_column(primary_key=True)
    # Whether the fix acts on it.
    blamed: Mapped[bool] = mapped_column(default=True)


class Score(Base):
    """How hard a labelled item outside Test is, as the latest checks found."""

    __tablename__ = "scores"
    __table_args__ = (
        Index(None, "project_id", "c_score"),
        Index(None, "project_id", "confidence"),
    )
    item_id: Mapped[int] = mapped_column(ForeignKey("items.id"), primary_key=True)
    project_id: Mapped[ProjectId]
    # The signed form and the same-class form, from 0 for the least typical to 1 for the most.
    c_score: Mapped[float]
    same_class: Mapped[float | None]
    # Of a model that did not learn from the item. The entropy is in bits.
    confidence: Mapped[float | None]
    entropy: Mapped[float | None]
    guess: Mapped[Any] = mapped_column(Json, nullable=True)
    created_at: Mapped[Now]
