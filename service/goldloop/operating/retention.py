"""When a project is pruned, and which rows and rounds have had their time."""

import time

from sqlalchemy import ColumnElement, delete, exists, select, update
from sqlalchemy.orm import Session

from goldloop import jobs, projects
from goldloop.jobs import Kind
from goldloop.store import Store
from goldloop.store.states import UNFINISHED
from goldloop.store.tables import Arrival, Job, Project, Receipt, Release, Round, Token, Worker
from goldloop.values import DAY, HOUR
from goldloop.web import receipts

# Nothing younger is pruned, since a request or a job may be about to publish it or to read it.
GRACE_SECONDS = HOUR
# A round whose number has no more significant bits stays on the curve: 16 in each doubling.
CURVE_BITS = 5
KEPT_PACKAGES = 10
KEPT_JOBS = 100
ARCHIVE_SECONDS = 7 * DAY
# Sources and fine-tuned encoders are traced to these jobs.
NAMED_KINDS = (Kind.PREDICTIONS, Kind.FINETUNE)


def keep_up(store: Store) -> None:
    """Clear away what belongs to no project, and queue each project's pruning when it is due."""
    now = time.time()
    with store.write(synced=False) as session:
        session.execute(delete(Token).where(Token.expires_at < now))
        session.execute(delete(Worker).where(Worker.heartbeat_at < now - DAY))
        session.execute(delete(Receipt).where(Receipt.created_at < now - receipts.KEPT_SECONDS))
    received = set(store.files.inside("archives/incoming", before=now - GRACE_SECONDS))
    with store.read() as session:
        awaited = select(Job.arguments).where(Job.state.in_(UNFINISHED), Job.kind == Kind.UNPACK)
        received -= {each["path"] for each in session.scalars(awaited)}
        present = session.scalars(select(Project).filter_by(deleted_at=None)).all()
        due = [each.id for each in present if _due(session, each)]
    for path in received:
        store.files.remove(path)
    for project_id in due:
        with store.write(synced=False) as session:
            if _due(session, project := projects.lock(session, project_id)):
                jobs.ensure(session, project, Kind.PRUNE, "Prune old models and files")


def _due(session: Session, project: Project) -> bool:
    """Every hour while there has been work, and otherwise every day."""
    last, now = jobs.latest(session, project, Kind.PRUNE), time.time()
    since = last.finished_at if last else project.created_at
    if since is None or since > now - GRACE_SECONDS:
        return False
    if last is None or since < now - DAY or (last.result or {}).get("unfinished"):
        return True
    others = (Job.project_id == project.id, Job.kind != Kind.PRUNE)
    return bool(session.scalar(select(exists().where(*others, Job.finished_at > since - HOUR))))


def on_curve(number: int) -> bool:
    """Once false it stays so, however many rounds follow."""
    return number % (1 << max(0, number.bit_length() - CURVE_BITS)) == 0


def latest_rounds(session: Session, project: Project, count: int) -> set[int]:
    """The numbers of the last `count` rounds, and of any others within the grace."""
    mine = select(Round.number).where(Round.project_id == project.id)
    last = session.scalars(mine.order_by(Round.number.desc()).limit(count))
    return {*last, *session.scalars(mine.where(Round.created_at > time.time() - GRACE_SECONDS))}


def released_rounds(session: Session, project: Project) -> set[int]:
    cards = session.scalars(select(Release.card).where(Release.project_id == project.id))
    return {each["round"] for each in cards if each}


def chosen_rounds(session: Session, project: Project) -> set[int]:
    """The numbers of those that a release holds, or that were the last to be asked for."""
    asked = select(Job.arguments).where(Job.project_id == project.id, Job.kind == Kind.MODEL)
    numbers = (each["round"] for each in session.scalars(asked.order_by(Job.id.desc())))
    return released_rounds(session, project) | set(list(dict.fromkeys(numbers))[:KEPT_PACKAGES])


def retire(played: Round) -> None:
    """Let go of the round's model and predictions. Its record stays."""
    played.inputs = played.inputs | dict.fromkeys(Round.FILES) | {"classes": [], "origins": []}
    played.predictions = played.slot_predictions = None


def spent_jobs(session: Session, project: Project) -> list[int]:
    """Those that ended a day ago, are not among the latest of their kind, and nothing names."""
    now, found = time.time(), list[int]()
    made = select(Job.result).where(Job.project_id == project.id, Job.kind == Kind.GENERATE)
    named = {each.get("import_job") for each in session.scalars(made) if each}
    helped = select(Job.arguments).where(Job.project_id == project.id, Job.kind == Kind.ASSIST)
    named |= {each["job"] for each in session.scalars(helped)}
    held = (
        select(Round.job_id).where(Round.project_id == project.id),
        select(Arrival.job_id).where(
            Arrival.project_id == project.id, Arrival.waiting, Arrival.job_id.is_not(None)
        ),
    )
    for kind in set(Kind) - set(NAMED_KINDS):
        mine = select(Job.id).where(Job.project_id == project.id, Job.kind == kind)
        latest = mine.order_by(Job.id.desc()).limit(KEPT_JOBS)
        old: ColumnElement[bool] = (Job.finished_at < now - DAY) & Job.id.not_in(latest)
        if kind == Kind.PACK:  # The archive goes with its job.
            old = Job.finished_at < now - ARCHIVE_SECONDS
        found += session.scalars(mine.where(old, *(Job.id.not_in(each) for each in held)))
    return sorted(set(found) - named)


def forget_jobs(session: Session, project: Project, ids: list[int]) -> None:
    imported = update(Arrival).where(Arrival.project_id == project.id, Arrival.job_id.in_(ids))
    session.execute(imported.values(job_id=None))
    session.execute(delete(Job).where(Job.id.in_(ids)))
