"""The list of projects, and the form for a new one."""

from dataclasses import dataclass
from typing import Any

from flask import Blueprint, Response, url_for

from goldloop import access, accounts, plugins, progress, projects
from goldloop.access import Rule, allow
from goldloop.pages.layout import go_to, render, rights
from goldloop.store.tables import Role

pages = Blueprint("home", __name__)


@dataclass(frozen=True)
class Entry:
    name: str
    guidelines: str
    role: Role
    may: set[str]
    # None for an annotator, who is not shown the figures.
    report: progress.Progress | None


def setting_options() -> dict[str, Any]:
    """What this server offers for the settings that are a choice."""
    return {
        "strategies": plugins.installed(plugins.STRATEGIES),
        "heads": plugins.installed(plugins.HEADS),
        "encoders": access.store().settings.encoders,
    }


@pages.get("/")
@allow(Rule.SIGNED_IN)
def index() -> Response:
    with access.store().read() as session:
        entries = [
            Entry(
                project.name,
                project.guidelines,
                role,
                rights(role),
                progress.report(session, project) if access.permits(role, Rule.WATCH) else None,
            )
            for project, role in accounts.memberships(session, access.caller().user)
        ]
    creates = accounts.may_create_projects(access.caller().user)
    if [each.role for each in entries] == [Role.ANNOTATOR] and not creates:
        return go_to(url_for("project.label", project=entries[0].name))
    return render("home.html", entries=entries, creates=creates)


@pages.get("/new")
@allow(Rule.SIGNED_IN)
def new() -> Response:
    accounts.require_creator(access.caller().user)
    return render("new.html", settings=projects.ProjectSettings(), **setting_options())
