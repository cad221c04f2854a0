"""The tables. Times are seconds since the epoch, and money is in millionths of the currency."""

import time
from typing import Annotated, Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Text,
    UniqueConstraint,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

# SQLite numbers rows by itself only in a column declared INTEGER, which there is 64 bits wide.
WideInteger = BigInteger().with_variant(Integer, "sqlite")
Id = Annotated[int, mapped_column(primary_key=True)]
Now = Annotated[float, mapped_column(default=lambda: time.time())]
Count = Annotated[int, mapped_column(default=0)]
ProjectId = Annotated[int, mapped_column(ForeignKey("projects.id"))]
UserId = Annotated[int, mapped_column(ForeignKey("users.id"))]
SourceId = Annotated[int, mapped_column(ForeignKey("sources.id"))]
ItemId = Annotated[int, mapped_column(ForeignKey("items.id"), index=True)]
Json = JSON(none_as_null=True)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        int: WideInteger,
        float: Double,
        str: Text,
        dict[str, Any]: Json,
        list[Any]: Json,
    }


class User(Base):
    __tablename__ = "users"
    id: Mapped[Id]
    name: Mapped[str] = mapped_column(unique=True)
    admin: Mapped[bool] = mapped_column(default=False)
    creates_projects: Mapped[bool] = mapped_column(default=False)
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


class Class(Base):
    __tablename__ = "classes"
    id: Mapped[Id]
    project_id: Mapped[ProjectId] = mapped_column(index=True)
    name: Mapped[str]
    definition: Mapped[str]
    code: Mapped[str]
    position: Mapped[int]
    parent_id: Mapped[int | None] = mapped_column(ForeignKey("classes.id"))
    # The engineer's, in place of the one that rounds tune.
    threshold: Mapped[float | None]


class Import(Base):
    __tablename__ = "imports"
    id: Mapped[Id]
    project_id: Mapped[ProjectId] = mapped_column(index=True)
    file_name: Mapped[str]
    # The original file, in the store.
    path: Mapped[str]
    digest: Mapped[str]
    options: Mapped[dict[str, Any]]
    published: Mapped[bool] = mapped_column(default=False)
    # Items added, by split.
    counts: Mapped[dict[str, Any]] = mapped_column(default=dict)
    # Where its items come from unless they say, and by split, all that they do come from.
    source: Mapped[str]
    sources: Mapped[dict[str, Any]] = mapped_column(default=dict)
    # Each item's chance of being drawn for the test sample, whose positions lie below this.
    test_rate: Mapped[float] = mapped_column(default=0.0)
    # The names in a table's records.
    columns: Mapped[list[Any]] = mapped_column(default=list)
    created_at: Mapped[Now]


class Features(Base):
    """One encoder's embeddings of one import, kept in the store in shards."""

    __tablename__ = "features"
    import_id: Mapped[int] = mapped_column(ForeignKey("imports.id"), primary_key=True)
    encoder: Mapped[str] = mapped_column(primary_key=True)
    revision: Mapped[str]
    shards: Mapped[Count]
    last_item_id: Mapped[Count]
    complete: Mapped[bool] = mapped_column(default=False)


class Item(Base):
    __tablename__ = "items"
    __table_args__ = (
        UniqueConstraint("project_id", "key"),
        Index(None, "project_id", "state", "split", "rank"),
        Index(None, "project_id", "split", "drawn"),
    )
    id: Mapped[Id]
    project_id: Mapped[ProjectId]
    import_id: Mapped[int] = mapped_column(ForeignKey("imports.id"), index=True)
    # The user's own id, which the API calls `id`.
    key: Mapped[str]
    split: Mapped[str]
    # In the test split by the draw at import, not by the user's word.
    drawn: Mapped[bool] = mapped_column(default=False)
    state: Mapped[str]
    # The item's place in one fixed random order.
    position: Mapped[float]
    # Its place among the items in its state: `position`, unless a round has queued it.
    rank: Mapped[float]
    round_id: Mapped[int | None] = mapped_column(ForeignKey("rounds.id"))
    suggestions: Mapped[list[Any] | None]
    # Whom that round would rather ask.
    route: Mapped[SourceId | None]
    # A text, a table's record as a JSON object, or an image's SHA-256.
    text: Mapped[str]
    # Where the predicate starts and ends, for role labelling.
    predicate: Mapped[list[Any] | None]
    extra: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)


class Assignment(Base):
    __tablename__ = "assignments"
    __table_args__ = (
        Index(None, "state", "project_id", "expires_at"),
        Index(None, "project_id", "user_id", "id"),
    )
    id: Mapped[Id]
    project_id: Mapped[ProjectId]
    item_id: Mapped[ItemId]
    user_id: Mapped[UserId]
    state: Mapped[str]
    price: Mapped[int]
    # What the budget holds for it: its price while it is open and unpaid, and for a test item
    # the price of the review that it still needs.
    reserved: Mapped[Count]
    reserved_for_review: Mapped[Count]
    shown: Mapped[list[Any] | None]
    errand: Mapped[str]
    # With pay by the hour, `price` is the most that it can come to.
    hourly_price: Mapped[int | None]
    created_at: Mapped[Now]
    # Once it has been skipped, when that was.
    expires_at: Mapped[float]


class Answer(Base):
    """Append-only. A source's latest row for an item stands, and a null value withdraws it."""

    __tablename__ = "answers"
    __table_args__ = (Index(None, "source_id", "item_id"),)
    id: Mapped[Id]
    project_id: Mapped[ProjectId] = mapped_column(index=True)
    item_id: Mapped[ItemId]
    source_id: Mapped[SourceId]
    assignment_id: Mapped[int | None] = mapped_column(ForeignKey("assignments.id"))
    value: Mapped[Any] = mapped_column(Json, nullable=True)
    shown: Mapped[list[Any] | None]
    # Confirmed together with a page of others.
    grid: Mapped[bool] = mapped_column(default=False)
    version: Mapped[int]
    milliseconds: Mapped[int | None]
    created_at: Mapped[Now]


class Label(Base):
    __tablename__ = "labels"
    __table_args__ = (
        Index(None, "project_id", "item_id", "tier", "origin"),
        Index(None, "project_id", "priority", "item_id"),
        Index(None, "project_id", "lot"),
        Index(None, "project_id", "tier", "item_id"),
    )
    item_id: Mapped[int] = mapped_column(ForeignKey("items.id"), primary_key=True)
    project_id: Mapped[ProjectId]
    split: Mapped[str]
    # One value, or every right one for `gold_free_variation`.
    accepted: Mapped[list[Any]]
    tier: Mapped[str]
    confidence: Mapped[float]
    origin: Mapped[str]
    # For a Silver label outside Test that no model made: its places in the order of review, by
    # what a review would bring and at random; and the model's own choice.
    priority: Mapped[float | None]
    lot: Mapped[float | None]
    guess: Mapped[Any] = mapped_column(Json, nullable=True)
    # When an answer or review last wrote it. A job refines a label only if this has not moved.
    updated_at: Mapped[Now]


class Review(Base):
    """Append-only. An empty `accepted` excludes the item."""

    __tablename__ = "reviews"
    __table_args__ = (Index(None, "project_id", "chosen"),)
    id: Mapped[Id]
    project_id: Mapped[ProjectId] = mapped_column(index=True)
    item_id: Mapped[ItemId]
    user_id: Mapped[UserId]
    accepted: Mapped[list[Any]]
    # Why this item was looked at, which decides what the review is evidence of.
    chosen: Mapped[str]
    # For a blind review, the label that it was held against.
    found: Mapped[list[Any] | None]
    note: Mapped[str]
    version: Mapped[int]
    created_at: Mapped[Now]


class Flag(Base):
    __tablename__ = "flags"
    __table_args__ = (Index(None, "project_id", "open"), Index(None, "project_id", "user_id"))
    id: Mapped[Id]
    project_id: Mapped[ProjectId]
    item_id: Mapped[ItemId]
    # Nobody, when skips raised it.
    user_id: Mapped[UserId | None]
    note: Mapped[str]
    open: Mapped[bool] = mapped_column(default=True)
    reply: Mapped[str | None]
    replier_id: Mapped[UserId | None]
    replied_at: Mapped[float | None]
    read: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[Now]


class Charge(Base):
    __tablename__ = "ledger"
    __table_args__ = (Index(None, "project_id", "user_id", "purpose", "amount"),)
    id: Mapped[Id]
    project_id: Mapped[ProjectId]
    user_id: Mapped[UserId]
    assignment_id: Mapped[int | None] = mapped_column(ForeignKey("assignments.id"), unique=True)
    review_id: Mapped[int | None] = mapped_column(ForeignKey("reviews.id"), unique=True)
    purpose: Mapped[str]
    amount: Mapped[int]
    # The time that is paid for, with pay by the hour.
    milliseconds: Mapped[int | None]
    created_at: Mapped[Now]


class Order(Base):
    """Further opinions that are wanted of an item, and are not out with anyone yet."""

    __tablename__ = "orders"
    __table_args__ = (Index(None, "project_id", "rank"),)
    item_id: Mapped[int] = mapped_column(ForeignKey("items.id"), primary_key=True)
    project_id: Mapped[ProjectId]
    # Null asks everyone, as a pilot does.
    wanted: Mapped[int | None]
    # Whom routing would rather ask.
    route: Mapped[SourceId | None]
    rank: Mapped[float]


class PilotItem(Base):
    __tablename__ = "pilot_items"
    item_id: Mapped[int] = mapped_column(ForeignKey("items.id"), primary_key=True)
    project_id: Mapped[ProjectId] = mapped_column(index=True)


class Certification(Base):
    """One attempt to have the model label a share of the pool."""

    __tablename__ = "certifications"
    id: Mapped[Id]
    project_id: Mapped[ProjectId] = mapped_column(index=True)
    attempt: Mapped[int]
    state: Mapped[str]
    error_rate: Mapped[float]
    # The unlabelled items and the training labels that there were, and the file of its plan.
    pool: Mapped[int]
    labels: Mapped[int]
    path: Mapped[str]
    outcome: Mapped[dict[str, Any] | None]
    source_id: Mapped[SourceId | None]
    created_at: Mapped[Now]


class AuditItem(Base):
    __tablename__ = "audit_items"
    certification_id: Mapped[int] = mapped_column(ForeignKey("certifications.id"), primary_key=True)
    place: Mapped[int] = mapped_column(primary_key=True)
    item_id: Mapped[ItemId]


class Round(Base):
    __tablename__ = "rounds"
    __table_args__ = (UniqueConstraint("project_id", "number"),)
    id: Mapped[Id]
    project_id: Mapped[ProjectId]
    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id"), unique=True)
    number: Mapped[int]
    automatic: Mapped[bool]
    strategy: Mapped[str]
    head: Mapped[str]
    seed: Mapped[int]
    size: Mapped[int]
    queued: Mapped[int]
    labels: Mapped[int]
    gold: Mapped[int]
    # The spend by purpose, and the milliseconds of answering, when it read the labels.
    spending: Mapped[dict[str, Any]]
    # The model's mean confidence on a random part of the pool, as it then was.
    reference: Mapped[dict[str, Any] | None]
    # What it learned from: imports, encoders with their revisions, and the labels' file.
    inputs: Mapped[dict[str, Any]]
    model: Mapped[dict[str, Any]]
    device: Mapped[str]
    seconds: Mapped[dict[str, Any]]
    # The model's answers for the items outside Train, to be scored on later labels too.
    predictions: Mapped[bytes | None] = mapped_column(deferred=True)
    # Free items by the model's answer for them, as [value, item ids], for grid labelling.
    groups: Mapped[list[Any] | None] = mapped_column(deferred=True)
    # What it noticed, with classes by id.
    findings: Mapped[dict[str, Any]]
    # The imports whose test items those answers cover.
    tested: Mapped[list[Any]]
    created_at: Mapped[Now]


class Job(Base):
    __tablename__ = "jobs"
    __table_args__ = (Index(None, "project_id", "kind", "id"), Index(None, "state", "queue"))
    id: Mapped[Id]
    project_id: Mapped[ProjectId]
    kind: Mapped[str]
    queue: Mapped[str]
    arguments: Mapped[dict[str, Any]]
    state: Mapped[str]
    # Rises with each claim. Only the holder of the latest attempt may write.
    attempt: Mapped[Count]
    crashes: Mapped[Count]
    progress: Mapped[float] = mapped_column(default=0.0)
    message: Mapped[str] = mapped_column(default="")
    error: Mapped[str | None]
    result: Mapped[dict[str, Any] | None]
    created_at: Mapped[Now]
    queued_at: Mapped[Now]
    started_at: Mapped[float | None]
    heartbeat_at: Mapped[float | None]
    finished_at: Mapped[float | None]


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


class Worker(Base):
    __tablename__ = "workers"
    name: Mapped[str] = mapped_column(primary_key=True)
    queue: Mapped[str]
    device: Mapped[str]
    # Why it cannot take jobs, though it lives.
    fault: Mapped[str | None]
    heartbeat_at: Mapped[float]
