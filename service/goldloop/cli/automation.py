"""Commands for labels that no person makes: rule, predictions, certify and withdraw."""

from pathlib import Path
from typing import Any

import click

from goldloop.addresses import project_path
from goldloop.cli.shared import FILE, connect, json_option, report_job, show, table


@click.command()
@click.argument("project")
@click.argument("label", metavar="CLASS")
@click.option("--keyword", "keywords", multiple=True, help="A word or phrase. Repeatable.")
@click.option("--pattern", help="A regular expression in RE2's syntax, instead of keywords.")
@click.option("--ignore-case/--match-case", default=True)
@click.option("--name")
@click.option("--preview", is_flag=True, help="Only show what it would match.")
@json_option
def rule(project: str, preview: bool, as_json: bool, **body: Any) -> None:
    """Have a rule answer the items that it matches."""
    with connect() as api:
        if not preview:
            job = api.post(project_path(project, "/rules"), **body)["job"]
            report_job(api.follow(job), as_json)
            return
        reply = api.post(project_path(project, "/rules/preview"), **body)
    text = "It matches {matched:,} of {sampled:,} unlabelled items.".format(**reply)
    if found := reply["agreement"]:
        text += " The labels so far bear it out on {score:.0%} of {n:,}.".format(**found)
    examples = ((each["item"]["id"], each["item"]["text"][:200]) for each in reply["examples"])
    show(reply, as_json, f"{text}\n{table(['id', 'text'], examples)}")


@click.command()
@click.argument("project")
@click.argument("file", type=FILE)
@click.option("--name", help="What made them; the file's name if left out.")
@json_option
def predictions(project: str, file: Path, name: str | None, as_json: bool) -> None:
    """Import another model's answers for a project's items, by their ids."""
    with connect() as api:
        job = api.upload(project, file, to="/predictions", name=name)
        report_job(api.follow(job), as_json)


def _forecast(found: dict[str, Any]) -> str:
    row = "{error_rate} {audit_size} {cost:,.2f} {chance:.0%} {labelled:,}"
    rows = [row.format(**each).split() for each in found["prospects"]]
    headings = ["error rate", "audit size", "cost", "chance", "would label"]
    return f"{found['summary']}\n{table(headings, rows) if rows else ''}".strip()


@click.command()
@click.argument("project")
@click.option("--forecast", is_flag=True, help="Only show what audits would likely certify.")
@click.option("--error-rate", type=float, help="Start one: the share that may be wrong, as 0.05.")
@click.option("--audit-size", type=int, help="Start one with so many reviews; 300 if left out.")
@click.option("--cancel", is_flag=True, help="Give up the audit that is under way.")
@json_option
def certify(
    project: str, forecast: bool, cancel: bool, as_json: bool, **wanted: float | None
) -> None:
    """Have the model label what a blind audit certifies, and show each attempt."""
    path = project_path(project, "/certifications")
    with connect() as api:
        if forecast:
            found = api.follow(api.post(f"{path}/forecast")["job"])["result"]
            show(found, as_json, _forecast(found))
            return
        if cancel:
            api.call("DELETE", path)
        if body := {name: value for name, value in wanted.items() if value is not None}:
            job = api.post(path, **body)["job"]
            api.follow(job)
        reply = api.get(path)
    rows = (
        (each["attempt"], each["source_id"], each["summary"]) for each in reply["certifications"]
    )
    show(reply, as_json, table(["attempt", "source", "state"], rows))


@click.command()
@click.argument("project")
@click.argument("source", type=int)
@click.option("--undo", is_flag=True, help="Bring its answers back.")
@json_option
def withdraw(project: str, source: int, undo: bool, as_json: bool) -> None:
    """Set aside the answers of a source. `goldloop team` lists their ids."""
    with connect() as api:
        reply = api.call(
            "PATCH", project_path(project, f"/sources/{source}"), {"set_aside": not undo}
        )
        report_job(api.follow(reply["job"]), as_json)
