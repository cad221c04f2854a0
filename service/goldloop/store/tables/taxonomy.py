"""A project's classes."""

from typing import Any

from sqlalchemy import (
    ForeignKey,
)
from sqlalchemy.orm import Mapped, mapped_column

from goldloop.store.tables.base import Base, Id, ProjectId


class Class(Base):
    __tablename__ = "classes"
    id: Mapped[Id]
    project_id: Mapped[ProjectId] = mapped_column(index=True)
    name: Mapped[str]
    definition: Mapped[str]
    examples: Mapped[list[Any]] = mapped_column(default=list)
    # The names of what an answer with this class may say besides, such as `negated`.
    slots: Mapped[list[Any]] = mapped_column(default=list)
    code: Mapped[str]
    position: Mapped[int]
    parent_id: Mapped[int | None] = mapped_column(ForeignKey("classes.id"))
    # The engineer's, in place of the one that rounds tune.
    threshold: Mapped[float | None]
