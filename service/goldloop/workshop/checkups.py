"""Starting the checks and the learnability test, and what each found as a whole."""

from datetime import UTC, datetime
from typing import Self

from pydantic import Field
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from goldloop import jobs
from goldloop.errors import Conflict
from goldloop.labelling import labels
from goldloop.pool import items
from goldloop.store.states import EVALUATION, UNFINISHED
from goldloop.store.tables import Checkup, Job, Label, Project
from goldloop.values import View

# A larger project is checked by itself only once it, or what it holds out, has grown by a share.
ALWAYS_CHECKED = 50_000
GROWTH = 0.1
# The share of its own labels that a model must get right to have learned them.
PASS_MARK = 0.9


class Stored(View):
    """A project keeps the latest of each subclass, under the name of that class."""

    at: datetime = Field(default_factory=lambda: datetime.now(UTC))

    @classmethod
    def _name(cls) -> str:
        return cls.__name__.lower()

    @classmethod
    def read(cls, session: Session, project: Project) -> Self | None:
        row = session.get(Checkup, (project.id, cls._name()))
        return cls.model_validate(row.outcome) if row else None

    @classmethod
    def forget(cls, session: Session, project: Project) -> None:
        mine = (Checkup.project_id == project.id, Checkup.name == cls._name())
        session.execute(delete(Checkup).where(*mine))

    def keep(self, session: Session, project: Project) -> None:
        outcome = self.model_dump(mode="json")
        session.merge(Checkup(project_id=project.id, name=self._name(), outcome=outcome))


class Checked(Stored):
    items: int
    """With those that are excluded, and so were passed over."""
    held_out: int
    labels: int
    version: int
    """Of the classes."""
    encoders: list[str]
    found: dict[str, int]
    """By kind, how many there were, where that is more than are listed."""


class Step(View):
    name: str
    taught: int
    items: int
    """Those that it was judged on: for a grade, the items of that grade."""
    fitted: int
    unseen: int | None
    """How many are right when each is left out of the fit."""
    contradicted: int
    """How many of the misses have a look-alike with another label."""
    passed: bool


class Learnability(Stored):
    summary: str
    model: str
    labels: int
    """In Train. The steps take a sample if there are many."""
    steps: list[Step]


def sizes(session: Session, project: Project) -> tuple[int, int]:
    """How many items there are, and how many of them are held out."""
    by_split = items.split_sizes(session, project)
    return by_split.total(), sum(by_split[split] for split in EVALUATION)


def is_due(session: Session, project: Project, encoders: list[str]) -> bool:
    """Whether enough has changed for the checks to run unasked."""
    size, held_out = sizes(session, project)
    if (last := Checked.read(session, project)) is None or last.encoders != encoders:
        return True
    if size <= ALWAYS_CHECKED:
        return (size, project.version) != (last.items, last.version)
    return size > (1 + GROWTH) * last.items or held_out > (1 + GROWTH) * last.held_out


def ensure(session: Session, project: Project) -> Job:
    """The job sees for itself whether the checks are due."""
    return jobs.ensure(session, project, jobs.Kind.CHECK, "Check the data")


def start_checks(session: Session, project: Project) -> Job:
    if not project.last_item_id:
        raise Conflict("This project has no items to check. Import some first.")
    job = ensure(session, project)
    job.arguments = {"asked": True}
    return job


def start_learnability(session: Session, project: Project) -> Job:
    taught = select(Label.item_id).where(labels.in_training(project))
    if session.scalar(taught.limit(1)) is None:
        raise Conflict("The learnability test needs labels in Train. Label or import some first.")
    return jobs.ensure(session, project, jobs.Kind.LEARNABILITY, "Test learnability")


def activity(session: Session, project: Project, *kinds: jobs.Kind) -> list[jobs.JobView]:
    """The latest job of each kind, if it is under way or has failed."""
    latest = filter(None, (jobs.latest(session, project, kind) for kind in kinds))
    return [jobs.JobView.model_validate(it) for it in latest if it.state in UNFINISHED or it.error]
