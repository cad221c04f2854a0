"""A project's pages, one for each tab."""

from flask import Blueprint, Response, request, url_for

from goldloop import jobs, projects
from goldloop.dashboard import notices, progress
from goldloop.errors import NotFound
from goldloop.labelling import history
from goldloop.models.finetuning import TUNABLE
from goldloop.models.rounds import recorded
from goldloop.outputs import exports
from goldloop.pages.charts import chart
from goldloop.pages.home import setting_options
from goldloop.pages.layout import go_to, query, render, with_inline_styles
from goldloop.people import access, members
from goldloop.people.access import Rule, allow, reading
from goldloop.pool import imports, seal, splits
from goldloop.tasks import TASKS
from goldloop.workshop import findings

pages = Blueprint("project", __name__, url_prefix="/projects/<project>")

SHOWN_ROUNDS = 50


@pages.get("")
@allow(Rule.MEMBER)
def dashboard(project: str) -> Response:
    if not access.permits(access.caller().role, Rule.WATCH):
        return go_to(url_for(".label", project=project))
    with reading() as (session, row):
        report = progress.report(session, row)
        manages = access.permits(access.caller().role, Rule.MANAGE)
        page = render(
            "dashboard.html",
            project=row,
            report=report,
            chart=chart(report),
            unchecked=manages and not report.spent and findings.unheeded(session, row),
            hierarchical=TASKS[row.task].HIERARCHICAL,
        )
    return with_inline_styles(page)


@pages.get("/label")
@allow(Rule.LABEL)
def label(project: str) -> Response:
    with reading() as (_, row):
        return render("label.html", project=row)


@pages.get("/grid")
@allow(Rule.LABEL)
def grid(project: str) -> Response:
    with reading() as (session, row):
        return render("grid.html", project=row, suits=projects.guide(session, row).grid)


@pages.get("/review")
@allow(Rule.REVIEW)
def review(project: str) -> Response:
    with reading() as (_, row):
        return render("review.html", project=row)


@pages.get("/labels")
@allow(Rule.REVIEW)
def labels(project: str) -> Response:
    wanted = query(history.LabelsQuery)
    with reading() as (session, row):
        page = history.page(session, row, wanted)
        return render("labels.html", project=row, query=wanted, page=page)


@pages.get("/labels/history")
@allow(Rule.REVIEW)
def label_history(project: str) -> Response:
    key = query(history.HistoryQuery).item
    with reading() as (session, row):
        try:
            return render(
                "history.html",
                project=row,
                label=history.of_item(session, row, key, access.caller().user.id),
            )
        except NotFound as missing:
            return render("history.html", 404, project=row, missing=str(missing))


@pages.get("/data")
@allow(Rule.MANAGE)
def data(project: str) -> Response:
    with reading() as (session, row):
        kinds, parts = (jobs.Kind.IMPORT, jobs.Kind.ENCODE), splits.overview(session, row)
        return render(
            "data.html",
            project=row,
            splits=parts,
            seal=seal.view(session, row),
            originals=imports.listed(session, row, SHOWN_ROUNDS),
            notices=notices.of_data(session, row, parts),
            jobs=jobs.recent(session, row, kinds=kinds),
            unserved=jobs.unserved_queues(session),
            formats=exports.formats(row),
            filter=exports.filter_in(request.args.to_dict(flat=False)),
        )


@pages.get("/rounds")
@allow(Rule.WATCH)
def rounds(project: str) -> Response:
    with reading() as (session, row):
        return render(
            "rounds.html",
            project=row,
            tunable=(row.task, row.modality or "text") in TUNABLE,
            batch=projects.batch_size(session, row),
            rounds=recorded(session, row, None if "all" in request.args else SHOWN_ROUNDS),
            jobs=jobs.recent(session, row),
            unserved=jobs.unserved_queues(session),
            **setting_options([row.task]),
        )


@pages.get("/people")
@allow(Rule.MANAGE)
def people(project: str) -> Response:
    with reading() as (session, row):
        return render("people.html", project=row, members=members.listed(session, row))


@pages.get("/settings")
@allow(Rule.MANAGE)
def settings(project: str) -> Response:
    with reading() as (session, row):
        view, options = projects.view(session, row), setting_options([row.task], row.modality)
        packing = jobs.recent(session, row, 1, [jobs.Kind.PACK])
        options["erasures"] = jobs.recent(session, row, 5, [jobs.Kind.ERASE])
        return render("settings.html", project=row, settings=view, packing=packing, **options)
