"""Routes about the people who label: their records, terms, pay, pilot and practice."""

from flask import Response

from goldloop.api.people import MemberPath
from goldloop.api.shared import ProjectPath, Routes, Started, csv_attachment, started
from goldloop.crowd import corrections, pilots, practice, sources, statements, team
from goldloop.formats.writing.to_csv import write_table
from goldloop.jobs import JobView
from goldloop.labelling.answers import Verdict
from goldloop.people.access import Rule, caller, reading, writing
from goldloop.scheme import classes
from goldloop.values import ItemId, View

route = Routes("team")


class Changed(View):
    job: JobView | None
    """What brings the labels in line, when answers are set aside or brought back."""


class Corrections(View):
    corrections: list[corrections.Correction]


class Attempt(Verdict):
    item: ItemId


@route("GET", "/projects/<project>/team", Rule.WATCH)
def get_team(path: ProjectPath) -> team.Team:
    """Read every source's accuracy, terms and cost, and how far people agree."""
    with reading() as (session, project):
        return team.report(session, project)


@route("POST", "/projects/<project>/team/judge", Rule.MANAGE, 202)
def judge_team(path: ProjectPath) -> Started:
    """Judge the sources now. Rounds and reviews do so by themselves."""
    with writing() as (session, project):
        return started(sources.judge(session, project))


@route("PATCH", "/projects/<project>/team/<name>", Rule.MANAGE)
def change_terms(path: MemberPath, body: team.Terms) -> Changed:
    """Set a person's prices and quota, pause them, or set their answers aside."""
    with writing() as (session, project):
        return Changed(job=team.change(session, project, path.name, body))


@route("GET", "/projects/<project>/statement", Rule.WATCH)
def get_statement(path: ProjectPath, query: statements.Period) -> statements.Statement:
    """Read what each person is owed for a period."""
    with reading() as (session, project):
        return statements.of(session, project, query)


@route("GET", "/projects/<project>/statement.csv", Rule.WATCH)
def download_statement(path: ProjectPath, query: statements.Period) -> Response:
    """The same, for a spreadsheet."""
    lines = (list(line.model_dump().values()) for line in get_statement(path, query).lines)
    return csv_attachment("statement", write_table(list(statements.Line.model_fields), lines))


@route("POST", "/projects/<project>/pilot", Rule.MANAGE, 201)
def start_pilot(path: ProjectPath, body: pilots.NewPilot) -> pilots.Pilot:
    """Give everyone the same items, before any other work."""
    with writing() as (session, project):
        pilots.start(session, project, body)
        return pilots.view(session, project)


@route("DELETE", "/projects/<project>/pilot", Rule.MANAGE)
def close_pilot(path: ProjectPath) -> pilots.Pilot:
    """Stop handing out the pilot's items."""
    with writing() as (session, project):
        pilots.close(session, project)
        return pilots.view(session, project)


@route("POST", "/projects/<project>/practice", Rule.LABEL)
def take_practice(path: ProjectPath) -> practice.Standing:
    """Get your next practice item."""
    with writing() as (session, project):
        return practice.standing(session, project, caller().user.id, caller().role)


@route("PUT", "/projects/<project>/practice", Rule.LABEL)
def answer_practice(path: ProjectPath, body: Attempt) -> practice.Feedback:
    """Answer a practice item, and learn the right answer."""
    with writing() as (session, project):
        given = body.given(classes.scheme(session, project))
        return practice.attempt(session, project, caller().user.id, caller().role, body.item, given)


@route("GET", "/projects/<project>/corrections", Rule.LABEL)
def list_corrections(path: ProjectPath) -> Corrections:
    """List your answers that a reviewer changed."""
    with reading() as (session, project):
        return Corrections(corrections=corrections.of(session, project, caller().user.id))
