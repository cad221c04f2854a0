"""What the checks found, and how hard each item is."""

from goldloop.api.shared import ProjectPath, Routes, Started, started
from goldloop.people.access import Rule, caller, reading, store, writing
from goldloop.values import View
from goldloop.workshop import bulk, checkups, difficulty, findings

route = Routes("checks")


class LatestLearnability(View):
    learnability: checkups.Learnability | None


@route("POST", "/projects/<project>/checks", Rule.MANAGE, 202)
def start_checks(path: ProjectPath) -> Started:
    """Check every item again, and measure the C-scores."""
    with writing() as (session, project):
        return started(checkups.start_checks(session, project))


@route("GET", "/projects/<project>/findings", Rule.MANAGE)
def list_findings(path: ProjectPath, query: findings.Query) -> findings.Findings:
    """Count the findings by kind, and list those of one kind, the surest first."""
    with reading() as (session, project):
        return findings.listed(session, project, query)


@route("POST", "/projects/<project>/findings/fix", Rule.MANAGE)
def fix_findings(path: ProjectPath, body: findings.Fixing) -> bulk.Acted:
    """Exclude the items that are to blame, or send them to review."""
    with reading() as (session, project):
        action, item_ids = findings.remedy(session, project, body)
    with writing() as (session, project):
        return bulk.act(store(), session, project, caller().user.id, action, item_ids)


@route("POST", "/projects/<project>/findings/dismiss", Rule.MANAGE)
def dismiss_findings(path: ProjectPath, body: findings.Dismissal) -> findings.Dismissed:
    """Set findings aside, for later checks too, or bring them back."""
    with writing() as (session, project):
        return findings.dismiss(session, project, body)


@route("POST", "/projects/<project>/learnability", Rule.MANAGE, 202)
def start_learnability(path: ProjectPath) -> Started:
    """Test whether the model can fit one item, one batch, and each grade in turn."""
    with writing() as (session, project):
        return started(checkups.start_learnability(session, project))


@route("GET", "/projects/<project>/learnability", Rule.MANAGE)
def show_learnability(path: ProjectPath) -> LatestLearnability:
    """The latest test. What stopped it are findings of kind `contradiction` and `unlearned`."""
    with reading() as (session, project):
        return LatestLearnability(learnability=checkups.Learnability.read(session, project))


@route("GET", "/projects/<project>/difficulty", Rule.MANAGE)
def show_difficulty(path: ProjectPath, query: difficulty.Query) -> difficulty.Difficulty:
    """C-scores by class and beside the model, and the typical, ambiguous and wrong items."""
    with reading() as (session, project):
        return difficulty.report(session, project, query)


@route("POST", "/projects/<project>/difficulty/grades", Rule.MANAGE, 202)
def apply_grades(path: ProjectPath) -> Started:
    """Give each scored item that has no grade the one that its C-score suggests."""
    with writing() as (session, project):
        return started(difficulty.start_grading(session, project))
