"""`goldloop stream`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from goldloop.cli.shared import FILE_OR_FOLDER, connect, json_option, see_through, show, table

if TYPE_CHECKING:
    from goldloop.client import Client, Json


def _limit(text: str) -> int | str:
    return text if text == "none" else int(text)


@click.command()
@click.argument("project")
@click.argument("file", type=FILE_OR_FOLDER, required=False)
@click.option("--share", type=click.FloatRange(0, 1), help="Keep at most this share, as in 0.05.")
@click.option("--per-day", type=_limit, metavar="N|none", help="Keep at most so many a day.")
@click.option("--total", type=_limit, metavar="N|none", help="Keep at most so many in all.")
@click.option("--minutes", type=int, help="The least time between imports of kept items.")
@click.option("--source", default="stream", help="What kept items are marked with.")
@click.option("--text-column", help="The column that holds the text.")
@click.option("--id-column", help="The column that holds your ids.")
@click.option("--sheet", help="A workbook's sheet, by name or number.")
@click.option("--encoding", help="The file's encoding, if it is not found by itself.")
@json_option
def stream(project: str, file: Path | None, source: str, as_json: bool, **given: Any) -> None:
    """Keep the valuable ones of production items, and show drift.

    Sets the limits that are given, sends FILE's items through the stream, and queues those that
    are kept. The limits hold for later items too.
    """
    from goldloop.client import project_path

    path = project_path(project, "/stream")
    limits = {name: given.pop(name) for name in ("share", "per_day", "total", "minutes")}
    limits = {name: None if it == "none" else it for name, it in limits.items() if it is not None}
    with connect() as (store, api):
        if limits:
            api.call("PATCH", path, limits)
        sent = _send(api, project, file, source, given) if file else None
        while sent and (job := api.post(f"{path}/import")["job"]):
            see_through(store, api, job)
        found = api.get(path)
    show(found | {"sent": sent}, as_json, _described(found, sent))


def _send(api: "Client", name: str, file: Path, source: str, reading: "Json") -> Counter[str]:
    from rich.console import Console

    from goldloop.client import project_path
    from goldloop.errors import Refusal
    from goldloop.formats import ReadOptions, batching

    project, console = api.get(project_path(name)), Console(stderr=True)
    modality = project["modality"] or "text"
    options = ReadOptions(**reading, task=project["task"], modality=modality)
    counts, notes = Counter(items=0, kept=0, duplicates=0), list[str]()
    with console.status("Loading the model") as status:
        for rows, contents in batching.batches(file, options, notes):
            items = [batching.sent(*each, modality) for each in zip(rows, contents, strict=True)]
            try:
                reply = api.post(project_path(name, "/stream"), items=items, source=source)
            except Refusal as refusal:
                raise Refusal(f"{file.name}, from line {rows[0].line}: {refusal}") from refusal
            duplicates = sum(each["duplicate"] for each in reply["predictions"])
            counts.update(items=len(rows), kept=reply["kept"], duplicates=duplicates)
            status.update(f"Sent {counts['items']:,} items, and kept {counts['kept']:,}")
    for note in notes:
        click.echo(f"Note: {note}", err=True)
    return counts


def _described(found: "Json", sent: Counter[str] | None) -> str:
    limits, drift = found["limits"], found["drift"]
    most = [f"{100 * limits['share']:g}% of items"]
    most += [
        f"{limits[name]:,} {unit}"
        for name, unit in (("per_day", "a day"), ("total", "in all"))
        if limits[name] is not None
    ]
    lines = [
        sent and "Sent {items:,} items: {kept:,} kept, {duplicates:,} copies.".format(**sent),
        "The stream has seen {seen:,} items and kept {kept:,}, {kept_today:,} today.".format(
            **found
        ),
        f"It keeps at most {', and '.join(most)}.",
        found["limit_reached"],
        drift and drift["message"],
    ]
    if drift and drift["classes"]:
        rows = ([it["name"], f"{it['stream']:.1%}", f"{it['pool']:.1%}"] for it in drift["classes"])
        lines.append(table(["Predicted class", "Stream", "Pool"], rows))
    return "\n".join(line for line in lines if line)
