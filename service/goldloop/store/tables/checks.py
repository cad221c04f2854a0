"""What the checks found."""

from sqlalchemy import (
    ForeignKey,
    Index,
)
from sqlalchemy.orm import Mapped, mapped_column

from goldloop.store.tables.base import Base, Id, ProjectId


class Finding(Base):
    """Something that the latest checks noticed."""

    __tablename__ = "findings"
    id: Mapped[Id]
    project_id: Mapped[ProjectId] = mapped_column(index=True)
    kind: Mapped[str]


class FindingItem(Base):
    __tablename__ = "finding_items"
    finding_id: Mapped[int] = mapped_column(ForeignKey("findings.id"), primary_key=True)
    item_id: Mapped[int] = mapped_column(ForeignKey("items.id"), primary_key=True)


class Score(Base):
    """How hard a labelled item outside Test is, as the latest checks found."""

    __tablename__ = "scores"
    __table_args__ = (
        Index(None, "project_id", "c_score"),
        Index(None, "project_id", "confidence"),
    )
    item_id: Mapped[int] = mapped_column(ForeignKey("items.id"), primary_key=True)
    project_id: Mapped[ProjectId]
    # From 0 for the least typical to 1 for the most.
    c_score: Mapped[float]
    # Of a model that did not learn from the item.
    confidence: Mapped[float | None]
