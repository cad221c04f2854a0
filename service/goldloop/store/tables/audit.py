"""The audit log."""

from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from goldloop.store.tables.base import Base, Id, Now


class Event(Base):
    """Append-only. It holds names and no keys, so that it outlives what it is about."""

    __tablename__ = "events"
    id: Mapped[Id]
    action: Mapped[str]
    # Nobody, for a command on the server's machine or a stranger's try at signing in.
    person: Mapped[str | None] = mapped_column(index=True)
    project: Mapped[str | None] = mapped_column(index=True)
    details: Mapped[dict[str, Any]]
    refused: Mapped[bool] = mapped_column(default=False)
    # Where the request came from. Null for a command that makes none.
    address: Mapped[str | None]
    created_at: Mapped[Now]
