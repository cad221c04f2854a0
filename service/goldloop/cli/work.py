"""Commands that move a project along: import, round, finetune, jobs and export."""

from pathlib import Path
from typing import Any

import click

from goldloop.cli.shared import (
    FILE_OR_FOLDER,
    column_options,
    connect,
    json_option,
    report_job,
    see_through,
    show,
    table,
)

FORMATS = ("jsonl", "csv", "conll")

wait_option = click.option("--wait/--no-wait", default=True, help="Wait for the job to end.")


@click.command("import")
@click.argument("project")
@click.argument("file", type=FILE_OR_FOLDER)
@click.option("--gold", is_flag=True, help="The file's labels are checked.")
@click.option("--test", is_flag=True, help="The file is a Gold test set.")
@click.option("--split", type=click.Choice(["train", "val", "diag", "challenge", "test"]))
@click.option("--ignore-labels", is_flag=True, help="Import the items only.")
@click.option("--add-classes", is_flag=True, help="Make a class of each new label.")
@click.option("--source", help="Where the items come from; the file's name if left out.")
@column_options
@wait_option
@json_option
def import_file(
    project: str, file: Path, test: bool, wait: bool, as_json: bool, **options: Any
) -> None:
    """Add the items of a file, or a zip or folder of images, to a project."""
    if test:
        options |= {"split": "test", "gold": True}
    with connect() as (store, api):
        job = api.upload(project, file, **options)
        report_job(see_through(store, api, job) if wait else job, as_json)


@click.command("round")
@click.argument("project")
@click.option("--size", type=int, help="Items to queue. 0 only retrains.")
@click.option("--strategy", help="How to choose them.")
@click.option("--seed", type=int)
@wait_option
@json_option
def start_round(project: str, wait: bool, as_json: bool, **body: Any) -> None:
    """Retrain, and queue a batch."""
    from goldloop.client import project_path

    with connect() as (store, api):
        job = api.post(project_path(project, "/rounds"), **body)["job"]
        report_job(see_through(store, api, job) if wait else job, as_json)


@click.command()
@click.argument("project")
@click.option("--curriculum", is_flag=True, help="Train on the easy items first, by C-score.")
@click.option("--restart", is_flag=True, help="Start again from the pretrained encoder.")
@wait_option
@json_option
def finetune(project: str, wait: bool, as_json: bool, **body: Any) -> None:
    """Fine-tune the encoder, and use it if it proves better."""
    from goldloop.client import project_path

    with connect() as (store, api):
        job = api.post(project_path(project, "/finetune"), **body)["job"]
        report_job(see_through(store, api, job) if wait else job, as_json)


@click.command()
@click.argument("project")
@click.option("--cancel", type=int, metavar="ID", help="Stop this job first.")
@json_option
def jobs(project: str, cancel: int | None, as_json: bool) -> None:
    """Show each job's progress or failure."""
    from goldloop.client import project_path

    with connect() as (_, api):
        if cancel is not None:
            api.post(f"/jobs/{cancel}/cancel")
        reply = api.get(project_path(project, "/jobs"))
    rows = [
        (
            job["id"],
            job["message"],
            f"running, {job['progress']:.0%}" if job["state"] == "running" else job["state"],
            job["error"] or (job["result"] or {}).get("summary"),
        )
        for job in reply["jobs"]
    ]
    show(reply, as_json, table(["id", "job", "state", "outcome"], rows))


@click.command()
@click.argument("project")
@click.option("-o", "--output", default="-", type=click.Path(dir_okay=False, allow_dash=True))
@click.option("--format", type=click.Choice(FORMATS), help="Else by the output's suffix.")
@click.option("--with-test", is_flag=True, help="Include the sealed Test split. It is recorded.")
def export(project: str, output: str, format: str | None, with_test: bool) -> None:
    """Write every item with its label."""
    suffix = Path(output).suffix.lower().removeprefix(".")
    format = format or (suffix if suffix in FORMATS else FORMATS[0])
    # Opened at the first write, so that a refusal does not empty a file that exists.
    with connect() as (_, api), click.open_file(output, "wb", lazy=output != "-") as target:
        for note in api.export(project, target, format, test=with_test):
            click.echo(f"Note: {note}", err=True)
