"""A project's pages, one for each tab."""

from typing import TypeVar

from flask import Blueprint, Response, request, url_for
from pydantic import BaseModel, ValidationError

from goldloop import access, accounts, exports, history, jobs, progress, projects
from goldloop.access import Rule, allow, reading
from goldloop.errors import NotFound, Refusal
from goldloop.pages.home import setting_options
from goldloop.pages.layout import go_to, render, with_inline_styles
from goldloop.rounds import recorded
from goldloop.tasks import TASKS
from goldloop.values import describe

pages = Blueprint("project", __name__, url_prefix="/projects/<project>")

Query = TypeVar("Query", bound=BaseModel)

SHOWN_ROUNDS = 50


def _query(model: type[Query]) -> Query:
    given = {name: request.args[name] for name in model.model_fields if name in request.args}
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise Refusal(describe(error)) from error


@pages.get("")
@allow(Rule.MEMBER)
def dashboard(project: str) -> Response:
    if not access.permits(access.caller().role, Rule.WATCH):
        return go_to(url_for(".label", project=project))
    with reading() as (session, row):
        report = progress.report(session, row)
        chart = report.model_dump_json(include={"curve", "agreement", "currency"})
        hierarchical = TASKS[row.task].HIERARCHICAL
        page = render(
            "dashboard.html", project=row, report=report, chart=chart, hierarchical=hierarchical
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
    query = _query(history.LabelsQuery)
    with reading() as (session, row):
        page = history.page(session, row, query)
        return render("labels.html", project=row, query=query, page=page)


@pages.get("/labels/history")
@allow(Rule.REVIEW)
def label_history(project: str) -> Response:
    key = _query(history.HistoryQuery).item
    with reading() as (session, row):
        try:
            return render("history.html", project=row, label=history.of_item(session, row, key))
        except NotFound as missing:
            return render("history.html", 404, project=row, missing=str(missing))


@pages.get("/data")
@allow(Rule.MANAGE)
def data(project: str) -> Response:
    with reading() as (session, row):
        kinds = (jobs.Kind.IMPORT, jobs.Kind.ENCODE)
        return render(
            "data.html",
            project=row,
            counts=progress.counts(session, row),
            jobs=[job for job in jobs.recent(session, row) if job.kind in kinds],
            unserved=jobs.unserved_queues(session),
            formats=exports.formats(row),
        )


@pages.get("/rounds")
@allow(Rule.WATCH)
def rounds(project: str) -> Response:
    with reading() as (session, row):
        return render(
            "rounds.html",
            project=row,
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
        return render("people.html", project=row, members=accounts.members(session, row))


@pages.get("/settings")
@allow(Rule.MANAGE)
def settings(project: str) -> Response:
    with reading() as (session, row):
        view, options = projects.view(session, row), setting_options([row.task], row.modality)
        return render("settings.html", project=row, settings=view, **options)
