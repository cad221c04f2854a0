"""A simulation in the terminal: progress on standard error, the table on standard output."""

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from goldloop.tasks import METRIC_TITLES
from goldloop_workers.simulator.results import Curve, Results

TABLE_WIDTH = 1000  # Rich would otherwise cut figures to fit a narrow terminal.


def progress_bars() -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
    )


def score_cells(curve: Curve) -> list[str]:
    """Each round's mean in per cent, with the standard deviation where there are several seeds."""
    return [
        f"{scores.mean():.1f}" + (f" ± {scores.std(ddof=1):.1f}" if len(scores) > 1 else "")
        for scores in 100 * curve.scores.T
    ]


def table_caption(results: Results) -> str:
    seeds = results.plan.seeds
    spread = f"mean ± standard deviation over {seeds} seeds" if seeds > 1 else "one seed"
    return f"Test {METRIC_TITLES[results.metric]} in per cent, {spread}"


def table_rows(results: Results) -> list[list[str]]:
    """A header, a row a round, and a footer of times."""
    curves = results.curves
    labels = [f"{count:,}" for count in curves[0].labels]
    return [
        [results.counted, *(curve.strategy for curve in curves)],
        *map(list, zip(labels, *map(score_cells, curves), strict=False)),
        ["seconds a round", *(f"{curve.seconds.mean():.2f}" for curve in curves)],
    ]


def print_table(results: Results) -> None:
    header, *rows, footer = table_rows(results)
    table = Table(box=box.SIMPLE, show_footer=True)
    for above, below in zip(header, footer, strict=True):
        table.add_column(Text(above), below, justify="right")
    for row in rows:
        table.add_row(*row)
    console = Console(width=TABLE_WIDTH, markup=False, highlight=False, emoji=False)
    console.print(f"{results.name}: {results.setting()}\n{table_caption(results)}:", table)
