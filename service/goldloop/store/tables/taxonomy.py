"""A project's classes, and how they have changed."""

from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from goldloop.store.tables.base import Base, Count, Now, ProjectId, UserId


class Class(Base):
    __tablename__ = "classes"
    project_id: Mapped[ProjectId] = mapped_column(primary_key=True)
    # Counted within the project, so that answers mean the same on another server.
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    definition: Mapped[str]
    examples: Mapped[list[Any]] = mapped_column(default=list)
    # The names of what an answer with this class may say besides, such as `negated`.
    slots: Mapped[list[Any]] = mapped_column(default=list)
    code: Mapped[str]
    position: Mapped[int]
    parent_id: Mapped[int | None]
    # The engineer's, in place of the one that rounds tune.
    threshold: Mapped[float | None]
    # The version that brought it.
    since: Mapped[Count]
    former_names: Mapped[list[Any]] = mapped_column(default=list)
    # A class that was merged or split away stays, since answers name it. This one stands for it.
    heir_id: Mapped[int | None]
    was_split: Mapped[bool] = mapped_column(default=False)


class Revision(Base):
    """One version of the classes and guidelines."""

    __tablename__ = "revisions"
    project_id: Mapped[ProjectId] = mapped_column(primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    # Nobody, when an import added classes.
    user_id: Mapped[UserId | None]
    # A sentence for each.
    changes: Mapped[list[Any]]
    # The classes whose labels went back to review, and what their reviewer is told.
    recalled: Mapped[list[Any] | None]
    reason: Mapped[str] = mapped_column(default="")
    sent_back: Mapped[Count]
    # The item up to which the labels are in line with it. Null once they all are.
    reached: Mapped[int | None]
    created_at: Mapped[Now]
