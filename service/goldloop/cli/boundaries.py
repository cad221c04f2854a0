"""The command for pairs of classes that the model confuses."""

import click

from goldloop.addresses import project_path
from goldloop.cli.shared import connect, json_option, report_job, show, table


@click.command()
@click.argument("project")
@click.argument("pair", nargs=2, required=False, metavar="[CLASS CLASS]")
@click.option("--size", default=40, help="Items to pick, half from each side.")
@click.option("--challenge", is_flag=True, help="Make a Challenge set of them.")
@json_option
def boundaries(
    project: str, pair: tuple[str, str] | None, size: int, challenge: bool, as_json: bool
) -> None:
    """Rank the most confused classes, or query both sides of one pair."""
    path = project_path(project, "/boundaries")
    if challenge and not pair:
        raise click.UsageError("Name the two classes to make a Challenge set of.")
    with connect() as api:
        if pair:
            job = api.post(path, classes=pair, size=size, challenge=challenge)["job"]
            return report_job(api.follow(job), as_json)
        found = api.get(path)
    rows = [
        [each["mistakes"], *("{name} ({mistaken} of {items})".format(**it) for it in each["sides"])]
        for each in found["boundaries"]
    ]
    text = table(["mistakes", "class", "class"], rows) if rows else "No confusion has been seen."
    return show(found, as_json, text)
