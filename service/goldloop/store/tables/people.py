"""Accounts, members, and whoever answers."""

from typing import Any

from sqlalchemy import (
    ForeignKey,
    UniqueConstraint,
)
from sqlalchemy.orm import Mapped, mapped_column

from goldloop.store.tables.base import Base, Count, Id, Now, ProjectId, UserId


class User(Base):
    __tablename__ = "users"
    id: Mapped[Id]
    name: Mapped[str] = mapped_column(unique=True)
    admin: Mapped[bool] = mapped_column(default=False)
    creates_projects: Mapped[bool] = mapped_column(default=False)
    # None of its credentials works meanwhile.
    disabled_at: Mapped[float | None]
    password_hash: Mapped[str | None]
    # Who made the account through the API, and so has held its first credential.
    inviter_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))
    created_at: Mapped[Now]


class Token(Base):
    __tablename__ = "tokens"
    digest: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[UserId]
    kind: Mapped[str]
    expires_at: Mapped[float | None]
    created_at: Mapped[Now]


class Member(Base):
    __tablename__ = "members"
    project_id: Mapped[ProjectId] = mapped_column(primary_key=True)
    user_id: Mapped[UserId] = mapped_column(primary_key=True)
    role: Mapped[str]


class Source(Base):
    """Whoever or whatever answers in a project."""

    __tablename__ = "sources"
    __table_args__ = (UniqueConstraint("project_id", "user_id"),)
    id: Mapped[Id]
    project_id: Mapped[ProjectId]
    origin: Mapped[str]
    name: Mapped[str]
    # A person whom imported files name, where other imported sources are whole files.
    annotator: Mapped[bool] = mapped_column(default=False)
    # Its answers are kept, and count for nothing.
    set_aside: Mapped[bool] = mapped_column(default=False)
    # As last judged: the weight of its votes, and its record, with classes by id.
    accuracy: Mapped[float | None]
    record: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)
    created_at: Mapped[Now]

    # A rule's definition, and the last item that it has read.
    rule: Mapped[dict[str, Any] | None]
    last_item_id: Mapped[Count]

    # The rest is for people. A null price is the project's.
    user_id: Mapped[UserId | None]
    answer_price: Mapped[int | None]
    hourly_price: Mapped[int | None]
    review_price: Mapped[int | None]
    quota: Mapped[int | None]
    paused: Mapped[bool] = mapped_column(default=False)
    # No moment before this is paid for again.
    paid_until: Mapped[float] = mapped_column(default=0.0)
    # The items to practise on, fixed at their first visit, and whether each so far was right.
    practice: Mapped[list[Any] | None]
    practised: Mapped[list[Any]] = mapped_column(default=list)


class SignIn(Base):
    """A recent try at a password that has not proved right."""

    __tablename__ = "sign_ins"
    id: Mapped[Id]
    # A digest, since people type their passwords into the wrong field.
    name: Mapped[str] = mapped_column(index=True)
    created_at: Mapped[Now] = mapped_column(index=True)
