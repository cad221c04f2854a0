"""The map of a project's pool."""

from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from goldloop.store.tables.base import Base, Count


class Atlas(Base):
    """Points to immutable files in the store. Writing this row is what publishes them."""

    __tablename__ = "atlases"
    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"), primary_key=True)
    # The items' compact vectors, and those that are being made in their place.
    vectors: Mapped[dict[str, Any] | None]
    draft: Mapped[dict[str, Any] | None]
    # When the map was last drawn, and how many items its points were then a sample of.
    drawn_at: Mapped[float | None]
    drawn_from: Mapped[Count]
    # Each is [item id, x, y].
    points: Mapped[list[Any] | None] = mapped_column(deferred=True)
    # The clusters among them that may be missing classes.
    clusters: Mapped[list[Any] | None] = mapped_column(deferred=True)
