"""The pages about where labels come from: people, their pay and practice, rules and the model."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from flask import Blueprint, Response
from sqlalchemy.orm import Session

from goldloop import jobs
from goldloop.crowd import certifications, records, statements, team
from goldloop.errors import NotFound, Refusal
from goldloop.labelling import budget
from goldloop.pages.layout import query, render
from goldloop.people.access import Rule, allow, reading
from goldloop.scheme import classes
from goldloop.store.states import Origin
from goldloop.store.tables import Project
from goldloop.tasks import TASKS

pages = Blueprint("sources", __name__, url_prefix="/projects/<project>")

SHOWN_JOBS = 8


def _context(session: Session, project: Project) -> dict[str, Any]:
    return {
        "project": project,
        "team": team.report(session, project),
        "metric": TASKS[project.task].METRIC,
        "unserved": jobs.unserved_queues(session),
        "judging": jobs.latest(session, project, jobs.Kind.JUDGE),
        "relabelling": jobs.recent(session, project, 1, [jobs.Kind.RELABEL]),
    }


def _worries_then_the_best(source: team.SourceView) -> tuple[bool, bool, float]:
    score = source.record.accuracy.score if source.record else -1
    return source.set_aside, not source.worries, -score


@pages.get("/team")
@allow(Rule.WATCH)
def overview(project: str) -> Response:
    with reading() as (session, row):
        context = _context(session, row)
        context["team"].sources.sort(key=_worries_then_the_best)
        return render("team.html", least=records.MIN_ANSWERS, **context)


def _record_page(wanted: Callable[[team.SourceView], bool], missing: str) -> Response:
    with reading() as (session, row):
        context = _context(session, row)
        if (found := next(filter(wanted, context["team"].sources), None)) is None:
            raise NotFound(missing)
        stake = (
            team.stake(session, found.id) if found.id and found.origin == Origin.PERSON else None
        )
        return render("source.html", source=found, stake=stake, **context)


@pages.get("/team/people/<name>")
@allow(Rule.WATCH)
def person(project: str, name: str) -> Response:
    """By name, because someone who has not started has no source yet."""
    return _record_page(
        lambda each: (each.origin, each.name) == (Origin.PERSON, name),
        f"Nobody named {name!r} labels in this project.",
    )


@pages.get("/team/sources/<int:source_id>")
@allow(Rule.WATCH)
def source(project: str, source_id: int) -> Response:
    return _record_page(
        lambda each: each.id == source_id, f"This project has no source {source_id}."
    )


@pages.get("/team/statement")
@allow(Rule.WATCH)
def statement(project: str) -> Response:
    period, today = query(statements.Period), datetime.now(UTC).date()
    last = today.replace(day=1) - timedelta(days=1)
    periods = {
        "All time": statements.Period(),
        "This month": statements.Period(start=today.replace(day=1), end=today),
        "Last month": statements.Period(start=last.replace(day=1), end=last),
    }
    with reading() as (session, row):
        context: dict[str, Any] = {"project": row, "period": period, "periods": periods}
        try:
            owed = statements.of(session, row, period)
        except Refusal as refusal:
            return render("statement.html", 422, refusal=str(refusal), **context)
        return render("statement.html", statement=owed, **context)


@pages.get("/automate")
@allow(Rule.MANAGE)
def automate(project: str) -> Response:
    kinds = [jobs.Kind.RULES, jobs.Kind.PREDICTIONS, jobs.Kind.RELABEL]
    with reading() as (session, row):
        return render(
            "automate.html",
            classes=classes.scheme(session, row).classes,
            defaults=certifications.NewCertification(),
            audit_price=certifications.usual_price(session, row),
            free=budget.available(row),
            attempts=certifications.recorded(session, row),
            certifying=jobs.recent(session, row, 1, [jobs.Kind.CERTIFY]),
            jobs=jobs.recent(session, row, SHOWN_JOBS, kinds),
            **_context(session, row),
        )


@pages.get("/practice")
@allow(Rule.LABEL)
def practice(project: str) -> Response:
    with reading() as (_, row):
        return render("practice.html", project=row)


@pages.get("/corrections")
@allow(Rule.LABEL)
def corrections(project: str) -> Response:
    with reading() as (_, row):
        return render("corrections.html", project=row)
