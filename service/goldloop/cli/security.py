"""`goldloop audit` and `goldloop erase`, which are for admins."""

from typing import Any

import click

from goldloop.addresses import project_path
from goldloop.cli.shared import connect, json_option, report_job, show, table, wait_option


@click.command()
@click.option("--person", help="Only what this account did.")
@click.option("--project", help="Only what was done in this project, even if it is deleted.")
@click.option("--action", help="Only this action, such as export_items.")
@click.option("--before", type=int, help="Only events older than the one with this id.")
@click.option("--limit", default=50, help="How many, up to 1,000.")
@json_option
def audit(as_json: bool, **wanted: Any) -> None:
    """Show who did what, newest first."""
    with connect() as api:
        page = api.get("/audit", **wanted)
    rows = [
        (
            each["created_at"][:19].replace("T", " "),
            each["person"],
            each["action"] + " (refused)" * each["refused"],
            each["project"],
            ", ".join(f"{name} {value}" for name, value in each["details"].items()),
        )
        for each in page["events"]
    ]
    text = table(["UTC", "who", "action", "project", "details"], rows) if rows else "No events."
    show(page, as_json, f"{text}\nFor more, add --before {page['next']}." if page["next"] else text)


@click.command()
@click.argument("project")
@click.argument("item")
@click.option("--copies/--no-copies", default=True, help="Also items with just the same content.")
@click.confirmation_option(prompt="Erase this item for good, with the files that it came in?")
@wait_option
@json_option
def erase(project: str, item: str, copies: bool, wait: bool, as_json: bool) -> None:
    """Erase an item's content everywhere, for good. Its ledger rows stay."""
    with connect() as api:
        job = api.post(project_path(project, "/erasures"), item=item, copies=copies)["job"]
        report_job(api.follow(job) if wait else job, as_json)
