"""`goldloop release`."""

from typing import TYPE_CHECKING, Any

import click

from goldloop.addresses import project_path, segment
from goldloop.cli.exports import file_options, save, split_and_tier
from goldloop.cli.shared import connect, json_option, report_job, show, table, wait_option

if TYPE_CHECKING:
    from goldloop.client import Json


def _release_path(project: str, name: str, rest: str) -> str:
    return project_path(project, f"/releases/{segment(name)}{rest}")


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
    with connect() as api:
        job = api.post(project_path(project, "/releases"), name=name, note=note)["job"]
        report_job(api.follow(job) if wait else job, as_json)


@release.command("list")
@click.argument("project")
@json_option
def list_releases(project: str, as_json: bool) -> None:
    """List the releases, newest first."""
    with connect() as api:
        found = api.get(project_path(project, "/releases"))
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
    with connect() as api:
        save(api, _release_path(project, name, "/export"), **given)


@release.command()
@click.argument("project")
@click.argument("name")
@click.option("-o", "--output", required=True, type=click.File("wb", lazy=True), help="A zip.")
def model(project: str, name: str, output: Any) -> None:
    """Write a release's model."""
    with connect() as api:
        api.download(_release_path(project, name, "/model"), output)


@release.command()
@click.argument("project")
@click.argument("old")
@click.argument("new", required=False)
@json_option
def compare(project: str, old: str, new: str | None, as_json: bool) -> None:
    """Show what changed from OLD to NEW, or to the present."""
    with connect() as api:
        job = api.post(project_path(project, "/comparisons"), old=old, new=new)["job"]
        summary = api.follow(job)["result"]["summary"]
        found = api.get(project_path(project, f"/comparisons/{job['id']}"))
    sides = [(found[it]["name"] or "the present", *_figures(found[it])) for it in ("old", "new")]
    parts = [summary, table(["", "items", "labels", "round", "score"], sides)]
    for field, headings in (
        ("tiers", ["tier before", "after", "items"]),
        ("splits", ["split before", "after", "items"]),
        ("examples", ["id", "item", "label before", "after"]),
    ):
        parts += [table(headings, (row.values() for row in found[field]))] * bool(found[field])
    show(found, as_json, "\n\n".join(filter(None, [*parts, "\n".join(found["classes"])])))


def _figures(state: Json) -> tuple[Any, ...]:
    score = state["score"] and "{score:.1%} ({low:.1%} to {high:.1%})".format(**state["score"])
    return *(f"{sum(state[it].values()):,}" for it in ("splits", "tiers")), state["round"], score
