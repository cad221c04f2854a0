"""The explore command: find items, and act on them."""

from typing import Any

import click

from goldloop.addresses import project_path
from goldloop.cli.shared import connect, json_option, options, show, table

LISTS = {
    "split": "train, val, diag or challenge.",
    "class": "With its subclasses.",
    "tier": "none, silver, gold, or one tier's full name.",
    "state": "Such as free, queued, flagged or excluded.",
    "annotator": "Who has answered.",
    "source": "Where it came from.",
    "tag": "* is any value, here and below.",
    "grade": "From 1 to 6.",
    "scope": "Such as 'out of scope'.",
    "subclass": "As an attribute.",
    "pair": "A pair's name.",
    "seed": "The id of the item that it was made from.",
    "generated": "true, false, or how.",
    "item": "An id.",
}
NUMBERS = {
    "score": "C-score",
    "confidence": "model's confidence",
    "label-confidence": "label's confidence",
}
WITH_VALUE = {"add_tag": "tag", "remove_tag": "untag", "make_pair": "pair", "unpair": "unpair"}
FLAGS = {
    "queue": "Queue them for labelling.",
    "unqueue": "Take them out of the queue.",
    "review": "Send them to review.",
    "exclude": "Take them out of training, scores and the queue.",
    "restore": "Bring back those that are excluded.",
}
filter_options = options(
    click.option("--search", "-q", "q", help='Words and "quoted phrases" that must all occur.'),
    *(click.option(f"--{name}", multiple=True, help=text) for name, text in LISTS.items()),
    *(
        click.option(f"--{end}-{name}", type=float, help=f"The {word} {text}, from 0 to 1.")
        for name, text in NUMBERS.items()
        for end, word in (("min", "least"), ("max", "greatest"))
    ),
    click.option("--finding", type=int, help="The id of a finding of the checks."),
    click.option("--like", metavar="ID", help="The items nearest to this one."),
)


@click.command()
@click.argument("project")
@filter_options
@click.option("--order", type=click.Choice(["oldest", "newest", "hardest", "easiest"]))
@click.option("--count", default=20, help="How many to list.")
@click.option("--offset", default=0, help="How many to pass over.")
@click.option("--add-tag", metavar="TAG", help="Tag every item that matches.")
@click.option("--remove-tag", metavar="TAG")
@click.option("--set", metavar="NAME=VALUE", help="grade, scope, source, subclass or weight.")
@click.option("--make-pair", metavar="NAME", help="Make them one pair.")
@click.option("--unpair", metavar="NAME")
@options(*(click.option(f"--{name}", is_flag=True, help=text) for name, text in FLAGS.items()))
@click.option("--note", default="", help="Why, for reviewers and the items' history.")
@click.option("--all", "everything", is_flag=True, help="Let an action with no filter go ahead.")
@json_option
def explore(project: str, note: str, everything: bool, as_json: bool, **given: Any) -> None:
    """List the items that match, or act on all of them. Repeat a filter to allow more values."""
    action = _action(given)
    paging = {name: value for name in ("order", "count", "offset") if (value := given.pop(name))}
    wanted = {name: value for name, value in given.items() if value not in (None, (), "")}
    if action and not (wanted or everything):
        raise click.UsageError("With no filter this acts on every item. Add --all to mean that.")
    with connect() as api:
        if action:
            done = api.post(project_path(project, "/actions"), **action, note=note, filter=wanted)
            done = api.follow(done["job"])["result"] if done["job"] else done
            show(done, as_json, done["summary"])
            return
        path = project_path(project, "/items")
        if (found := api.get(path, **wanted, **paging))["unindexed"]:
            api.follow(api.post(project_path(project, "/index"))["job"])
            found = api.get(path, **wanted, **paging)
        task = api.get(project_path(project))["task"]
    show(found, as_json, _listing(found, task))


def _action(given: dict[str, Any]) -> dict[str, Any] | None:
    """Takes the options for actions out of `given`."""
    chosen: list[dict[str, Any]] = [{"action": name} for name in FLAGS if given.pop(name)]
    for option, name in WITH_VALUE.items():
        if (value := given.pop(option)) is not None:
            chosen.append({"action": name, "value": value or None})
    if (setting := given.pop("set")) is not None:
        name, equals, value = setting.partition("=")
        if not equals:
            raise click.UsageError("Write --set grade=3, or --set grade= to clear it.")
        chosen.append({"action": "set", "attribute": name, "value": value or None})
    if len(chosen) > 1:
        raise click.UsageError("Give one action at a time.")
    return next(iter(chosen), None)


def _listing(found: dict[str, Any], task: str) -> str:
    from goldloop.tasks import TASKS

    rows = [
        (
            row["item"]["id"],
            row["item"]["text"][:200],
            " or ".join(TASKS[task].describe(it, row["item"]["text"]) for it in row["accepted"]),
            row["tier"] or row["state"],
            row["split"],
            ", ".join(row["attributes"].get("tag", ())),
        )
        for row in found["items"]
    ]
    text = f"{len(rows):,} of {found['total']:,} matching items."
    if found["unindexed"]:
        text += " Indexing is behind, so some may be missing."
    headings = ["id", "item", "label", "status", "split", "tags"]
    return f"{table(headings, rows)}\n{text}" if rows else text
