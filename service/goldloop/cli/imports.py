"""`goldloop import`."""

from pathlib import Path
from typing import Any

import click

from goldloop.cli.shared import (
    FILE_OR_FOLDER,
    column_options,
    connect,
    json_option,
    options,
    report_job,
    wait_option,
)

context_options = options(
    click.option(
        "--context-columns", help="Columns to show on the card, with commas between them."
    ),
    click.option("--group-column", help="Items with the same value in it always share a split."),
)


@click.command("import")
@click.argument("project")
@click.argument("file", type=FILE_OR_FOLDER)
@click.option("--gold", is_flag=True, help="The file's labels are checked.")
@click.option("--test", is_flag=True, help="The file is a Gold test set.")
@click.option("--split", type=click.Choice(["train", "val", "diag", "challenge", "test"]))
@click.option("--ignore-labels", is_flag=True, help="Import the items only.")
@click.option("--add-classes", is_flag=True, help="Make a class of each new label.")
@click.option("--source", help="Where the items come from; the file's name if left out.")
@context_options
@click.option("--dry-run", is_flag=True, help="Check the whole file, and store nothing.")
@column_options
@wait_option
@json_option
def import_file(
    project: str, file: Path, test: bool, wait: bool, as_json: bool, **options: Any
) -> None:
    """Add the items of a file, or a zip or folder of images, to a project."""
    if test:
        options |= {"split": "test", "gold": True}
    with connect() as api:
        job = api.upload(project, file, **options)
        job = api.follow(job) if wait else job
    report_job(job, as_json)
    if job["result"] and job["result"].get("faults"):
        raise SystemExit(1)
