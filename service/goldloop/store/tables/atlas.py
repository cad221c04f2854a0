"""The map of a project's pool."""

from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from goldloop.store.tables.base import Base


class Atlas(Base):
    """Points to immutable files in the store. Writing this row is what publishes them."""

    __tablename__ = "atlases"
    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"), primary_key=True)
    # The items' compact vectors, and those that are being made in their place.
    vectors: Mapped[dict[str, Any] | None]
    draft: Mapped[dict[str, Any] | None]
    # The 2-D layout, and the clusters that were found with it.
    drawing: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)
