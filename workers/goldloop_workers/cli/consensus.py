"""`goldloop consensus`. The work is in modules that load on use."""

import codecs
from pathlib import Path

import click

from goldloop.cli.shared import FILE, FILE_OR_FOLDER
from goldloop.errors import Refusal
from goldloop.formats.rows import ReadOptions
from goldloop.tasks import TASKS
from goldloop_workers.cli.shared import chosen_encoders, encoder_options


@click.command()
@click.argument("votes", type=FILE)
@click.option(
    "--items",
    type=FILE_OR_FOLDER,
    help="The items, with their ids. A model is trained on them and weighed as one more witness.",
)
@click.option(
    "--annotators",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Write each annotator's accuracy and confusions to this CSV file.",
)
@click.option("--task", type=click.Choice(list(TASKS)), help="The task, if that is unclear.")
@encoder_options
@click.option("--item-column", metavar="NAME", help="Where a vote's item is, if that is unclear.")
@click.option("--annotator-column", metavar="NAME", help="Where its annotator is.")
@click.option("--label-column", metavar="NAME", help="Where its label is.")
@click.option("--id-column", metavar="NAME", help="Where the id is in the file of items.")
@click.option("--text-column", metavar="NAME", help="Where the text is in the file of items.")
@click.option("--sheet", metavar="NAME", help="The votes' sheet, if a workbook has several.")
@click.option("--encoding", metavar="NAME", help="The files' encoding, if that is unclear.")
def consensus(
    votes: Path,
    items: Path | None,
    annotators: Path | None,
    task: str | None,
    encoders: tuple[str, ...],
    no_encoder: bool,
    item_column: str | None,
    annotator_column: str | None,
    label_column: str | None,
    id_column: str | None,
    text_column: str | None,
    sheet: str | None,
    encoding: str | None,
) -> None:
    """Work out each item's label from several people's votes.

    VOTES has a row for each vote, with its item, annotator and label (or labels, or spans), or is
    an export of Label Studio, doccano or Prodigy. Prints each item's likeliest label and the
    chance that it is right: CSV, or JSON Lines for spans.
    """
    chosen = chosen_encoders(encoders, no_encoder)
    if encoders and not items:
        raise Refusal("--encoder needs the items to encode. Give them with --items.")
    if annotators and not annotators.parent.is_dir():
        raise Refusal(f"There is no folder {annotators.parent} to write the annotators in.")
    if (
        annotators
        and annotators.exists()
        and any(map(annotators.samefile, (votes, items or votes)))
    ):
        raise Refusal(f"That would overwrite {annotators.name}. Give --annotators another name.")

    from goldloop.formats.votes import read_votes
    from goldloop_workers.consensus import ballot, report

    about = ReadOptions(text_column, id_column=id_column, encoding=encoding, ignore_labels=True)
    with ballot.read_items(items, about) as content:
        options = ReadOptions(None, label_column, item_column, encoding, task=task, sheet=sheet)
        file = read_votes(votes, options, annotator_column=annotator_column, texts=content.texts)
        cast = ballot.ballot_of(file, content)
        judgement = cast.judge()
        if items and (cast.task != "spans" or encoders):
            from goldloop_workers.consensus.witness import model_prior

            judgement = cast.judge(model_prior(cast, content, judgement, chosen))
    if annotators:
        try:
            annotators.write_bytes(b"".join(report.annotator_table(cast, judgement)))
        except OSError as error:
            raise Refusal(f"{annotators} cannot be written ({error.strerror}).") from error
    for note in cast.notes:
        click.echo(f"Note: {note}", err=True)
    click.echo(report.summary(cast), err=True)
    for block in report.labels(cast, judgement):
        click.echo(block.removeprefix(codecs.BOM_UTF8), nl=False)
