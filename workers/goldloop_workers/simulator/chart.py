"""A simulation as one HTML file that needs no network: the curves, and the table under them."""

from html import escape
from pathlib import Path

from plotly import graph_objects as go

from goldloop.errors import Refusal
from goldloop.words import METRIC_TITLES
from goldloop_workers.simulator.report import table_caption, table_rows
from goldloop_workers.simulator.results import Results

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers differ as well.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#777777")
MARKERS = ("circle", "square", "diamond", "triangle-up", "x", "star", "triangle-down", "cross")

PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; color: #1f2328; background: #fff;
  max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }}
h1 {{ font-size: 1.5rem; margin: 0; }}
p, caption {{ color: #59636e; margin: .25rem 0; text-align: left; overflow-wrap: anywhere; }}
section {{ overflow-x: auto; margin-top: 1.5rem; }}
table {{ border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }}
th, td {{ text-align: right; padding: .25rem .75rem; border-bottom: 1px solid #e4e7eb;
  white-space: nowrap; }}
</style>
<h1>{title}</h1>
{paragraphs}
{chart}
<section><table><caption>{caption}</caption>{rows}</table></section>
</html>
"""


def write_chart(results: Results, path: Path) -> None:
    header, *body = table_rows(results)
    paragraphs = [results.setting(), *results.notes]
    if results.plan.seeds > 1:
        paragraphs.append("Lines are means. Bands run from the worst seed to the best.")
    page = PAGE.format(
        title=escape(f"{results.name}: {METRIC_TITLES[results.metric]} by {results.effort}"),
        paragraphs="\n".join(f"<p>{escape(text)}</p>" for text in paragraphs),
        chart=_figure(results).to_html(
            full_html=False, include_plotlyjs=True, config={"displayModeBar": False}
        ),
        caption=escape(table_caption(results)),
        rows="\n".join([_row("th", header), *(_row("td", cells) for cells in body)]),
    )
    try:
        path.write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise Refusal(f"The chart cannot be written to {path} ({error.strerror}).") from error


def _row(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _figure(results: Results) -> go.Figure:
    bands, lines = [], []
    for index, curve in enumerate(results.curves):
        colour = COLOURS[index % len(COLOURS)]
        bands.append(
            go.Scatter(
                x=curve.effort + curve.effort[::-1],
                y=[*curve.scores.max(0), *curve.scores.min(0)[::-1]],
                mode="none",
                fill="toself",
                fillcolor=colour,
                opacity=0.15,
                hoverinfo="skip",
                showlegend=False,
                legendgroup=str(index),
            )
        )
        lines.append(
            go.Scatter(
                x=curve.effort,
                y=curve.scores.mean(0).tolist(),
                name=escape(curve.strategy, quote=False),  # Plotly reads tags in names.
                mode="lines+markers",
                line={"color": colour},
                marker={"symbol": MARKERS[index % len(MARKERS)], "size": 8},
                legendgroup=str(index),
            )
        )
    return go.Figure(bands + lines).update_layout(
        template="plotly_white",
        height=480,
        margin={"l": 60, "r": 10, "t": 50, "b": 50},
        font={"family": "system-ui, sans-serif", "size": 14},
        hovermode="x unified",
        showlegend=True,
        legend={"orientation": "h", "y": 1.02, "yanchor": "bottom"},
        xaxis={"title": results.effort.capitalize(), "rangemode": "tozero", "zeroline": False},
        yaxis={
            "title": f"Test {METRIC_TITLES[results.metric]}",
            "tickformat": ".1~%",
            "hoverformat": ".1%",
        },
    )
