"""`goldloop model`."""

from pathlib import Path

import click

from goldloop.cli.shared import connect, json_option, show


@click.command()
@click.argument("project")
@click.option("--round", "number", type=int, help="Else the latest.")
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="A new or empty folder.",
)
@json_option
def model(project: str, number: int | None, output: Path, as_json: bool) -> None:
    """Export a round's model as a folder."""
    import json

    from goldloop.client import saving
    from goldloop.models.model_cards import MANIFEST, README

    with connect() as api:
        summary = saving.model(api, project, output, number)
    card = json.loads((output / MANIFEST).read_bytes())
    show(card, as_json, f"{summary} Its card is {output / README}.")
