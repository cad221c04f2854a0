"""`goldloop export`."""

import json
import zipfile
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

import click

from goldloop.cli.explore import LISTS, filter_options
from goldloop.cli.shared import connect, options

if TYPE_CHECKING:
    from goldloop.client import Client

# By format, the suffix that chooses it. The writers are too slow to load for `--help`.
FORMATS = {
    "jsonl": ".jsonl",
    "csv": ".csv",
    "xlsx": ".xlsx",
    "parquet": ".parquet",
    "conll": ".conll",
    "huggingface": ".zip",
    "label-studio": ".json",
    "label-studio-config": ".xml",
}
FOLDERS = ("huggingface", "tree")

file_options = options(
    click.option(
        "-o", "--output", default="-", help="A file, or a folder for formats that are one."
    ),
    click.option("--format", type=click.Choice(list(FORMATS)), help="Else by the output's suffix."),
    click.option("--answers", is_flag=True, help="Add each annotator's answer or skip."),
    click.option("--with-test", is_flag=True, help="Include the sealed Test. It is recorded."),
)
split_and_tier = options(
    *(click.option(f"--{name}", multiple=True, help=LISTS[name]) for name in ("split", "tier"))
)


@click.command()
@click.argument("project")
@file_options
@filter_options
def export(project: str, **given: Any) -> None:
    """Write the items that match, with their labels. Repeat a filter to allow more values."""
    from goldloop.client import project_path

    with connect() as (_, api):
        save(api, project_path(project, "/export"), **given)


def save(
    api: "Client", path: str, output: str, format: str | None, with_test: bool, **given: Any
) -> None:
    target, suffix = Path(output), Path(output).suffix.lower()
    is_folder = target.is_dir() or output.endswith("/")
    by_suffix = (name for name, each in FORMATS.items() if each == suffix)
    format = format or (FOLDERS[0] if is_folder else next(by_suffix, "jsonl"))
    unpack = format in FOLDERS and output != "-" and suffix != ".zip"
    if is_folder and not unpack:
        raise click.UsageError(f"{output} is a folder. Name a file for {format}.")
    # Files from an earlier export, its Test above all, must not pass for part of this one.
    if unpack and target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise click.UsageError(f"{output} is in use. Name a folder that is new or empty.")
    query = {name: value for name, value in given.items() if value not in (None, (), "")}
    # Opened at the first write, so that a refusal does not empty a file that exists.
    with TemporaryFile() if unpack else click.open_file(output, "wb", lazy=output != "-") as file:
        headers = api.download(path, file, format=format, test=with_test, **query)
        if unpack:
            with zipfile.ZipFile(file) as archive:
                archive.extractall(target)
    for note in json.loads(headers["Goldloop-Notes"]):
        click.echo(f"Note: {note}", err=True)
