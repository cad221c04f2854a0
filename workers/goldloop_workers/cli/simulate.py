"""`goldloop simulate`. The work is in modules that load on use, since they import torch."""

import json
from pathlib import Path

import click

from goldloop import plugins
from goldloop.errors import Refusal

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
COUNT = click.IntRange(min=1)
MIN_BATCH = 40


@click.command()
@click.argument("pool", type=FILE)
@click.option("--test", type=FILE, required=True, help="Labelled items to score each round on.")
@click.option(
    "--batch",
    type=COUNT,
    metavar="N",
    help=f"Labels a round.  [default: the number of classes, at least {MIN_BATCH}]",
)
@click.option("--rounds", type=COUNT, metavar="N", default=10, help="Rounds in each run.")
@click.option("--seeds", type=COUNT, metavar="N", default=3, help="Runs to average.")
@click.option(
    "--strategy",
    "strategies",
    multiple=True,
    default=[plugins.DEFAULT],
    metavar="NAME",
    help=f"Repeat to compare. One of: {', '.join(plugins.installed(plugins.STRATEGIES))}.",
)
@click.option(
    "--head",
    default=plugins.DEFAULT,
    metavar="NAME",
    help=f"The classifier. One of: {', '.join(plugins.installed(plugins.HEADS))}.",
)
@click.option(
    "--encoder",
    "encoders",
    multiple=True,
    metavar="NAME",
    help="A Hugging Face model or a folder, instead of the default encoders. Repeatable.",
)
@click.option("--no-encoder", is_flag=True, help="Use only lexical features and own embeddings.")
@click.option("--text-column", metavar="NAME", help="Where the text is, if that is unclear.")
@click.option("--label-column", metavar="NAME", help="Where the label is, if that is unclear.")
@click.option("--id-column", metavar="NAME", help="Where the id is, if that is unclear.")
@click.option("--encoding", metavar="NAME", help="The files' encoding, if that is unclear.")
@click.option(
    "--html",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Write a chart that opens offline.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON value instead of a table.")
def simulate(
    pool: Path,
    test: Path,
    batch: int | None,
    rounds: int,
    seeds: int,
    strategies: tuple[str, ...],
    head: str,
    encoders: tuple[str, ...],
    no_encoder: bool,
    html: Path | None,
    as_json: bool,
    **reading: str | None,
) -> None:
    """Replay active learning on labelled files.

    Starts with no labels. Each round picks a batch from POOL as the service would, reveals those
    labels, refits, and scores on the test file.
    """
    for strategy in strategies:
        plugins.require(plugins.STRATEGIES, strategy)
    plugins.require(plugins.HEADS, head)
    if encoders and no_encoder:
        raise Refusal("--encoder and --no-encoder contradict each other. Give one of them.")
    if html and not html.parent.is_dir():
        raise Refusal(f"There is no folder {html.parent} to write the chart in.")
    if html and html.exists() and (html.samefile(pool) or html.samefile(test)):
        raise Refusal(f"The chart would overwrite {html.name}. Give --html another name.")

    from goldloop_workers.simulator.dataset import read_dataset
    from goldloop_workers.simulator.results import Plan

    dataset = read_dataset(pool, test, **reading)
    batch = batch or max(len(dataset.classes), MIN_BATCH)
    plan = Plan(batch, rounds, seeds, tuple(dict.fromkeys(strategies)), head)
    plan.require_items(len(dataset.pool.texts))

    from goldloop_workers.simulator import report
    from goldloop_workers.simulator.runs import run_plan

    with report.progress_bars() as progress:
        results = run_plan(plan, dataset, () if no_encoder else encoders or None, progress)
    for note in results.notes:
        click.echo(f"Note: {note}", err=True)
    if as_json:
        click.echo(json.dumps(results.as_json()))
    else:
        report.print_table(results)
    if html:
        from goldloop_workers.simulator.chart import write_chart

        write_chart(results, html)
        click.echo(f"Wrote {html}", err=True)
