"""`goldloop export`."""

from typing import TYPE_CHECKING, Any

import click

from goldloop.addresses import project_path
from goldloop.cli.explore import LISTS, filter_options
from goldloop.cli.shared import connect, options
from goldloop.formats.writers import WRITERS

if TYPE_CHECKING:
    from goldloop.client import Client

file_options = options(
    click.option(
        "-o", "--output", default="-", help="A file, or a folder for formats that are one."
    ),
    click.option("--format", type=click.Choice(list(WRITERS)), help="Else by the output's suffix."),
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
    with connect() as api:
        save(api, project_path(project, "/export"), **given)


def save(
    api: Client, path: str, output: str, format: str | None, with_test: bool, **given: Any
) -> None:
    from goldloop.client import saving

    for note in saving.download(api, path, output, format, test=with_test, **given):
        click.echo(f"Note: {note}", err=True)
