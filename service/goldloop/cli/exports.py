"""`goldloop export`."""

from pathlib import Path

import click

from goldloop.cli.shared import (
    connect,
)

FORMATS = ("jsonl", "csv", "conll")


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
