"""`goldloop project`."""

import csv
from pathlib import Path
from typing import Any

import click

from goldloop.cli.shared import FILE, connect, json_option, options, show, table

settings_options = options(
    click.option("--classes", help="Class names, separated by commas."),
    click.option(
        "--class",
        "defined",
        multiple=True,
        metavar="NAME[=DEFINITION]",
        help="One class. Repeat it for each.",
    ),
    click.option("--guidelines", type=FILE, help="A text file of guidelines for annotators."),
    click.option("--budget", help="The most to spend, or `none`."),
    click.option("--answer-price", help="What one answer costs; 1 at first."),
    click.option("--review-price", help="What one review costs; 1 at first."),
    click.option("--currency", help="A sign or word to show beside amounts."),
    click.option("--auto-rounds/--no-auto-rounds", default=None, help="On at first."),
    click.option("--batch", type=int, help="Items that a round queues."),
    click.option("--strategy", help="How rounds choose items."),
    click.option("--head", help="The classifier that rounds fit."),
    click.option("--encoder", "encoders", multiple=True, help="An allowed encoder, or `none`."),
    click.option("--test-size", type=int, help="The most items to set aside for testing."),
    click.option("--test-share", type=float, help="The share of work that goes to testing."),
)


def settings_body(given: dict[str, Any]) -> dict[str, Any]:
    """The API's form of the settings that were given on the command line."""
    from charset_normalizer import from_path

    body = {name: value for name, value in given.items() if value not in (None, ())}
    names = next(csv.reader([body.pop("classes", "")], skipinitialspace=True))
    pairs = [each.partition("=") for each in body.pop("defined", ())]
    if names or pairs:
        body["classes"] = [name for name in names if name.strip()]
        body["classes"] += [{"name": name, "definition": text} for name, _, text in pairs]
    if isinstance(path := body.get("guidelines"), Path):
        if (decoded := from_path(path).best()) is None:
            raise click.BadParameter(f"{path} is not a text file.", param_hint="--guidelines")
        body["guidelines"] = str(decoded)
    if body.get("budget") == "none":
        body["budget"] = None
    if "encoders" in body:
        body["encoders"] = [name for name in body["encoders"] if name != "none"]
    return body


def _describe(view: dict[str, Any]) -> str:
    shown = view | {"classes": ", ".join(each["name"] for each in view["classes"])}
    return table(["setting", "value"], shown.items())


@click.group()
def project() -> None:
    """Create, list and change projects."""


@project.command()
@click.argument("name")
@settings_options
@json_option
def create(name: str, as_json: bool, **settings: Any) -> None:
    """Create a project."""
    with connect() as (_, api):
        view = api.post("/projects", name=name, **settings_body(settings))
    show(view, as_json, f"Created {view['name']}. Add items with `goldloop import`.")


@project.command("set")
@click.argument("name")
@settings_options
@json_option
def change(name: str, as_json: bool, **settings: Any) -> None:
    """Change a project's settings, and show them."""
    from goldloop.client import project_path

    with connect() as (_, api):
        view = api.call("PATCH", project_path(name), settings_body(settings))
    show(view, as_json, _describe(view))


@project.command("list")
@json_option
def list_projects(as_json: bool) -> None:
    """List the projects."""
    with connect() as (_, api):
        reply = api.get("/projects")
    names = "\n".join(each["name"] for each in reply["projects"])
    show(reply, as_json, names or "No projects yet. Make one with `goldloop project create`.")
