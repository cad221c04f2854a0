"""Requests that must not be carried out twice."""

from sqlalchemy.orm import Mapped, mapped_column

from goldloop.store.tables.base import Base


class Receipt(Base):
    """Written in the same transaction as the request's first change."""

    __tablename__ = "receipts"
    # Of the caller's credential and Idempotency-Key together.
    digest: Mapped[str] = mapped_column(primary_key=True)
    fingerprint: Mapped[str]
    # Null until the reply is made.
    status: Mapped[int | None]
    reply: Mapped[bytes | None]
    created_at: Mapped[float] = mapped_column(index=True)
