"""A simulation in the terminal: progress on standard error, the table on standard output."""

from collections.abc import Sequence
from itertools import zip_longest

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from goldloop.words import METRIC_TITLES
from goldloop_workers.simulator.results import Curve, Results, Standing

TABLE_WIDTH = 1000  # Rich would otherwise cut figures to fit a narrow terminal.
LISTED_PEOPLE = 12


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
    columns = []
    for place, curve in enumerate(results.curves):
        first = "" if place else "seconds a round"
        if curve.priced:  # What a round costs depends on what the strategy picked.
            columns.append(["spent", *(f"{money:,.2f}" for money in curve.effort), first])
        if curve.costs or not place:
            counts = (f"{count:,}" for count in curve.labels)
            columns.append([results.counted, *counts, "" if curve.priced else first])
        columns.append([curve.strategy, *score_cells(curve), f"{curve.seconds.mean():.2f}"])
    rounds = min(len(curve.labels) for curve in results.curves)
    return [[column[row] for column in columns] for row in (*range(rounds + 1), -1)]


def people_rows(people: Sequence[Standing]) -> list[list[str]]:
    """A header, and the people who answered most."""

    def percent(share: float | None) -> str:
        return "" if share is None else f"{100 * share:.1f}"

    rows = [["annotator", "answers", "true score", "estimated", "flagged"]]
    for each in sorted(people, key=lambda each: -each.answers)[:LISTED_PEOPLE]:
        scores = map(percent, (each.score, each.estimate))
        rows.append([each.name, f"{each.answers:,}", *scores, "yes" if each.flagged else ""])
    return rows


def print_table(results: Results) -> None:
    *rows, footer = table_rows(results)
    console = Console(width=TABLE_WIDTH, markup=False, highlight=False, emoji=False)
    caption = f"{results.name}: {results.setting()}\n{table_caption(results)}:"
    console.print(caption, _table(rows, footer))
    if costs := results.curves[0].costs:
        console.print("Who answered in the first run:", _table(people_rows(costs.people)))


def _table(rows: list[list[str]], footer: Sequence[str] = ()) -> Table:
    table = Table(box=box.SIMPLE, show_footer=bool(footer))
    for above, below in zip_longest(rows[0], footer, fillvalue=""):
        table.add_column(Text(above), below, justify="right")
    for row in rows[1:]:
        table.add_row(*map(Text, row))
    return table
