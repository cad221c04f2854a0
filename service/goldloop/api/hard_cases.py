"""Items that are generated from labelled ones."""

from goldloop.api.shared import ProjectPath, Routes, Started, started
from goldloop.people.access import Rule, caller, reading, store, writing
from goldloop.values import View
from goldloop.workshop import hard_cases

route = Routes("hard_cases")


class GenerationList(View):
    generations: list[hard_cases.Generation]


@route("POST", "/projects/<project>/hard-cases/preview", Rule.MANAGE)
def preview_hard_cases(path: ProjectPath, body: hard_cases.Recipe) -> hard_cases.Proposal:
    """Count and show what a seed would give, and what answering would cost. Nothing is stored."""
    with reading() as (session, project):
        return hard_cases.preview(store(), session, project, body)


@route("POST", "/projects/<project>/hard-cases", Rule.MANAGE, 202)
def generate_hard_cases(path: ProjectPath, body: hard_cases.Recipe) -> Started:
    """Have the model pick the most informative. The job's `import_job` adds and queues them."""
    with reading() as (session, project):
        proposal = hard_cases.preview(store(), session, project, body)
    with writing() as (session, project):
        return started(hard_cases.start(session, project, caller().user.id, body, proposal))


@route("GET", "/projects/<project>/hard-cases", Rule.MANAGE)
def list_hard_cases(path: ProjectPath) -> GenerationList:
    """List the latest generations, newest first, with what people answered."""
    with reading() as (session, project):
        return GenerationList(generations=hard_cases.recorded(session, project))
