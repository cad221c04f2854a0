"""The tables. Times are seconds since the epoch, and money is in millionths of the currency."""

import time
from enum import StrEnum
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


class Role(StrEnum):
    ADMIN = "admin"
    ENGINEER = "engineer"
    REVIEWER = "reviewer"
    ANNOTATOR = "annotator"
    VIEWER = "viewer"


class Split(StrEnum):
    TRAIN = "train"
    VAL = "val"
    DIAG = "diag"
    CHALLENGE = "challenge"
    TEST = "test"


class Tier(StrEnum):
    SILVER = "silver"
    SILVER_AMBIGUOUS = "silver_ambiguous"
    GOLD_VERIFIED = "gold_verified"
    GOLD_FREE_VARIATION = "gold_free_variation"


SILVER = (Tier.SILVER, Tier.SILVER_AMBIGUOUS)
GOLD = (Tier.GOLD_VERIFIED, Tier.GOLD_FREE_VARIATION)


class ItemState(StrEnum):
    FREE = "free"
    QUEUED = "queued"  # chosen by a round
    LEASED = "leased"
    RETURNED = "returned"  # skipped or expired; it goes out again before anything else
    FLAGGED = "flagged"  # waits for a reviewer
    LABELLED = "labelled"
    EXCLUDED = "excluded"  # a reviewer found that it cannot be labelled


class AssignmentState(StrEnum):
    OPEN = "open"
    ANSWERED = "answered"
    SKIPPED = "skipped"
    EXPIRED = "expired"


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


UNFINISHED = (JobState.QUEUED, JobState.RUNNING)

# SQLite numbers rows by itself only in a column declared INTEGER, which there is 64 bits wide.
WideInteger = BigInteger().with_variant(Integer, "sqlite")
Id = Annotated[int, mapped_column(primary_key=True)]
Now = Annotated[float, mapped_column(default=lambda: time.time())]
Count = Annotated[int, mapped_column(default=0)]
ProjectId = Annotated[int, mapped_column(ForeignKey("projects.id"))]
UserId = Annotated[int, mapped_column(ForeignKey("users.id"))]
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
    # How many times the price the next item costs, once the budget has fallen short of it.
    next_units: Mapped[int] = mapped_column(default=1)
    spent: Mapped[Count]
    reserved: Mapped[Count]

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

    test_size: Mapped[int]
    test_share: Mapped[float]
    # How many test items the work handed out so far is owed, at `test_share`.
    test_credit: Mapped[float] = mapped_column(default=0.0)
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
    # On a page of items that are confirmed together.
    grid: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[Now]
    # Once it has been skipped, when that was.
    expires_at: Mapped[float]


class Answer(Base):
    """Append-only. A source's latest row for an item stands, and a null value withdraws it."""

    __tablename__ = "answers"
    __table_args__ = (Index(None, "project_id", "user_id"),)
    id: Mapped[Id]
    project_id: Mapped[ProjectId]
    item_id: Mapped[ItemId]
    user_id: Mapped[UserId | None]
    import_id: Mapped[int | None] = mapped_column(ForeignKey("imports.id"))
    assignment_id: Mapped[int | None] = mapped_column(ForeignKey("assignments.id"))
    value: Mapped[Any] = mapped_column(Json, nullable=True)
    shown: Mapped[list[Any] | None]
    version: Mapped[int]
    milliseconds: Mapped[int | None]
    created_at: Mapped[Now]


class Label(Base):
    __tablename__ = "labels"
    __table_args__ = (
        Index(None, "project_id", "item_id", "tier"),
        Index(None, "project_id", "doubt", "item_id"),
    )
    item_id: Mapped[int] = mapped_column(ForeignKey("items.id"), primary_key=True)
    project_id: Mapped[ProjectId]
    split: Mapped[str]
    # One value, or every right one for `gold_free_variation`.
    accepted: Mapped[list[Any]]
    tier: Mapped[str]
    confidence: Mapped[float]
    # The chance that a Silver label is wrong, and the model's own choice. Never set for Test.
    doubt: Mapped[float | None]
    guess: Mapped[Any] = mapped_column(Json, nullable=True)
    # When an answer or review last wrote it. A job refines a label only if this has not moved.
    updated_at: Mapped[Now]


class Review(Base):
    """Append-only. An empty `accepted` excludes the item."""

    __tablename__ = "reviews"
    id: Mapped[Id]
    project_id: Mapped[ProjectId] = mapped_column(index=True)
    item_id: Mapped[ItemId]
    user_id: Mapped[UserId]
    accepted: Mapped[list[Any]]
    # Why this item was looked at, which decides what the review is evidence of.
    chosen: Mapped[str]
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
    created_at: Mapped[Now]


class Reliability(Base):
    """How often a person's answers matched Gold, as of the last round."""

    __tablename__ = "reliability"
    project_id: Mapped[ProjectId] = mapped_column(primary_key=True)
    user_id: Mapped[UserId] = mapped_column(primary_key=True)
    right: Mapped[int]
    checked: Mapped[int]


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
    spent: Mapped[int]
    # What it learned from: imports, encoders with their revisions, and the labels' file.
    inputs: Mapped[dict[str, Any]]
    model: Mapped[dict[str, Any]]
    device: Mapped[str]
    seconds: Mapped[dict[str, Any]]
    # The model's answers for the test items, so that it can be scored on later test labels.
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


class Worker(Base):
    __tablename__ = "workers"
    name: Mapped[str] = mapped_column(primary_key=True)
    queue: Mapped[str]
    device: Mapped[str]
    # Why it cannot take jobs, though it lives.
    fault: Mapped[str | None]
    heartbeat_at: Mapped[float]
