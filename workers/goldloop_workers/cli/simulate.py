"""`goldloop simulate`. The work is in modules that load on use, since they import torch."""

import json
import math
from pathlib import Path

import click

from goldloop import plugins
from goldloop.cli.project import task_option
from goldloop.cli.shared import FILE, FILE_OR_FOLDER, column_options, json_option
from goldloop.errors import Refusal
from goldloop_workers.cli.shared import COUNT, chosen_encoders, encoder_options

MIN_BATCH = 40
TOKEN_BATCH = 500


def usual_batch(unit: str, class_count: int) -> int:
    return TOKEN_BATCH if unit == "token" else max(class_count, MIN_BATCH)


def _installed(group: str, span_group: str) -> str:
    names = (", ".join(plugins.installed(each)) for each in (group, span_group))
    return "One of: {}. For spans: {}.".format(*names)


def _price(context: click.Context, option: click.Parameter, price: float | None) -> float | None:
    if price is not None and not 0 <= price < math.inf:
        raise click.BadParameter("A price is a number of 0 or more.")
    return price


@click.command()
@click.argument("pool", type=FILE_OR_FOLDER)
@click.option(
    "--test", type=FILE_OR_FOLDER, required=True, help="Labelled items to score each round on."
)
@click.option(
    "--batch",
    type=COUNT,
    metavar="N",
    help="Labels a round, or tokens for spans.  "
    f"[default: the number of classes, at least {MIN_BATCH}; {TOKEN_BATCH} tokens]",
)
@click.option("--rounds", type=COUNT, metavar="N", default=10, help="Rounds in each run.")
@click.option("--seeds", type=COUNT, metavar="N", default=3, help="Runs to average.")
@click.option(
    "--strategy",
    "strategies",
    multiple=True,
    default=[plugins.DEFAULT],
    metavar="NAME",
    help=f"Repeat to compare. {_installed(plugins.STRATEGIES, plugins.SPAN_STRATEGIES)}",
)
@click.option(
    "--head",
    default=plugins.DEFAULT,
    metavar="NAME",
    help=f"The classifier. {_installed(plugins.HEADS, plugins.SPAN_HEADS)}",
)
@encoder_options
@click.option(
    "--annotator",
    "annotators",
    multiple=True,
    metavar="ACCURACY@PRICE",
    help="A simulated person in place of the true labels, such as 0.8@1; or accepts@1, who always "
    "takes the suggestion. The price is for an item, or a token of spans. Repeatable.",
)
@click.option(
    "--votes",
    type=FILE,
    help="Real votes on POOL to replay: rows of item, annotator and label.",
)
@click.option(
    "--vote-price",
    type=float,
    callback=_price,
    metavar="PRICE",
    help="What a replayed vote costs.  [default: 1]",
)
@click.option(
    "--review-price",
    type=float,
    callback=_price,
    metavar="PRICE",
    help="Let routing order reviews, which are always right.",
)
@click.option(
    "--opinions", type=COUNT, metavar="N", help="Ask N random people each time, and do not route."
)
@click.option("--majority", is_flag=True, help="With --opinions: a plain vote, with nobody judged.")
@task_option
@column_options
@click.option(
    "--html",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Write a chart that opens offline.",
)
@json_option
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
    annotators: tuple[str, ...],
    votes: Path | None,
    vote_price: float | None,
    review_price: float | None,
    opinions: int | None,
    majority: bool,
    html: Path | None,
    as_json: bool,
    **reading: str | None,
) -> None:
    """Replay active learning on labelled files.

    Starts with no labels. Each round picks a batch from POOL as the service would, reveals those
    labels, refits, and scores on the test file. With --annotator or --votes, fallible people
    answer instead, and the curve is by money.
    """
    chosen = chosen_encoders(encoders, no_encoder)
    if html and not html.parent.is_dir():
        raise Refusal(f"There is no folder {html.parent} to write the chart in.")
    if html and html.exists() and any(map(html.samefile, (pool, test, votes or pool))):
        raise Refusal(f"The chart would overwrite {html.name}. Give --html another name.")
    if vote_price is not None and not votes:
        raise Refusal("--vote-price is the price of replayed votes. Name their file with --votes.")

    from goldloop.tasks import TASKS
    from goldloop_workers.simulator.annotators import Annotator, Workforce
    from goldloop_workers.simulator.dataset import read_dataset
    from goldloop_workers.simulator.results import Plan
    from goldloop_workers.simulator.votes import read_replayed

    simulated = [Annotator.parse(each) for each in annotators]
    dataset = read_dataset(pool, test, **reading)
    task = TASKS[dataset.task]
    for strategy in strategies:
        plugins.require(task.STRATEGIES, strategy)
    plugins.require(task.HEADS, head)
    batch = batch or usual_batch(task.UNIT, len(dataset.classes))
    real = read_replayed(votes, dataset, 1 if vote_price is None else vote_price) if votes else []
    has_people = simulated or real or opinions or majority or review_price is not None
    workforce = Workforce(simulated, real, review_price, opinions, majority) if has_people else None
    plan = Plan(batch, rounds, seeds, tuple(dict.fromkeys(strategies)), head, workforce)
    plan.require(sum(map(task.units, dataset.pool.texts)), task.UNIT)

    from goldloop_workers.simulator import report
    from goldloop_workers.simulator.runs import run_plan
    from goldloop_workers.standalone.encoding import progress_bars

    with progress_bars() as progress:
        results = run_plan(plan, dataset, chosen, progress)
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
