"""Deleting a project. It is gone for its people at once, and a job clears away what it held."""

import time

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from goldloop import jobs
from goldloop.errors import Refusal
from goldloop.outputs import archives
from goldloop.store import Store, ownership
from goldloop.store.states import UNFINISHED, JobState
from goldloop.store.tables import Base, Job, Member, Project, User
from goldloop.values import Input

# Workers act on these by themselves, without a job.
ACTIVE_TABLES = ("deliveries", "webhooks", "streams")


class Confirmation(Input):
    confirm: str = ""
    """The project's name again."""


def start(session: Session, project: Project, user: User, given: Confirmation) -> Job:
    if given.confirm.strip() != project.name:
        raise Refusal(f"To delete this project for good, confirm with its name, {project.name!r}.")
    running = update(Job).where(Job.project_id == project.id, Job.state.in_(UNFINISHED))
    session.execute(running.values(state=JobState.FAILED, error=jobs.CANCELLED))
    # Whoever deletes it can still follow the job.
    session.execute(
        delete(Member).filter_by(project_id=project.id).where(Member.user_id != user.id)
    )
    for table in (Base.metadata.tables[name] for name in ACTIVE_TABLES):
        session.execute(delete(table).where(ownership.owned(table, project.id)))
    job = jobs.submit(session, project, jobs.Kind.DELETE, f"Delete {project.name}")
    # No address can name this, and no project can be given it.
    project.name, project.deleted_at = f"deleted/{project.id}", time.time()
    project.guidelines, project.last_item_id, project.auto_rounds = "", 0, False
    project.look = project.tuned = project.team_agreement = project.none_class = None
    return job


def unfinished(session: Session, user: User) -> list[jobs.JobView]:
    """The deletions under way, or failed, that a person may follow."""
    gone = select(Project.id).where(Project.deleted_at.is_not(None))
    if not user.admin:
        gone = gone.join(Member).where(Member.user_id == user.id)
    theirs = select(Job).where(Job.project_id.in_(gone), Job.kind == jobs.Kind.DELETE)
    found = session.scalars(theirs.where(Job.state != JobState.DONE).order_by(Job.id))
    return [jobs.JobView.model_validate(each) for each in found]


def remove_files(store: Store, project_id: int) -> None:
    """Does nothing unless the project is deleted."""
    with store.read() as session:
        if not session.get_one(Project, project_id).deleted_at:
            return
    for folder in (f"projects/{project_id}", archives.folder(project_id)):
        store.files.remove(folder)
