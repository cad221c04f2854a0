"""Commands that look into a project's data: findings, difficulty and learnability."""

from typing import TYPE_CHECKING, Any

import click

from goldloop.addresses import project_path
from goldloop.cli.shared import connect, json_option, report_job, show, table

if TYPE_CHECKING:
    from goldloop.client import Client, Json

BARS = " ▁▂▃▄▅▆▇█"

run_option = click.option("--run", is_flag=True, help="Check and measure again first.")


def _excerpt(row: Json, task: str) -> str:
    from goldloop.tasks import TASKS

    text = row["item"]["text"]
    labels = " or ".join(TASKS[task].describe(it, text) for it in row["accepted"]) or "no label"
    return f"{row['item']['id']} [{labels}] {' '.join(text.split())[:80]}"


def _listed(findings: list[Json], task: str) -> str:
    lines = []
    for each in findings:
        suggested = f" Suggested: {each['suggested']}." if each["suggested"] else ""
        lines.append(f"{each['id']}: {each['message']}{suggested}")
        for row in each["items"]:
            lines.append(f"  {'*' if row['blamed'] else ' '} {_excerpt(row, task)}")
        if more := each["size"] - len(each["items"]):
            lines.append(f"    and {more:,} more")
    return "\n".join(lines)


@click.command()
@click.argument("project")
@click.argument("ids", nargs=-1, type=int, metavar="[FINDING]...")
@run_option
@click.option("--kind", help="List this kind, or act on all of it.")
@click.option("--state", type=click.Choice(["open", "fixed", "dismissed"]), default="open")
@click.option("--count", default=20, help="List so many.")
@click.option("--offset", default=0, help="Skip so many.")
@click.option("--fix", "verb", flag_value="fix", help="Apply their own fix.")
@click.option("--exclude", "verb", flag_value="exclude", help="Exclude the items to blame.")
@click.option("--dismiss", "verb", flag_value="dismiss", help="Set them aside for good.")
@click.option("--undismiss", "verb", flag_value="undismiss", help="Bring them back.")
@json_option
def findings(
    project: str, ids: tuple[int, ...], run: bool, verb: str | None, as_json: bool, **query: Any
) -> None:
    """List what the checks found, or fix or dismiss some findings or a whole kind.

    A star marks the items that a fix acts on.
    """
    if bool(verb) != bool(ids or (verb and query["kind"])):
        raise click.UsageError("To act, give an option such as --fix, and findings or a --kind.")
    path, chosen = project_path(project, "/findings"), {"ids": ids or None, "kind": query["kind"]}
    with connect() as api:
        if run:
            api.follow(api.post(project_path(project, "/checks"))["job"])
        if verb in ("dismiss", "undismiss"):
            reply = api.post(f"{path}/dismiss", dismissed=verb == "dismiss", **chosen)
            done = "Dismissed" if verb == "dismiss" else "Brought back"
            text = f"{done} {reply['changed']:,} of the findings."
        elif verb:
            reply = api.post(f"{path}/fix", action=None if verb == "fix" else verb, **chosen)
            if reply["job"]:
                report_job(api.follow(reply["job"]), as_json)
                return
            text = reply["summary"]
        else:
            reply = api.get(path, **query)
            text = _overview(reply, query["state"], api.get(project_path(project))["task"])
    show(reply, as_json, text)


def _overview(reply: Json, state: str, task: str) -> str:
    parts = [f"No {state} findings." if reply["checked"] else "Not checked yet."]
    if reply["counts"]:
        parts = [table(["kind", state], reply["counts"].items())]
    if reply["findings"]:
        parts.append(f"{reply['kind']}:\n{_listed(reply['findings'], task)}")
    if reply["unchecked"]:
        parts.append(f"{reply['unchecked']:,} items have not been checked. Add --run to do so.")
    return "\n\n".join(parts)


@click.command()
@click.argument("project")
@run_option
@click.option("--class", "label", help="Show the items of this class.")
@click.option("--form", type=click.Choice(["signed", "same_class"]), default="signed")
@click.option("--grade", is_flag=True, help="Give items with no grade the suggested one.")
@json_option
def difficulty(
    project: str, run: bool, label: str | None, form: str, grade: bool, as_json: bool
) -> None:
    """Show C-scores by class, and the typical, ambiguous and confidently wrong items."""
    path = project_path(project, "/difficulty")
    with connect() as api:
        if run:
            api.follow(api.post(project_path(project, "/checks"))["job"])
        if grade:
            report_job(api.follow(api.post(f"{path}/grades")["job"]), as_json)
            return
        reply = api.get(path, label=label or None)
        task = api.get(project_path(project))["task"]
    show(reply, as_json, reply["unavailable"] or _described(reply, form, label, task))


def _described(reply: Json, form: str, label: str | None, task: str) -> str:
    def row(group: Json) -> tuple[Any, ...]:
        spread = group["forms"][form]
        most = max(spread["histogram"])
        bars = "".join(BARS[-(-8 * count // most)] for count in spread["histogram"])
        return group["name"] or "(all)", group["items"], f"{spread['median']:.2f}", f"|{bars}|"

    found = reply["distribution"]
    groups = [reply["group"]] if label else [found["overall"], *found["classes"].values()]
    cells = ("{low:.1f}", "{items}", "{confidence:.0%}", "{entropy:.2f}", "{agreement:.0%}")
    bins = ([cell.format(**each) for cell in cells] for each in found["relations"][form]["bins"])
    parts = [
        table(["class", "items", "median", "0 to 1"], map(row, groups)),
        table(["C-score from", "items", "confidence", "entropy", "model agrees"], bins),
    ]
    for band, rows in reply["items"].items():
        lines = (f"\n  {each['c_score']:.2f} {_excerpt(each, task)}" for each in rows)
        parts.append(f"{band}: {reply['group']['bands'][band]:,}{''.join(lines)}")
    return "\n\n".join(parts)


@click.command()
@click.argument("project")
@click.option("--last", is_flag=True, help="Show the latest test, and run none.")
@json_option
def learnability(project: str, last: bool, as_json: bool) -> None:
    """Test whether the model can fit one item, one batch, and each grade in turn."""
    path = project_path(project, "/learnability")
    with connect() as api:
        if not last:
            api.follow(api.post(path)["job"])
        reply = api.get(path)
        reply["findings"] = _obstacles(api, project_path(project, "/findings"))
        task = api.get(project_path(project))["task"]
    text = "The test has not been run."
    if found := reply["learnability"]:
        columns = ["name", "items", "fitted", "unseen", "contradicted", "passed"]
        steps = table(columns, ([step[each] for each in columns] for step in found["steps"]))
        text = f"{found['summary']}\n\n{steps}\n\n{_listed(reply['findings'], task)}".rstrip()
    show(reply, as_json, text)


def _obstacles(api: Client, path: str) -> list[Json]:
    kinds = ("contradiction", "unlearned")
    return [each for kind in kinds for each in api.get(path, kind=kind)["findings"]]
