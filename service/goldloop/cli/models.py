"""`goldloop model`."""

from pathlib import Path

import click

from goldloop.cli.shared import connect, json_option, see_through, show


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
    import tempfile
    import zipfile

    from goldloop.client import project_path
    from goldloop.model_cards import MANIFEST, README

    if output.exists() and any(output.iterdir()):
        raise click.ClickException(f"{output} is not empty. Name a new folder.")
    path = project_path(project, "/model/package")
    with connect() as (store, api), tempfile.TemporaryFile() as file:
        result = see_through(store, api, api.post(path, round=number)["job"])["result"]
        api.download(path, file, round=result["round"])
        try:
            zipfile.ZipFile(file).extractall(output)
        except OSError as error:
            raise click.ClickException(f"{output} cannot be written: {error.strerror}.") from error
    card = json.loads((output / MANIFEST).read_bytes())
    show(card, as_json, f"{result['summary']} Its card is {output / README}.")
