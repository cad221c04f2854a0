"""Projects, and what they tell the outside."""

from typing import Any

from sqlalchemy import (
    ForeignKey,
    UniqueConstraint,
)
from sqlalchemy.orm import Mapped, mapped_column

from goldloop.store.tables.base import Base, Count, Id, Now, ProjectId, UserId


class Project(Base):
    """Every write to a project's work first locks this row, which keeps its counters exact."""

    __tablename__ = "projects"
    id: Mapped[Id]
    name: Mapped[str] = mapped_column(unique=True)
    # Unless it was given, the first import settles it.
    modality: Mapped[str | None]
    task: Mapped[str]
    guidelines: Mapped[str]
    # Rises with each change to the classes or guidelines.
    version: Mapped[int] = mapped_column(default=1)
    last_class_id: Mapped[Count]

    currency: Mapped[str]
    budget: Mapped[int | None]
    answer_price: Mapped[int]
    review_price: Mapped[int]
    price_per: Mapped[str]
    # What the next answer costs, as the latest request for work found.
    next_price: Mapped[int]
    spent: Mapped[Count]
    spent_on_review: Mapped[Count]
    spent_on_testing: Mapped[Count]
    reserved: Mapped[Count]
    # How long answering has taken.
    milliseconds: Mapped[Count]

    target: Mapped[float | None]
    # The latest look at whether it is reached.
    look: Mapped[dict[str, Any] | None]
    none_class: Mapped[str | None]

    auto_rounds: Mapped[bool]
    batch: Mapped[int | None]
    strategy: Mapped[str]
    head: Mapped[str]
    cascade: Mapped[bool]
    encoders: Mapped[list[Any] | None]
    # The encoders in use, as the workers settled them.
    active_encoders: Mapped[list[Any]] = mapped_column(default=list)
    # The fine-tuned encoder that last took over. Writing this is what publishes one.
    tuned: Mapped[dict[str, Any] | None]
    lease_seconds: Mapped[int]
    # Labels written since the last round read them.
    changes: Mapped[Count]

    alone: Mapped[bool] = mapped_column(default=False)
    opinions: Mapped[int]
    routing: Mapped[bool | None]
    check_share: Mapped[float]
    pass_mark: Mapped[float | None]
    # Reviews and further opinions since the sources were last judged, and what was found then.
    unjudged: Mapped[Count]
    team_agreement: Mapped[dict[str, Any] | None]

    test_size: Mapped[int]
    test_share: Mapped[float]
    # How many test items the work handed out so far is owed, at `test_share`.
    test_credit: Mapped[float] = mapped_column(default=0.0)
    # The Gold test items to pay for, and what testing will then have cost in all.
    test_goal: Mapped[int | None]
    test_money: Mapped[Count]
    # What the reviews of an open audit will still cost.
    audit_money: Mapped[Count]
    unsealed: Mapped[bool] = mapped_column(default=False)
    test_supplied: Mapped[bool] = mapped_column(default=False)

    # Of the embeddings that came in the user's files; 0 if they brought none.
    embedding_width: Mapped[Count]
    # Imports run one at a time, so items with a higher id belong to one that is unfinished.
    last_item_id: Mapped[Count]
    # When an item was last erased, which outdates whatever a worker remembers of the pool.
    erased_at: Mapped[float | None]
    # An emptied row stays, so that its id, by which caches and files go, is never another's.
    deleted_at: Mapped[float | None]
    created_at: Mapped[Now]


class Disclosure(Base):
    """Append-only: an admin exported Test, or unsealed it."""

    __tablename__ = "disclosures"
    id: Mapped[Id]
    project_id: Mapped[ProjectId] = mapped_column(index=True)
    user_id: Mapped[UserId]
    kind: Mapped[str]
    created_at: Mapped[Now]


class Webhook(Base):
    __tablename__ = "webhooks"
    id: Mapped[Id]
    project_id: Mapped[ProjectId] = mapped_column(index=True)
    url: Mapped[str]
    events: Mapped[list[Any]]
    secret: Mapped[str]
    # The last round that came before it.
    last_round: Mapped[int]


class Delivery(Base):
    __tablename__ = "deliveries"
    __table_args__ = (UniqueConstraint("webhook_id", "event", "key"),)
    id: Mapped[Id]
    webhook_id: Mapped[int] = mapped_column(ForeignKey("webhooks.id"))
    event: Mapped[str]
    key: Mapped[str]
    body: Mapped[str]
    attempts: Mapped[Count]
    # Null once it has arrived, or is given up with its last error.
    due_at: Mapped[float | None] = mapped_column(index=True)
    error: Mapped[str | None]
    created_at: Mapped[Now]
