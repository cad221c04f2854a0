"""Jobs, workers and rounds."""

from typing import Any

from sqlalchemy import (
    ColumnElement,
    ForeignKey,
    Index,
    UniqueConstraint,
)
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import Mapped, mapped_column

from goldloop.store.tables.base import Base, Count, Id, Now, ProjectId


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
    # The same for the slots, by their places in `inputs`.
    slot_predictions: Mapped[bytes | None] = mapped_column(deferred=True)
    # The same from models of random parts of its labels: see `retracing`.
    retraced: Mapped[bytes | None] = mapped_column(deferred=True)
    # Free items by the model's answer for them, as [value, item ids], for grid labelling.
    groups: Mapped[list[Any] | None] = mapped_column(deferred=True)
    # What it noticed, with classes by id.
    findings: Mapped[dict[str, Any]]
    # The imports whose test items those answers cover.
    tested: Mapped[list[Any]]
    created_at: Mapped[Now]

    # The keys of `inputs` that name files.
    FILES = ("labels", "slot_labels", "start", "state")

    @hybrid_property
    def pruned(self) -> bool:
        return self.inputs["labels"] is None

    @pruned.inplace.expression
    @classmethod
    def _pruned(cls) -> ColumnElement[bool]:
        path: ColumnElement[str] = cls.inputs["labels"].as_string()
        return path.is_(None)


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
    # How often an outage has sent it back to the queue. While it waits there: why, and until when.
    setbacks: Mapped[Count]
    setback: Mapped[str | None]
    retry_at: Mapped[float | None]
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
