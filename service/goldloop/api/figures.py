"""Routes that say how a project is doing, and the splits behind that."""

from flask import Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from sqlalchemy.orm import Session

from goldloop.api.shared import Done, ProjectPath, Routes, csv_attachment
from goldloop.dashboard import analysis, figures, metrics, progress
from goldloop.people import access, members
from goldloop.people.access import Rule, caller, reading, store, writing
from goldloop.pool import seal, splits
from goldloop.store.tables import Project
from goldloop.values import View

route = Routes("figures")


class TablePath(ProjectPath):
    table: str


class Overview(View):
    projects: list[progress.Summary]


class Carved(View):
    moved: int


def watched(session: Session) -> list[Project]:
    mine = members.memberships(session, caller().user)
    return [project for project, role in mine if access.permits(role, Rule.WATCH)]


@route("GET", "/overview", Rule.SIGNED_IN)
def get_overview() -> Overview:
    """Compare the projects whose dashboards you can read."""
    with store().read() as session:
        return Overview(projects=[progress.summary(session, each) for each in watched(session)])


@route("GET", "/metrics", Rule.SIGNED_IN)
def get_metrics() -> Response:
    """The same projects' figures, for Prometheus."""
    with store().read() as session:
        reports = {each.name: progress.report(session, each) for each in watched(session)}
    return Response(metrics.exposition(reports), content_type=CONTENT_TYPE_PLAIN_0_0_4)


@route("GET", "/projects/<project>/progress", Rule.WATCH)
def get_progress(path: ProjectPath) -> progress.Progress:
    """Read the dashboard's figures."""
    with reading() as (session, project):
        return progress.report(session, project)


@route("GET", "/projects/<project>/analysis", Rule.WATCH)
def get_analysis(path: ProjectPath, query: analysis.Query) -> analysis.Analysis:
    """Read where the latest model fails on one split."""
    with reading() as (session, project):
        return analysis.report(session, project, query)


@route("GET", "/projects/<project>/analysis/items", Rule.REVIEW)
def list_confused(path: ProjectPath, query: analysis.CellQuery) -> analysis.Cases:
    """List the items in one cell of the confusion matrix. Not for a sealed Test."""
    with reading() as (session, project):
        return analysis.cases(session, project, query)


@route("GET", "/projects/<project>/figures/<table>.csv", Rule.WATCH)
def download_table(path: TablePath, query: analysis.Query) -> Response:
    """Download one table of figures. A wrong name gets the list of them."""
    with reading() as (session, project):
        table = figures.as_csv(path.table, figures.Request(session, project, query))
    return csv_attachment(f"{path.project}-{path.table}", table)


@route("POST", "/projects/<project>/val", Rule.MANAGE)
def carve_val(path: ProjectPath, body: splits.Carving) -> Carved:
    """Move a stratified share of Train's labelled items to Val."""
    with writing() as (session, project):
        return Carved(moved=splits.carve(session, project, body))


@route("POST", "/projects/<project>/unseal", Rule.ADMIN)
def unseal_test(path: ProjectPath) -> Done:
    """Open Test's items and errors to the project's engineers, for good. It is recorded."""
    with writing() as (session, project):
        seal.unseal(session, project, caller().user.id)
    return Done()
