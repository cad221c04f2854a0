"""`goldloop release`."""

from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import click

from goldloop.cli.exports import file_options, save, split_and_tier
from goldloop.cli.shared import (
    connect,
    json_option,
    report_job,
    see_through,
    show,
    table,
    wait_option,
)

if TYPE_CHECKING:
    from goldloop.client import Json


def _path(project: str, rest: str, name: str = "") -> str:
    from goldloop.client import project_path

    return project_path(project, f"/releases/{quote(name, safe='')}{rest}" if name else rest)


@click.group()
def release() -> None:
    """Freeze a project under a name, export it later, and compare."""


@release.command()
@click.argument("project")
@click.argument("name")
@click.option("--note", default="", help="What it is for.")
@wait_option
@json_option
def create(project: str, name: str, note: str, wait: bool, as_json: bool) -> None:
    """Freeze the items, labels, splits, classes and latest model."""
    with connect() as (store, api):
        job = api.post(_path(project, "/releases"), name=name, note=note)["job"]
        report_job(see_through(store, api, job) if wait else job, as_json)


@release.command("list")
@click.argument("project")
@json_option
def list_releases(project: str, as_json: bool) -> None:
    """List the releases, newest first."""
    with connect() as (_, api):
        found = api.get(_path(project, "/releases"))
    rows = [
        (it["name"], it["created_at"][:10], *_figures(it), it["note"]) for it in found["releases"]
    ]
    text = table(["name", "made", "items", "labels", "round", "score", "note"], rows)
    show(found, as_json, text if rows else "There is no release yet.")


@release.command()
@click.argument("project")
@click.argument("name")
@file_options
@split_and_tier
def export(project: str, name: str, **given: Any) -> None:
    """Write a release's items. The same options always give the same bytes."""
    with connect() as (_, api):
        save(api, _path(project, "/export", name), **given)


@release.command()
@click.argument("project")
@click.argument("name")
@click.option("-o", "--output", required=True, type=click.File("wb", lazy=True), help="A zip.")
def model(project: str, name: str, output: Any) -> None:
    """Write a release's model."""
    with connect() as (_, api):
        api.download(_path(project, "/model", name), output)


@release.command()
@click.argument("project")
@click.argument("old")
@click.argument("new", required=False)
@json_option
def compare(project: str, old: str, new: str | None, as_json: bool) -> None:
    """Show what changed from OLD to NEW, or to the present."""
    with connect() as (store, api):
        job = api.post(_path(project, "/comparisons"), old=old, new=new)["job"]
        summary = see_through(store, api, job)["result"]["summary"]
        found = api.get(_path(project, f"/comparisons/{job['id']}"))
    sides = [(found[it]["name"] or "the present", *_figures(found[it])) for it in ("old", "new")]
    parts = [summary, table(["", "items", "labels", "round", "score"], sides)]
    for field, headings in (
        ("tiers", ["tier before", "after", "items"]),
        ("splits", ["split before", "after", "items"]),
        ("examples", ["id", "item", "label before", "after"]),
    ):
        parts += [table(headings, (row.values() for row in found[field]))] * bool(found[field])
    show(found, as_json, "\n\n".join(filter(None, [*parts, "\n".join(found["classes"])])))


def _figures(state: "Json") -> tuple[Any, ...]:
    score = state["score"] and "{score:.1%} ({low:.1%} to {high:.1%})".format(**state["score"])
    return *(f"{sum(state[it].values()):,}" for it in ("splits", "tiers")), state["round"], score
