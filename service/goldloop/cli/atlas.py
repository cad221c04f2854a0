"""Commands that read the map of the pool: similar and suggest-classes."""

import click

from goldloop.addresses import project_path, segment
from goldloop.cli.shared import connect, json_option, show, table

SHOWN_CHARACTERS = 120


@click.command()
@click.argument("project")
@click.argument("item")
@click.option("--count", default=20, show_default=True)
@json_option
def similar(project: str, item: str, count: int, as_json: bool) -> None:
    """List the items that are most like one."""
    with connect() as api:
        reply = api.get(project_path(project, "/similar"), item=item, count=count)
    rows = (
        (f"{each['similarity']:.2f}", each["item"]["id"], each["item"]["text"][:SHOWN_CHARACTERS])
        for each in reply["similar"]
    )
    show(reply, as_json, table(["similarity", "id", "text"], rows))


@click.command()
@click.argument("project")
@click.option("--refresh/--no-refresh", default=True, help="Look again on today's labels first.")
@click.option("--add", metavar="ID", help="Add this suggestion as a class.")
@click.option("--name", help="The new class's name; the suggested one if left out.")
@click.option("--subclass/--no-subclass", default=None, help="Add it under its items' class.")
@click.option("--review", metavar="ID", help="Send this suggestion's items to review.")
@click.option("--queue", metavar="ID", help="Queue this suggestion's unlabelled items.")
@json_option
def suggest_classes(
    project: str,
    refresh: bool,
    name: str | None,
    subclass: bool | None,
    as_json: bool,
    **steps: str | None,
) -> None:
    """List clusters that may be missing classes or subclasses, or act on one."""
    path = project_path(project, "/suggested-classes")
    if (name or subclass is not None) and not steps["add"]:
        raise click.UsageError("--name and --subclass go with --add.")
    with connect() as api:
        done = []
        for action in ("add", "review", "queue"):
            if wanted := steps[action]:
                address = f"{path}/{segment(wanted)}"
                reply = api.post(address, action=action, name=name, subclass=subclass)
                done.append(api.follow(job)["result"] if (job := reply["job"]) else reply)
        if done:
            show({"done": done}, as_json, "\n".join(each["summary"] for each in done))
            return
        if refresh:
            api.follow(api.post(project_path(project, "/map"))["job"])
        reply = api.get(path)
    rows = [
        (
            *(each[field] for field in ("id", "kind", "parent", "size")),
            ", ".join(each["words"]),
            each["examples"][0]["text"][:SHOWN_CHARACTERS],
        )
        for each in reply["suggestions"]
    ]
    listed = table(["id", "kind", "class", "items", "words", "example"], rows)
    show(reply, as_json, listed if rows else "No cluster looks like a missing class.")
