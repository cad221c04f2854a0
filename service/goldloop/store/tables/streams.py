"""A project's stream of production items: its limits, what it kept, and sums over the rest."""

from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from goldloop.store.tables.base import Base, Count, Id, Now, ProjectId, sparse_index


class Stream(Base):
    __tablename__ = "streams"
    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"), primary_key=True)
    share: Mapped[float]
    per_day: Mapped[int | None]
    total: Mapped[int | None]
    minutes: Mapped[int]

    seen: Mapped[Count]
    kept: Mapped[Count]
    # The latest UTC day with items, its counts, and the items of the one before that had any.
    day: Mapped[Count]
    seen_today: Mapped[Count]
    kept_today: Mapped[Count]
    seen_before: Mapped[Count]
    # How many more items the rate allows so far.
    credit: Mapped[float] = mapped_column(default=0.0)
    # The latest items' doubt and unfamiliarity, as pairs of float32.
    scores: Mapped[bytes] = mapped_column(default=b"")

    imported_at: Mapped[float] = mapped_column(default=0.0)
    # When a worker is next to look at its arrivals.
    due_at: Mapped[float | None]


class Arrival(Base):
    """A kept item. Once it is imported, only its fingerprint and id remain here."""

    __tablename__ = "arrivals"
    __table_args__ = (
        UniqueConstraint("project_id", "fingerprint"),
        UniqueConstraint("project_id", "key"),
        Index(None, "project_id", "waiting"),
        sparse_index("job_id"),
    )
    id: Mapped[Id]
    project_id: Mapped[ProjectId]
    fingerprint: Mapped[str]
    key: Mapped[str]
    source: Mapped[str]
    waiting: Mapped[bool] = mapped_column(default=True)
    # A line of the file to import, without the id.
    fields: Mapped[dict[str, Any] | None]
    image: Mapped[bytes | None] = mapped_column(deferred=True)
    # The import that has it, and how many have failed with it.
    job_id: Mapped[int | None] = mapped_column(ForeignKey("jobs.id"))
    failures: Mapped[Count]


class Period(Base):
    """Sums over consecutive items of a stream, beside what as many of the pool's would give."""

    __tablename__ = "periods"
    id: Mapped[Id]
    project_id: Mapped[ProjectId] = mapped_column(index=True)
    started_at: Mapped[Now]
    ended_at: Mapped[Now]
    sums: Mapped[dict[str, Any]]
