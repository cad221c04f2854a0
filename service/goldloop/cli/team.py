"""Commands about the people who label: team, terms, statement and pilot."""

from typing import Any

import click

from goldloop.addresses import project_path, segment
from goldloop.cli.shared import connect, json_option, show, table

DAY = click.DateTime(["%Y-%m-%d"])


def _share(estimate: dict[str, Any] | None) -> str:
    return "{score:.0%} ({low:.0%} to {high:.0%})".format(**estimate) if estimate else ""


def _row(source: dict[str, Any]) -> list[Any]:
    return [
        *(source[name] for name in ("id", "name", "answers")),
        _share((source["record"] or {}).get("accuracy")),
        source["cost_per_correct"] and f"{source['cost_per_correct']:.3g}",
    ]


def _note(source: dict[str, Any]) -> str:
    notes = [each["message"] for each in source["worries"]]
    if source["set_aside"] or source["paused"]:
        notes.insert(0, "Set aside." if source["set_aside"] else "Paused.")
    elif source["unsettled"]:
        notes.append("Could be far below the others. Reviews settle it.")
    return f"\n{source['name']}: {' '.join(notes)}" if notes else ""


@click.command()
@click.argument("project")
@json_option
def team(project: str, as_json: bool) -> None:
    """Show how accurate each person, file and rule is."""
    with connect() as api:
        reply = api.get(project_path(project, "/team"))
    headings = ["id", "source", "answers", "accuracy", "cost per correct"]
    text = table(headings, map(_row, reply["sources"])) + "".join(map(_note, reply["sources"]))
    if found := reply["agreement"]:
        text += f"\n{reply['agreement_metric']}: " + "{score:.2f} over {n:,} items".format(**found)
    show(reply, as_json, text)


@click.command()
@click.argument("project")
@click.argument("person")
@click.option("--answer-price", help="For each answer, or `none` for the project's.")
@click.option("--hourly-price", help="For each active hour instead, or `none`.")
@click.option("--review-price", help="For each review, or `none` for the project's.")
@click.option("--quota", help="The most items that they get, or `none`.")
@click.option("--pause/--resume", "paused", default=None)
@click.option("--set-aside/--bring-back", default=None, help="Whether their answers count.")
@click.option("--practise-again", is_flag=True, default=None)
@json_option
def terms(project: str, person: str, as_json: bool, **given: Any) -> None:
    """Set a person's prices and quota, pause them, or set their answers aside."""
    body = {
        name: None if each == "none" else each for name, each in given.items() if each is not None
    }
    with connect() as api:
        reply = api.call("PATCH", project_path(project, f"/team/{segment(person)}"), body)
        reply["job"] = reply["job"] and api.follow(reply["job"])
    show(reply, as_json, reply["job"]["result"]["summary"] if reply["job"] else "Changed.")


@click.command()
@click.argument("project")
@click.option("--start", type=DAY, help="The first day, in UTC.")
@click.option("--end", type=DAY, help="The last day.")
@json_option
def statement(project: str, as_json: bool, **days: Any) -> None:
    """Show what each person is owed for a period."""
    period = {name: day.date().isoformat() for name, day in days.items() if day}
    with connect() as api:
        reply = api.get(project_path(project, "/statement"), **period)
    rows = [*(line.values() for line in reply["lines"]), ["total", "", "", "", reply["total"]]]
    show(reply, as_json, table(["name", "answers", "reviews", "hours", "amount"], rows))


@click.command()
@click.argument("project")
@click.option("--start", "size", type=int, metavar="SIZE", help="Start one with so many items.")
@click.option("--close", is_flag=True, help="Stop handing out its items.")
@json_option
def pilot(project: str, size: int | None, close: bool, as_json: bool) -> None:
    """Give everyone the same items, and show how far that has come."""
    with connect() as api:
        if close:
            api.call("DELETE", project_path(project, "/pilot"))
        if size is not None:
            api.post(project_path(project, "/pilot"), size=size)
        reply = api.get(project_path(project, "/team"))["pilot"]
    answers = ", ".join(f"{name} {count}" for name, count in reply["answers"].items())
    show(reply, as_json, table(["pilot", ""], (reply | {"answers": answers}).items()))
