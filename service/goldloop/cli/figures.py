"""Commands that say how a project is doing: status, errors, figures, split and webhook."""

from pathlib import Path
from typing import Any

import click

from goldloop.addresses import project_path, segment
from goldloop.cli.shared import connect, json_option, options, show, table
from goldloop.words import METRIC_TITLES, money, number

WORST_SHOWN = 15

split_options = options(
    click.option(
        "--split", type=click.Choice(["test", "val", "diag", "challenge"]), default="test"
    ),
    click.option("--tier", type=click.Choice(["gold", "all"]), default="gold"),
)


def _figure(found: dict[str, Any] | None, otherwise: str = "") -> str:
    return (
        "{score:.1%} ({low:.1%} to {high:.1%}, n = {n:,})".format(**found) if found else otherwise
    )


def _money(amount: float, report: dict[str, Any]) -> str:
    return money(amount, report["currency"])


def _spent(report: dict[str, Any]) -> str:
    limit = "" if report["budget"] is None else f" of {_money(report['budget'], report)}"
    return _money(report["spent"], report) + limit


def _ahead(report: dict[str, Any]) -> list[tuple[str, str]]:
    rows, forecast, target = [], report["forecast"] or {}, report["target"]
    if target:
        cost = (forecast.get("cost_to_target") or [None] * 3)[1]
        rest = ", unlikely with this pool's labels" if forecast.get("cost_to_target") else ""
        if cost is not None and report["priced"]:
            rest = f", about {_money(cost, report)} away"
        elif cost is not None:
            rest = f", about {round(cost / (forecast['price'] or 1)):,} labels away"
        rows.append(
            ("target", f"{target['score']:.1%}{', reached' if target['reached'] else rest}")
        )
    for each in forecast.get("slices", ()):
        points = (100 * each["gain"][name] for name in ("score", "low", "high"))
        gain = "{:+.1f} points ({:+.1f} to {:+.1f})".format(*points)
        more = _money(each["cost"], report) if report["priced"] else f"{each['labels']:,} labels"
        rows.append((f"{more} more", gain))
    return rows


@click.command()
@click.argument("project", required=False)
@json_option
def status(project: str | None, as_json: bool) -> None:
    """Show how good a project's model is, what it cost, and whether to go on; or compare all."""
    with connect() as api:
        report = api.get(project_path(project, "/progress") if project else "/overview")
    if not project:
        lines = [
            (each["name"], _figure(each["score"]), _spent(each), each["advice"]["action"])
            for each in report["projects"]
        ]
        show(report, as_json, table(["project", "score on Gold", "spent", "advice"], lines))
        return
    gold, silver = ((report[name] or [None])[-1] for name in ("curve", "agreement"))
    parts = ", ".join(f"{name} {number(each)}" for name, each in report["spent_on"].items())
    of_teams = [
        ("agreement on Silver", _figure(silver, "no test labels yet")),
        ("spent", f"{_spent(report)} ({parts})"),
    ]
    rows = [
        (f"{METRIC_TITLES[report['metric']]} on Gold", _figure(gold, "no Gold test labels yet")),
        *(of_teams if report["priced"] else ()),
        ("advice", "{action}. {reason}".format(**report["advice"])),
        *_ahead(report),
        ("items", "{items:,}: {silver:,} Silver, {gold:,} Gold".format(**report["counts"])),
        ("model", report["rounds"][0]["model"]["summary"] if report["rounds"] else "none yet"),
        *((notice["level"], notice["message"]) for notice in report["notices"]),
    ]
    show(report, as_json, table(["project", click.format_filename(project)], rows))


@click.command()
@click.argument("project")
@split_options
@json_option
def errors(project: str, as_json: bool, **query: str) -> None:
    """Show where the latest model fails: its weakest classes, and each slice."""
    with connect() as api:
        report = api.get(project_path(project, "/analysis"), **query)
    if not (found := report["findings"]):
        show(report, as_json, f"No model has answered labelled items of {query['split']} yet.")
        return
    rows = [
        (name, found[name], False)
        for name in ("micro", "macro_f1", "false_positives", "whole_pairs")
    ]
    weakest = sorted(
        (c for c in found["classes"] if c["recall"]), key=lambda c: c["recall"]["score"]
    )
    rows += [(f"recall of {c['name']}", c["recall"], c["too_few"]) for c in weakest[:WORST_SHOWN]]
    for kind in ("precision", "recall"):
        rows += [(f"{kind} of slot {it['name']}", it[kind], it["too_few"]) for it in found["slots"]]
    for by, slices in found["slices"].items():
        rows += [(f"{by} {each['value']}", each["score"], each["too_few"]) for each in slices]
    lines = [(name, _figure(score), "too few" * few) for name, score, few in rows if score]
    show(report, as_json, table([f"round {found['round']}", query["split"], ""], lines))


@click.command()
@click.argument("project")
@click.argument("name", metavar="TABLE")
@split_options
def figures(project: str, name: str, **query: str) -> None:
    """Print a table of figures as CSV, such as curve, classes or confusion."""
    with connect() as api, click.open_file("-", "wb") as target:
        api.download(project_path(project, f"/figures/{segment(name)}.csv"), target, **query)


@click.command()
@click.argument("project")
@click.option(
    "-o", "--output", default="report.html", type=click.Path(dir_okay=False, path_type=Path)
)
def report(project: str, output: Path) -> None:
    """Write the dashboard as one HTML file that opens offline."""
    with connect() as api, click.open_file(output, "wb", lazy=True) as target:
        api.download(project_path(project, "/report"), target)
    click.echo(f"Wrote {click.format_filename(output)}", err=True)


@click.command()
@click.argument("project")
@click.option("--carve-val", type=float, metavar="SHARE", help="Move Train labels to Val, as 0.2.")
@click.option("--gold-only", is_flag=True, help="Carve only from Gold.")
@click.option("--unseal", is_flag=True, help="Open Test for good. It is recorded.")
@json_option
def splits(
    project: str, carve_val: float | None, gold_only: bool, unseal: bool, as_json: bool
) -> None:
    """Show the five splits."""
    with connect() as api:
        if carve_val is not None:
            api.post(project_path(project, "/val"), share=carve_val, gold_only=gold_only)
        if unseal:
            api.post(project_path(project, "/unseal"))
        report = api.get(project_path(project, "/progress"))
    rows = [(s["name"], s["items"], s["gold"], ", ".join(s["sources"])) for s in report["splits"]]
    text = table(["split", "items", "Gold", "sources"], rows)
    show({name: report[name] for name in ("splits", "seal")}, as_json, text)


@click.command()
@click.argument("project")
@click.option("--add", "url", metavar="URL", help="Post events here, and print the secret.")
@click.option("--event", "events", multiple=True, help="Only these; all four if left out.")
@click.option("--remove", type=int, metavar="ID")
@json_option
def webhook(
    project: str, url: str | None, events: tuple[str, ...], remove: int | None, as_json: bool
) -> None:
    """List, add and remove a project's webhooks."""
    path = project_path(project, "/webhooks")
    with connect() as api:
        if remove is not None:
            api.call("DELETE", f"{path}/{remove}")
        if url:
            made = api.post(path, url=url, **{"events": events} if events else {})
            show(made, as_json, f"Webhook {made['id']} signs with {made['secret']}")
            return
        reply = api.get(path)
    rows = [
        (
            each["id"],
            each["url"],
            ", ".join(each["events"]),
            (each["deliveries"] or [{}])[0].get("error"),
        )
        for each in reply["webhooks"]
    ]
    show(reply, as_json, table(["id", "url", "events", "last error"], rows))
