"""Commands that move a project along: round, finetune and jobs."""

from typing import Any

import click

from goldloop.addresses import project_path
from goldloop.cli.shared import connect, json_option, report_job, show, table, wait_option


@click.command("round")
@click.argument("project")
@click.option("--size", type=int, help="Items to queue. 0 only retrains.")
@click.option("--strategy", help="How to choose them.")
@click.option("--seed", type=int)
@wait_option
@json_option
def start_round(project: str, wait: bool, as_json: bool, **body: Any) -> None:
    """Retrain, and queue a batch."""
    with connect() as api:
        job = api.post(project_path(project, "/rounds"), **body)["job"]
        report_job(api.follow(job) if wait else job, as_json)


@click.command()
@click.argument("project")
@click.option("--curriculum", is_flag=True, help="Train on the easy items first, by C-score.")
@click.option("--restart", is_flag=True, help="Start again from the pretrained encoder.")
@wait_option
@json_option
def finetune(project: str, wait: bool, as_json: bool, **body: Any) -> None:
    """Fine-tune the encoder, and use it if it proves better."""
    with connect() as api:
        job = api.post(project_path(project, "/finetune"), **body)["job"]
        report_job(api.follow(job) if wait else job, as_json)


@click.command()
@click.argument("project")
@click.option("--cancel", type=int, metavar="ID", help="Stop this job first.")
@json_option
def jobs(project: str, cancel: int | None, as_json: bool) -> None:
    """Show each job's progress or failure."""
    with connect() as api:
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
