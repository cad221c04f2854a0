"""Named releases."""

from typing import Any

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped

from goldloop.store.tables.base import Base, Id, Now, ProjectId, UserId


class Release(Base):
    """Written once, when its file is complete."""

    __tablename__ = "releases"
    __table_args__ = (UniqueConstraint("project_id", "name"),)
    id: Mapped[Id]
    project_id: Mapped[ProjectId]
    user_id: Mapped[UserId]
    name: Mapped[str]
    note: Mapped[str]
    # Every item with its label and answers, in the project's folder of releases.
    file_name: Mapped[str]
    # What a writer needs besides the items, and the classes, counts and score.
    contents: Mapped[dict[str, Any]]
    state: Mapped[dict[str, Any]]
    # The model's card as it then read. Null if no model is kept.
    card: Mapped[dict[str, Any] | None]
    created_at: Mapped[Now]
