"""The pages that go with the dashboard: where the model fails, the report, and webhooks."""

from datetime import UTC, datetime
from importlib.resources import files
from io import BytesIO

from flask import Blueprint, Response, render_template, send_file

from goldloop.api.shared import ProjectPath, Routes
from goldloop.dashboard import analysis, notices, progress, webhooks
from goldloop.pages import charts, matrix
from goldloop.pages.layout import query, render
from goldloop.people.access import Rule, allow, reading
from goldloop.values import Name

pages = Blueprint("insight", __name__, url_prefix="/projects/<project>")
route = Routes("report")

REPORT_STYLES = ("base", "manage", "figures", "report")


class ErrorsQuery(analysis.Query):
    around: Name | None = None


@pages.get("/errors")
@allow(Rule.WATCH)
def errors(project: str) -> Response:
    wanted = query(ErrorsQuery)
    with reading() as (session, row):
        found = analysis.report(session, row, wanted)
        grid = found.findings and matrix.of(found.findings, wanted.around)
        return render("errors.html", project=row, analysis=found, matrix=grid)


@pages.get("/errors/items")
@allow(Rule.REVIEW)
def confused(project: str) -> Response:
    cell = query(analysis.CellQuery)
    with reading() as (session, row):
        found = analysis.cases(session, row, cell)
        return render("confused.html", project=row, cell=cell, found=found)


@pages.get("/webhooks")
@allow(Rule.ADMIN)
def hooks(project: str) -> Response:
    with reading() as (session, row):
        views = [webhooks.view(session, each) for each in webhooks.of(session, row)]
        return render("webhooks.html", project=row, webhooks=views, events=list(webhooks.Event))


@route("GET", "/projects/<project>/report", Rule.WATCH)
def download_report(path: ProjectPath) -> Response:
    """Download the dashboard and the analysis of Test as one HTML file, which holds no item."""
    sheets = files("goldloop_ui") / "static" / "css"
    with reading() as (session, project):
        report = progress.report(session, project)
        test, chart = analysis.report(session, project, analysis.Query()), charts.chart(report)
        html = render_template(
            "report.html",
            project=project,
            # With no rights, the shared parts draw no link or form.
            may=set(),
            now=datetime.now(UTC),
            styles=[(sheets / f"{name}.css").read_text("utf-8") for name in REPORT_STYLES],
            report=report,
            notices=notices.of_data(session, project, report.splits),
            chart=chart,
            drawing=chart and charts.Drawing(chart),
            analysis=test,
            matrix=test.findings and matrix.of(test.findings),
        )
    name = f"{path.project}-report.html"
    return send_file(BytesIO(html.encode()), "text/html", as_attachment=True, download_name=name)
