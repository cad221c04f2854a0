"""The command that makes hard cases."""

from typing import TYPE_CHECKING, Any

import click

from goldloop.addresses import project_path
from goldloop.cli.shared import connect, json_option, report_job, show, table
from goldloop.words import counted, money

if TYPE_CHECKING:
    from goldloop.client import Json


def _listed(context: click.Context, option: click.Parameter, given: str | None) -> list[str] | None:
    return given.replace(",", " ").split() if given else None


@click.command()
@click.argument("project")
@click.argument("item", required=False)
@click.option("--phrase", help="For a text, the words that decide its label.")
@click.option(
    "--region",
    callback=_listed,
    metavar="L,T,R,B",
    help="For an image, the part that decides its label; 0.2,0.2,0.8,0.8 if left out.",
)
@click.option(
    "--kinds",
    callback=_listed,
    help="Some of shifted,adversarial,truncated,hidden; for images, of black,noise,blur.",
)
@click.option("--keep", type=int, help="How many the model picks; 10 if left out.")
@click.option("--dry-run", is_flag=True, help="Only count and show them.")
@json_option
def generate(project: str, dry_run: bool, as_json: bool, **given: Any) -> None:
    """Make hard cases from a labelled ITEM. With no ITEM, list the earlier ones."""
    path = project_path(project, "/hard-cases")
    recipe = {name: value for name, value in given.items() if value is not None}
    with connect() as api:
        if not recipe:
            show(reply := api.get(path), as_json, _earlier(reply))
            return
        proposal = api.post(f"{path}/preview", **recipe)
        offer = _offer(proposal, api.get(project_path(project))["currency"])
        if dry_run:
            rows = [(each["kind"], each["text"]) for each in proposal["candidates"] if each["text"]]
            show(proposal, as_json, offer + f"\n{table(['kind', 'text'], rows)}" * bool(rows))
            return
        click.echo(offer, err=True)
        job = api.follow(api.post(path, **recipe)["job"])
        added = api.follow(api.get(f"/jobs/{job['result']['import_job']}"))
    job["result"]["summary"] += f" {added['result']['summary']}"
    report_job(job, as_json)


def _offer(proposal: Json, currency: str) -> str:
    kinds = ", ".join(f"{count} {kind}" for kind, count in proposal["counts"].items())
    text = counted(len(proposal["candidates"]), "candidate") + (f": {kinds}." if kinds else ".")
    text += f" Answering {proposal['keep']} costs about {money(proposal['cost'], currency)}"
    return text + ("." if proposal["affordable"] else ", which is more than the budget has left.")


def _earlier(reply: Json) -> str:
    outcomes = {True: "like its seed", False: "unlike its seed", None: "waits"}
    rows = [
        (
            *(case["item"]["id"], case["kind"], case["item"]["text"][:200]),
            "excluded" if case["excluded"] else outcomes[case["like_seed"]],
        )
        for each in reply["generations"]
        for case in each["cases"]
    ]
    return table(["id", "kind", "text", "answer"], rows) if rows else "None yet. Name an ITEM."
