"""`goldloop predict`. Only a model's folder brings in torch."""

import secrets
import shutil
import signal
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import click

from goldloop.cli.shared import FILE_OR_FOLDER, connect, json_option, reading_options, show

FORMATS = ("jsonl", "csv")


@click.command()
@click.argument("file", type=FILE_OR_FOLDER)
@click.option(
    "--model",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder that `goldloop model` wrote.",
)
@click.option("--project", help="Use this project's latest model instead.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, readable=False, allow_dash=True, path_type=Path),
    help="A .csv or .jsonl file. Else standard output.",
)
@click.option("--format", type=click.Choice(FORMATS), help="Else by the output's suffix.")
@reading_options
@json_option
def predict(
    file: Path,
    folder: Path | None,
    project: str | None,
    output: Path | None,
    format: str | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Predict each item of a file.

    Reads whatever `goldloop import` does, and ignores its labels. Each row out has the item's
    answer, confidence and probabilities, and whether it is unlike what the model learned from.
    """
    if (folder is None) == (project is None):
        raise click.UsageError("Give either --model FOLDER or --project NAME.")
    output = None if output == Path("-") else output
    if output and output.resolve() == file.resolve():
        raise click.UsageError("The output would replace FILE. Name another.")
    format = format or (output.suffix.lower().removeprefix(".") if output else FORMATS[0])
    if format not in FORMATS:
        raise click.UsageError("End the output's name in .csv or .jsonl, or give --format.")

    from goldloop_workers.portable import bulk

    notes: list[str] = []
    counts = Counter(items=0, unfamiliar=0)
    with ExitStack() as stack:
        # Like Ctrl-C, SIGTERM then takes the draft and the predictor with it.
        earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGTERM, earlier)
        if project is None:
            oracle = bulk.of_folder(folder or Path())
        else:
            oracle = bulk.of_project(stack.enter_context(connect()), project)
        records = bulk.predict_file(file, oracle, reading, notes, counts)
        if output:
            _save(bulk.WRITERS[format](records), output)
        else:
            blocks = bulk.write_json(records) if as_json else bulk.WRITERS[format](records)
            with click.open_file("-", "wb") as target:
                target.writelines(blocks)
    for note in notes:
        click.echo(f"Note: {note}", err=True)
    summary = f"Predicted {counts['items']:,} items. Unfamiliar: {counts['unfamiliar']:,}."
    if output:
        show({**counts, "output": str(output)}, as_json, summary)
    else:
        click.echo(summary, err=True)


def _save(blocks: Iterable[bytes], output: Path) -> None:
    """A bad row may come late, and must leave no file that looks whole."""
    draft = output.with_name(f".{output.name}.{secrets.token_hex(4)}")
    try:
        # Renaming would put a plain file in the place of a link, a pipe or a device.
        if output.is_symlink() or (output.exists() and not output.is_file()):
            with TemporaryFile() as whole:
                whole.writelines(blocks)
                whole.seek(0)
                with output.open("wb") as target:
                    shutil.copyfileobj(whole, target)
            return
        with draft.open("wb") as target:
            target.writelines(blocks)
        draft.replace(output)
    except OSError as error:
        raise click.ClickException(f"{output} cannot be written: {error.strerror}.") from error
    finally:
        draft.unlink(missing_ok=True)
