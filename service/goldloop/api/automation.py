"""Routes for labels that no person makes: rules, imported predictions and the model's own."""

from flask_openapi import FileStorage

from goldloop.api.shared import (
    MAX_UPLOAD_BYTES,
    Done,
    ProjectPath,
    Routes,
    Started,
    started,
    uploaded,
)
from goldloop.crowd import certifications, rules, team
from goldloop.people.access import Rule, caller, reading, store, writing
from goldloop.pool import imports
from goldloop.values import Input, RowId, View

route = Routes("automation")


class SourcePath(ProjectPath):
    source: RowId


class Withdrawal(Input):
    set_aside: bool


class PredictionsUpload(Input):
    file: FileStorage
    name: imports.Option = ""
    """What made them. The file's name if left out."""


class CertificationList(View):
    certifications: list[certifications.CertificationView]


@route("POST", "/projects/<project>/rules/preview", Rule.MANAGE)
def preview_rule(path: ProjectPath, body: rules.NewRule) -> rules.Preview:
    """Try a rule on a sample of the pool. Nothing is stored."""
    with reading() as (session, project):
        return rules.preview(session, project, body)


@route("POST", "/projects/<project>/rules", Rule.MANAGE, 202)
def add_rule(path: ProjectPath, body: rules.NewRule) -> Started:
    """Have a rule answer the pool's items that it matches, now and after each import."""
    with writing() as (session, project):
        return started(rules.add(session, project, body))


@route("POST", "/projects/<project>/predictions", Rule.MANAGE, 202, most_bytes=MAX_UPLOAD_BYTES)
def upload_predictions(path: ProjectPath, form: PredictionsUpload) -> Started:
    """Import another model's answers for the pool's items, by their ids."""
    kept = uploaded(form.file)
    return started(imports.receive_predictions(store(), caller().project_id, kept, form.name))


@route("PATCH", "/projects/<project>/sources/<int:source>", Rule.MANAGE, 202)
def withdraw_source(path: SourcePath, body: Withdrawal) -> Started:
    """Set a source's answers aside, or bring them back."""
    with writing() as (session, project):
        return started(team.withdraw(session, project, path.source, body.set_aside))


@route("GET", "/projects/<project>/certifications", Rule.WATCH)
def list_certifications(path: ProjectPath) -> CertificationList:
    """List the attempts to have the model label the pool, newest first."""
    with reading() as (session, project):
        return CertificationList(certifications=certifications.recorded(session, project))


@route("POST", "/projects/<project>/certifications", Rule.MANAGE, 202)
def start_certification(path: ProjectPath, body: certifications.NewCertification) -> Started:
    """Fix a model and order a blind audit. When that is done, it labels what is certified."""
    with writing() as (session, project):
        return started(certifications.start(session, project, body))


@route("POST", "/projects/<project>/certifications/forecast", Rule.MANAGE, 202)
def forecast_certification(path: ProjectPath) -> Started:
    """Have a job list the audit to choose for each error rate, and what it would likely certify."""
    with writing() as (session, project):
        return started(certifications.forecast(session, project))


@route("DELETE", "/projects/<project>/certifications", Rule.MANAGE)
def cancel_certification(path: ProjectPath) -> Done:
    """Give up the audit that is under way. Once it has a review, it counts as an attempt."""
    with writing() as (session, project):
        certifications.cancel(session, project)
    return Done()
