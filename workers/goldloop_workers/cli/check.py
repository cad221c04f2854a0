"""`goldloop check`. The work is in modules that load on use, since they import torch."""

from pathlib import Path
from typing import Any

import click

from goldloop.cli.project import task_option
from goldloop.cli.shared import FILE_OR_FOLDER, column_options, json_option, show, table
from goldloop_workers.cli.shared import COUNT, chosen_encoders, encoder_options

PRINTED, LISTED = 5, 20_000  # Findings of each kind.
PRINTED_ITEMS = 4


@click.command()
@click.argument("file", type=FILE_OR_FOLDER)
@click.option("--test", type=FILE_OR_FOLDER, help="Items that FILE must hold no copy of.")
@click.option(
    "--limit",
    type=COUNT,
    metavar="N",
    help=f"Findings to list of each kind.  [default: {PRINTED}; with --json, {LISTED}]",
)
@encoder_options
@task_option
@column_options
@json_option
def check(
    file: Path,
    test: Path | None,
    limit: int | None,
    encoders: tuple[str, ...],
    no_encoder: bool,
    as_json: bool,
    **reading: str | None,
) -> None:
    """Find what is wrong with a data set, with no server.

    Lists bad rows, leaks, conflicting labels, duplicates, near-duplicates, likely label errors,
    outliers and rare classes, the worst of each kind first.
    """
    chosen = chosen_encoders(encoders, no_encoder)

    from goldloop_workers.checker.files import read_files

    files = read_files(file, test, **reading)

    from goldloop_workers.checker.report import check_files
    from goldloop_workers.standalone.encoding import progress_bars

    with progress_bars() as progress:
        found = check_files(files, chosen, limit or (LISTED if as_json else PRINTED), progress)
    for note in found["notes"]:
        click.echo(f"Note: {note}", err=True)
    show(found, as_json, "" if as_json else _described(found))


def _described(found: dict[str, Any]) -> str:
    counts = {kind: count for kind, count in found["counts"].items() if count}
    parts = [f"Items checked: {found['checked']:,}. Findings: {sum(counts.values()):,}."]
    for kind, count in counts.items():
        listed = [each for each in found["findings"] if each["kind"] == kind]
        rows = [(_named(each["items"]), f"{each['score']:.2f}", each["message"]) for each in listed]
        more = f" (the first {len(listed):,}; --limit lists more)" if len(listed) < count else ""
        parts.append(f"{kind}: {count:,}{more}\n{table(['items', 'score', 'finding'], rows)}")
    return "\n\n".join(parts)


def _named(ids: list[str]) -> str:
    more = f" and {len(ids) - PRINTED_ITEMS:,} more" if len(ids) > PRINTED_ITEMS else ""
    return ", ".join(ids[:PRINTED_ITEMS]) + more
