"""Projects, their rounds and their jobs."""

from pydantic import BaseModel

from goldloop import jobs, projects
from goldloop.api.shared import ProjectPath, Routes, Started, started
from goldloop.dashboard import targets, testing
from goldloop.labelling import assignments, orders
from goldloop.models import finetuning, rounds
from goldloop.operating import deletion
from goldloop.people import members
from goldloop.people.access import Rule, caller, reading, store, writing
from goldloop.pool import erasure, imports
from goldloop.store.states import Role
from goldloop.store.tables import Job
from goldloop.values import View

route = Routes("projects")


class Membership(View):
    name: str
    task: str
    role: Role


class ProjectList(View):
    projects: list[Membership]


class RoundList(View):
    rounds: list[rounds.RoundView]


class JobList(View):
    jobs: list[jobs.JobView]


class JobPath(BaseModel):
    job: int


@route("GET", "/projects", Rule.SIGNED_IN)
def list_projects() -> ProjectList:
    """List the projects you can open."""
    with store().read() as session:
        mine = members.memberships(session, caller().user)
        return ProjectList(
            projects=[Membership(name=each.name, task=each.task, role=role) for each, role in mine]
        )


@route("POST", "/projects", Rule.SIGNED_IN, 201)
def create_project(body: projects.NewProject) -> projects.ProjectView:
    """Create a project."""
    with store().write() as session:
        project = projects.create(session, store().settings, caller().user, body)
        return projects.view(session, project)


@route("GET", "/projects/<project>", Rule.WATCH)
def get_project(path: ProjectPath) -> projects.ProjectView:
    """Read a project's settings."""
    with reading() as (session, project):
        return projects.view(session, project)


@route("PATCH", "/projects/<project>", Rule.MANAGE)
def update_project(path: ProjectPath, body: projects.ProjectSettings) -> projects.ProjectView:
    """Change a project's settings or classes."""
    with writing() as (session, project):
        assignments.expire(session, project)
        encoders = project.encoders
        projects.update(session, store().settings, project, body, caller().user.id)
        orders.drop_unwanted(session, project)
        testing.reserve(session, project)
        if body.test_goal:
            testing.require_affordable(project)
        targets.look(session, project)
        if project.encoders != encoders:
            rounds.encode(session, project)
        rounds.keep_up(session, project)
        return projects.view(session, project)


@route("DELETE", "/projects/<project>", Rule.MANAGE, 202)
def delete_project(path: ProjectPath, query: deletion.Confirmation) -> Started:
    """Delete a project for good. Its name is free at once, and the job removes what it held."""
    with writing() as (session, project):
        return started(deletion.start(session, project, caller().user, query))


@route("POST", "/projects/<project>/erasures", Rule.ADMIN, 202)
def erase_item(path: ProjectPath, body: erasure.Erasure) -> Started:
    """Erase an item's content everywhere, for good, with the uploads that may hold it."""
    with writing() as (session, project):
        return started(erasure.start(session, project, caller().user.id, body))


@route("POST", "/projects/<project>/rounds", Rule.MANAGE, 202)
def start_round(path: ProjectPath, body: rounds.NewRound) -> Started:
    """Retrain, and queue a batch in place of what is still queued."""
    with writing() as (session, project):
        return started(rounds.start(session, project, body))


@route("POST", "/projects/<project>/finetune", Rule.MANAGE, 202)
def start_finetuning(path: ProjectPath, body: finetuning.NewFinetuning) -> Started:
    """Fine-tune the encoder. It takes over only if it wins on labels that were held out."""
    with writing() as (session, project):
        return started(finetuning.start(session, project, body))


@route("GET", "/projects/<project>/rounds", Rule.WATCH)
def list_rounds(path: ProjectPath) -> RoundList:
    """List the finished rounds, newest first."""
    with reading() as (session, project):
        return RoundList(rounds=rounds.recorded(session, project))


@route("GET", "/projects/<project>/jobs", Rule.WATCH)
def list_jobs(path: ProjectPath) -> JobList:
    """List the latest jobs, newest first."""
    with reading() as (session, project):
        return JobList(jobs=jobs.recent(session, project))


@route("GET", "/jobs/<int:job>", Rule.WATCH)
def get_job(path: JobPath) -> jobs.JobView:
    """Read a job's progress or failure."""
    with store().read() as session:
        return jobs.JobView.model_validate(session.get_one(Job, path.job))


@route("POST", "/jobs/<int:job>/cancel", Rule.MANAGE)
def cancel_job(path: JobPath) -> jobs.JobView:
    """Stop a job. It ends as failed, and what it had not finished has no effect."""
    with writing() as (session, _):
        view = jobs.JobView.model_validate(job := jobs.cancel(session, path.job))
        arguments = job.arguments
    imports.discard_trial(store(), arguments)
    return view


@route("POST", "/jobs/<int:job>/resume", Rule.MANAGE, 202)
def resume_job(path: JobPath) -> Started:
    """Go on with a deletion or an erasure that has failed."""
    with writing() as (session, _):
        return started(jobs.resume(session, path.job))
