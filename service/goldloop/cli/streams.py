"""`goldloop stream`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from goldloop.addresses import project_path
from goldloop.cli.shared import FILE_OR_FOLDER, connect, json_option, reading_options, show, table
from goldloop.errors import Refusal

if TYPE_CHECKING:
    from goldloop.client import Client, Json


def _limit(text: str) -> int | str:
    return text if text == "none" else int(click.INT(text))


@click.command()
@click.argument("project")
@click.argument("file", type=FILE_OR_FOLDER, required=False)
@click.option("--share", type=click.FloatRange(0, 1), help="Keep at most this share, as in 0.05.")
@click.option("--per-day", type=_limit, metavar="N|none", help="Keep at most so many a day.")
@click.option("--total", type=_limit, metavar="N|none", help="Keep at most so many in all.")
@click.option("--minutes", type=int, help="The least time between imports of kept items.")
@click.option("--source", default="stream", help="What kept items are marked with.")
@reading_options
@json_option
def stream(project: str, file: Path | None, source: str, as_json: bool, **given: Any) -> None:
    """Keep the valuable ones of production items, and show drift.

    Sets the limits that are given, sends FILE's items through the stream, and queues those that
    are kept. The limits hold for later items too.
    """
    path = project_path(project, "/stream")
    limits = {name: given.pop(name) for name in ("share", "per_day", "total", "minutes")}
    limits = {name: None if it == "none" else it for name, it in limits.items() if it is not None}
    with connect() as api:
        if limits:
            api.call("PATCH", path, limits)
        items = file and _items(file, api.get(project_path(project)), given)
        sent = _send(api, path, items, source) if items else None
        while sent and (job := api.post(f"{path}/import")["job"]):
            api.follow(job)
        found = api.get(path)
    show(found | {"sent": sent}, as_json, _described(found, sent))


def _items(file: Path, project: Json, reading: Json) -> Iterator[Json]:
    import json
    from tempfile import TemporaryDirectory

    from goldloop.client.rows import asked
    from goldloop.formats.reading import read_rows
    from goldloop.formats.rows import ReadOptions

    modality, notes = project["modality"] or "text", list[str]()
    with TemporaryDirectory() as scratch:
        kind = {"task": project["task"], "modality": modality, "pictures": Path(scratch)}
        for row in read_rows(file, ReadOptions(**reading, **kind, ignore_labels=True), notes=notes):
            item = json.loads(row.text) if modality == "table" else row.text
            besides = {"id": row.id, "embedding": row.embedding, "predicate": row.predicate}
            yield asked(Path(scratch, item) if modality == "image" else item, modality) | besides
    for note in notes:
        click.echo(f"Note: {note}", err=True)


def _send(api: Client, path: str, items: Iterator[Json], source: str) -> Counter[str]:
    from rich.console import Console

    from goldloop.client.rows import batches

    counts = Counter(items=0, kept=0, duplicates=0)
    with Console(stderr=True).status("Loading the model") as status:
        try:
            for batch in batches(items):
                reply = api.post(path, items=batch, source=source)
                duplicates = sum(each["duplicate"] for each in reply["predictions"])
                counts.update(items=len(batch), kept=reply["kept"], duplicates=duplicates)
                status.update(f"Sent {counts['items']:,} items, and kept {counts['kept']:,}")
        except Refusal as refusal:
            before = f"After {counts['items']:,} items were sent: " if counts["items"] else ""
            raise Refusal(f"{before}{refusal}") from refusal
    return counts


def _described(found: Json, sent: Counter[str] | None) -> str:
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
