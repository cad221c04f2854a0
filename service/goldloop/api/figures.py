"""Routes that say how a project is doing, and the splits and webhooks behind that."""

from urllib.parse import quote

from flask import Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from sqlalchemy.orm import Session

from goldloop import (
    access,
    accounts,
    analysis,
    deliveries,
    figures,
    metrics,
    progress,
    splits,
    webhooks,
)
from goldloop.access import Rule, caller, reading, store, writing
from goldloop.api.routing import Done, ProjectPath, Routes
from goldloop.store.tables import Project
from goldloop.values import RowId, View

route = Routes("figures")


class TablePath(ProjectPath):
    table: str


class WebhookPath(ProjectPath):
    webhook: RowId


class Overview(View):
    projects: list[progress.Summary]


class Carved(View):
    moved: int


class WebhookList(View):
    webhooks: list[webhooks.WebhookView]


def watched(session: Session) -> list[Project]:
    mine = accounts.memberships(session, caller().user)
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
    name = quote(f"{path.project}-{path.table}.csv", safe="")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    return Response(table, mimetype="text/csv", headers=headers)


@route("POST", "/projects/<project>/val", Rule.MANAGE)
def carve_val(path: ProjectPath, body: splits.Carving) -> Carved:
    """Move a stratified share of Train's labelled items to Val."""
    with writing() as (session, project):
        return Carved(moved=splits.carve(session, project, body))


@route("POST", "/projects/<project>/unseal", Rule.ADMIN)
def unseal_test(path: ProjectPath) -> Done:
    """Open Test's items and errors to the project's engineers, for good. It is recorded."""
    with writing() as (session, project):
        splits.unseal(session, project, caller().user.id)
    return Done()


@route("GET", "/projects/<project>/webhooks", Rule.ADMIN)
def list_webhooks(path: ProjectPath) -> WebhookList:
    """List the webhooks, each with its latest deliveries."""
    with reading() as (session, project):
        return WebhookList(
            webhooks=[webhooks.view(session, h) for h in webhooks.of(session, project)]
        )


@route("POST", "/projects/<project>/webhooks", Rule.ADMIN, 201)
def add_webhook(path: ProjectPath, body: webhooks.NewWebhook) -> webhooks.WebhookView:
    """Have events posted to an address."""
    deliveries.resolve(str(body.url), allow_private=store().settings.private_webhooks)
    with writing() as (session, project):
        return webhooks.add(session, project, body)


@route("DELETE", "/projects/<project>/webhooks/<int:webhook>", Rule.ADMIN)
def remove_webhook(path: WebhookPath) -> Done:
    """Remove a webhook, and what still waited to be sent to it."""
    with writing() as (session, project):
        webhooks.remove(session, project, path.webhook)
    return Done()
