"""`goldloop project`."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from goldloop.addresses import project_path, segment
from goldloop.cli.shared import (
    FILE,
    connect,
    json_option,
    modality_option,
    options,
    report_job,
    show,
    table,
    wait_option,
)
from goldloop.errors import Refusal
from goldloop.words import FIELDS

if TYPE_CHECKING:
    from goldloop.client import Client

task_option = click.option("--task", type=click.Choice(list(FIELDS)), help="What an answer is.")
settings_options = options(
    click.option("--classes", help="Class names, separated by commas."),
    click.option(
        "--class",
        "defined",
        multiple=True,
        metavar="NAME[=DEFINITION]",
        help="One class. Repeat it for each.",
    ),
    click.option(
        "--parent",
        "parents",
        nargs=2,
        multiple=True,
        metavar="CLASS PARENT",
        help="Make a class a subclass of another, or of `none`.",
    ),
    click.option(
        "--threshold",
        "thresholds",
        nargs=2,
        multiple=True,
        metavar="CLASS P",
        help="Multi-label: predict a class from this probability, or `none` to tune it.",
    ),
    click.option("--cascade/--flat", default=None, help="How to learn children; flat at first."),
    click.option("--guidelines", type=FILE, help="A text file of guidelines for annotators."),
    click.option("--alone/--team", default=None, help="Alone, your test answers need no review."),
    click.option("--budget", help="The most to spend, or `none`."),
    click.option("--answer-price", help="What one answer costs; 1 at first."),
    click.option("--review-price", help="What one review costs; 1 at first."),
    click.option("--price-per", type=click.Choice(["item", "token"]), help="What prices are for."),
    click.option("--currency", help="A sign or word to show beside amounts."),
    click.option("--auto-rounds/--no-auto-rounds", default=None, help="On at first."),
    click.option("--batch", type=int, help="Items that a round queues."),
    click.option("--strategy", help="How rounds choose items."),
    click.option("--head", help="The classifier that rounds fit."),
    click.option("--encoder", "encoders", multiple=True, help="An allowed encoder, or `none`."),
    click.option("--test-size", type=int, help="About how many items to set aside for testing."),
    click.option("--lease-seconds", type=int, help="How long a person holds an item."),
    click.option("--opinions", type=int, help="How many people answer each item; 1 at first."),
    click.option(
        "--routing/--no-routing",
        default=None,
        help="Choose whom to ask; at first, once prices differ.",
    ),
    click.option("--check-share", type=float, help="The share of work that is Gold check items."),
    click.option("--pass-mark", help="The share of practice to get right, or `none`."),
    click.option("--test-goal", help="Test items to pay for before other work, or `none`."),
    click.option("--target", help="The score at which rounds stop, as 0.9, or `none`."),
    click.option("--none-class", help="The class for items that belong to no other."),
    click.option("--test-share", type=float, help="The share of work that goes to testing."),
)


def settings_body(given: dict[str, Any]) -> dict[str, Any]:
    """The API's form of the settings that were given on the command line."""
    body = {name: value for name, value in given.items() if value not in (None, ())}
    listed = body.pop("classes", "")
    # A Japanese keyboard types other commas.
    comma = next((each for each in ",、，" if each in listed), ",")
    names = next(csv.reader([listed], delimiter=comma, skipinitialspace=True))
    pairs = [each.partition("=") for each in body.pop("defined", ())]
    if names or pairs:
        body["classes"] = [{"name": name} for name in names if name.strip()]
        body["classes"] += [{"name": name, "definition": text or None} for name, _, text in pairs]
    body["adjustments"] = [
        (name, field, None if value == "none" else value)
        for field in ("parent", "threshold")
        for name, value in body.pop(f"{field}s", ())
    ]
    if isinstance(path := body.get("guidelines"), Path):
        from charset_normalizer import from_path

        if (decoded := from_path(path).best()) is None:
            raise click.BadParameter(f"{path} is not a text file.", param_hint="--guidelines")
        body["guidelines"] = str(decoded)
    body |= {
        name: None
        for name in ("budget", "pass_mark", "test_goal", "target")
        if body.get(name) == "none"
    }
    if "encoders" in body:
        body["encoders"] = [name for name in body["encoders"] if name != "none"]
    return body


def adjusted(body: dict[str, Any]) -> dict[str, Any]:
    """With the parents and thresholds put on their classes."""
    for name, field, value in body["adjustments"]:
        from goldloop.words import class_key

        by_key = {class_key(each["name"]): each for each in body.get("classes", ())}
        if class_key(name) not in by_key:
            raise Refusal(f"{name!r} is not one of this project's classes.")
        by_key[class_key(name)][field] = value
    return {name: value for name, value in body.items() if name != "adjustments"}


def amend(
    api: Client, name: str, body: dict[str, Any], rename: tuple[str, str] | None = None
) -> dict[str, Any]:
    """Change a project, keeping the classes that the command line did not mention."""
    from goldloop.words import class_key

    if rename or "classes" in body or body["adjustments"]:
        present = api.get(project_path(name))["classes"]
        by_key = {class_key(c["name"]): {"id": c["id"], "name": c["name"]} for c in present}
        if rename:
            if class_key(rename[0]) not in by_key:
                raise Refusal(f"{rename[0]!r} is not one of this project's classes.")
            by_key[class_key(rename[0])]["name"] = rename[1]
        for each in body.get("classes", ()):
            by_key.setdefault(class_key(each["name"]), {}).update(each)
        body = body | {"classes": list(by_key.values())}
    return api.call("PATCH", project_path(name), adjusted(body))


def _describe(view: dict[str, Any]) -> str:
    shown = view | {"classes": ", ".join(each["name"] for each in view["classes"])}
    return table(["setting", "value"], shown.items())


@click.group()
def project() -> None:
    """Create, list, change and delete projects."""


@project.command()
@click.argument("name")
@task_option
@modality_option
@settings_options
@json_option
def create(name: str, as_json: bool, **settings: Any) -> None:
    """Create a project."""
    with connect() as api:
        view = api.post("/projects", name=name, **adjusted(settings_body(settings)))
    show(view, as_json, f"Created {view['name']}. Add items with `goldloop import`.")


@project.command("set")
@click.argument("name")
@settings_options
@click.option("--rename", nargs=2, metavar="OLD NEW", help="Rename a class.")
@json_option
def change(name: str, rename: tuple[str, str] | None, as_json: bool, **settings: Any) -> None:
    """Change a project's settings, and show them. Classes that are named are added or redefined."""
    with connect() as api:
        view = amend(api, name, settings_body(settings), rename)
    show(view, as_json, _describe(view))


@project.command()
@click.argument("name")
@click.option("--remove", metavar="PERSON", help="Take this person out first.")
@json_option
def members(name: str, remove: str | None, as_json: bool) -> None:
    """List a project's people. `goldloop user add` adds them."""
    with connect() as api:
        if remove:
            api.call("DELETE", project_path(name, f"/members/{segment(remove)}"))
        reply = api.get(project_path(name, "/members"))
    show(reply, as_json, table(["name", "role"], (each.values() for each in reply["members"])))


@project.command("list")
@json_option
def list_projects(as_json: bool) -> None:
    """List the projects."""
    with connect() as api:
        reply = api.get("/projects")
    names = "\n".join(each["name"] for each in reply["projects"])
    show(reply, as_json, names or "No projects yet. Make one with `goldloop project create`.")


@project.command()
@click.argument("name")
@click.option("--confirm", metavar="NAME", help="The name again; asked for if left out.")
@wait_option
@json_option
def delete(name: str, confirm: str | None, wait: bool, as_json: bool) -> None:
    """Delete a project for good, with its items, answers, ledger, models and files."""
    confirm = confirm or click.prompt("Type the project's name to delete it for good", err=True)
    with connect() as api:
        job = api.call("DELETE", project_path(name), params={"confirm": confirm})["job"]
        report_job(api.follow(job) if wait else job, as_json)
