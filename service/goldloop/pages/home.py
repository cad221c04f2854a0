"""The projects side by side, and the form for a new one."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from flask import Blueprint, Response, url_for

from goldloop import plugins, projects
from goldloop.dashboard import progress
from goldloop.operating import deletion
from goldloop.pages.layout import go_to, render, rights
from goldloop.people import access, accounts, members
from goldloop.people.access import Rule, allow
from goldloop.pool import modalities
from goldloop.store.states import Role
from goldloop.tasks import TASKS

pages = Blueprint("home", __name__)


@dataclass(frozen=True)
class Entry:
    name: str
    guidelines: str
    role: Role
    may: set[str]
    # None for an annotator, who is not shown the figures.
    summary: progress.Summary | None


@dataclass(frozen=True)
class TaskOptions:
    strategies: list[str]
    heads: list[str]
    unit: str
    hierarchical: bool


def _task_options(name: str) -> TaskOptions:
    task = TASKS[name]
    strategies, heads = plugins.installed(task.STRATEGIES), plugins.installed(task.HEADS)
    return TaskOptions(strategies, heads, task.UNIT, task.HIERARCHICAL)


def setting_options(tasks: Iterable[str], modality: str | None = None) -> dict[str, Any]:
    """What this server offers for the settings that are a choice."""
    built_in = [modalities.PIXELS] if modality in (None, "image") else []
    return {
        "tasks": {name: _task_options(name) for name in tasks},
        "encoders": [*access.store().settings.encoders, *built_in],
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
                progress.summary(session, project) if access.permits(role, Rule.WATCH) else None,
            )
            for project, role in members.memberships(session, access.caller().user)
        ]
        deletions = deletion.unfinished(session, access.caller().user)
    creates = accounts.may_create_projects(access.caller().user)
    if [each.role for each in entries] == [Role.ANNOTATOR] and not creates:
        return go_to(url_for("project.label", project=entries[0].name))
    if not creates and all(each.role in (Role.ANNOTATOR, Role.REVIEWER) for each in entries):
        return render("work-list.html", entries=entries)
    return render("home.html", entries=entries, creates=creates, deletions=deletions)


@pages.get("/new")
@allow(Rule.SIGNED_IN)
def new() -> Response:
    accounts.require_creator(access.caller().user)
    return render("new.html", settings=projects.ProjectSettings(), **setting_options(TASKS))
