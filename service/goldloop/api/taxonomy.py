"""Editing and changing the classes."""

from flask import Response

from goldloop.api.shared import ProjectPath, Routes, Started, attachment, started
from goldloop.jobs import JobView
from goldloop.people.access import Rule, caller, reading, writing
from goldloop.scheme import classes, revisions, taxonomy, taxonomy_yaml
from goldloop.scheme.class_changes import Change
from goldloop.values import View

route = Routes("taxonomy")


class Versions(View):
    versions: list[revisions.RevisionView]


class Applied(taxonomy.Taxonomy):
    changes: list[str]
    job: JobView | None
    """Brings the labels in line, where any are affected."""


@route("GET", "/projects/<project>/classes", Rule.WATCH)
def get_classes(path: ProjectPath) -> taxonomy.Taxonomy:
    """Read the classes and their version."""
    with reading() as (session, project):
        return taxonomy.view(session, project)


@route("GET", "/projects/<project>/classes/yaml", Rule.WATCH)
def export_classes(path: ProjectPath) -> Response:
    """Download the classes as YAML."""
    with reading() as (session, project):
        none = taxonomy.view(session, project).none_class
        text = taxonomy_yaml.write(classes.scheme(session, project), project.version, none)
    name = f"{path.project}-classes.yaml"
    return attachment(name, [text.encode()], "application/yaml; charset=utf-8")


@route("GET", "/projects/<project>/classes/history", Rule.WATCH)
def list_class_versions(path: ProjectPath) -> Versions:
    """List the latest versions of the classes and guidelines, newest first."""
    with reading() as (session, project):
        return Versions(versions=revisions.history(session, project))


@route("POST", "/projects/<project>/classes/preview", Rule.MANAGE)
def preview_class_change(path: ProjectPath, body: Change) -> taxonomy.Preview:
    """See how many items a change would send back to review, and at what cost."""
    with writing(synced=False) as (session, project):
        rehearsal = taxonomy.rehearse(session, project, caller().user.id, body)
    with reading() as (session, project):
        return taxonomy.preview(session, project, rehearsal)


@route("POST", "/projects/<project>/classes/changes", Rule.MANAGE)
def change_classes(path: ProjectPath, body: Change) -> Applied:
    """Add, edit, rename, merge, split or narrow a class, or apply a YAML file."""
    with writing() as (session, project):
        changes, job = taxonomy.apply(session, project, caller().user.id, body)
        return Applied(**dict(taxonomy.view(session, project)), changes=changes, job=job)


@route("POST", "/projects/<project>/classes/resume", Rule.MANAGE, 202)
def resume_class_change(path: ProjectPath) -> Started:
    """Go on with a change whose job was cancelled or failed."""
    with writing() as (session, project):
        return started(taxonomy.resume(session, project))
