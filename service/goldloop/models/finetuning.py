"""When fine-tuning starts, and which fine-tuned encoder a project uses."""

from pydantic import BaseModel
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from goldloop import jobs
from goldloop.errors import Conflict
from goldloop.labelling.labels import in_training
from goldloop.store.states import UNFINISHED
from goldloop.store.tables import Job, Project
from goldloop.values import Input

# By task and modality.
TUNABLE = {("single", "text"), ("spans", "text")}
# What a worker calls its device when it hands heavy work to Modal.
MODAL = "modal"
GPUS = ("cuda", "mps", MODAL)
# With fewer, the fold that is held out could not show a winner.
MIN_LABELS = 100
# It starts by itself once the labels have grown by both of these since the last try.
NEW_LABELS = 400
GROWTH = 0.25


class NewFinetuning(Input):
    curriculum: bool = False
    """Train on the easy items first, by C-score."""
    restart: bool = False
    """Start from the pretrained encoder, not from the fine-tuned one that is in use."""


class Tuned(BaseModel):
    """A fine-tuned encoder that has won its contest."""

    name: str
    revision: str
    base: str
    # The head that it was tried beside, and the weights of the two.
    head: str
    powers: tuple[float, ...]
    job: int
    device: str


def in_use(project: Project) -> Tuned | None:
    """None also while the project's settings leave out the encoder or head that it won with."""
    tuned = Tuned(**project.tuned) if project.tuned else None
    if tuned and tuned.base in project.active_encoders and tuned.head == project.head:
        return tuned
    return None


def start(session: Session, project: Project, new: NewFinetuning) -> Job:
    """Fine-tuning that someone asked for, on whatever device a heavy worker has."""
    if last := jobs.under_way(session, project, jobs.Kind.FINETUNE):
        raise Conflict(f"Job {last.id} is already fine-tuning. Wait for it, or cancel it.")
    if (project.task, project.modality) not in TUNABLE:
        kinds = " and ".join(f"{task} on {modality}" for task, modality in sorted(TUNABLE))
        raise Conflict(f"Fine-tuning is only for these kinds of project: {kinds}.")
    if project.encoders == []:
        raise Conflict("This project uses no encoder, so there is none to fine-tune.")
    if (labels := _labels(session, project)) < MIN_LABELS:
        raise Conflict(
            f"Fine-tuning needs {MIN_LABELS} training labels, and this project has {labels}."
        )
    return _submit(session, project, new, labels, automatic=False)


def keep_up(session: Session, project: Project) -> None:
    """Start by itself if there is a GPU and enough new labels. A failed try counts as a try."""
    suited = (project.task, project.modality) in TUNABLE and project.active_encoders
    if not (suited and project.auto_rounds and gpu_available(session)):
        return
    last = jobs.latest(session, project, jobs.Kind.FINETUNE)
    if last and last.state in UNFINISHED:
        return
    labels, before = _labels(session, project), last.arguments["labels"] if last else 0
    if labels - before >= max(NEW_LABELS, GROWTH * before):
        _submit(session, project, NewFinetuning(), labels, automatic=True)


def gpu_available(session: Session) -> bool:
    heavy = (each for each in jobs.live_workers(session) if each.queue == jobs.Queue.HEAVY)
    return any(each.device in GPUS for each in heavy)


def _labels(session: Session, project: Project) -> int:
    return session.scalars(select(func.count()).where(in_training(project))).one()


def _submit(
    session: Session, project: Project, new: NewFinetuning, labels: int, *, automatic: bool
) -> Job:
    arguments = new.model_dump() | {"labels": labels, "automatic": automatic}
    return jobs.submit(session, project, jobs.Kind.FINETUNE, "Fine-tune the encoder", **arguments)
