"""Commands that show and change a project's classes."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import click

from goldloop.addresses import project_path
from goldloop.cli.shared import connect, json_option, options, report_job, show, table

project_argument = click.argument("project")
class_argument = click.argument("name", metavar="CLASS")
change_options = options(
    click.option("--yes", "-y", is_flag=True, help="Apply it. Without this, it is only previewed."),
    click.option("--dry-run", is_flag=True, help="Only preview it, even with --yes."),
    click.option(
        "--if-version", type=int, help="Refuse it unless the classes are at this version."
    ),
    json_option,
)


@click.group()
def classes() -> None:
    """Show and change a project's classes. A change is previewed, and applied with --yes."""


def _change(project: str, kind: str, body: dict[str, Any], how: dict[str, Any]) -> None:

    path, applied = project_path(project, "/classes"), None
    with connect() as api:
        found = api.post(f"{path}/preview", version=how["if_version"], **{kind: body})
        lines = [*found["changes"], found["summary"], *found["warnings"]]
        if how["yes"] and not how["dry_run"]:
            applied = api.post(f"{path}/changes", version=found["version"], **{kind: body})
            lines.append(f"The classes are at version {applied['version']}.")
            if applied["job"]:
                job = api.follow(applied["job"])
                applied |= {"job": job, "unfinished": False}
        elif found["changes"]:
            lines.append("This is a preview. Add --yes to apply it.")
    show({"preview": found, "applied": applied}, how["as_json"], "\n".join(lines))


def _described(given: Sequence[str]) -> list[dict[str, Any]]:
    pairs = (each.partition("=") for each in given)
    return [{"name": name, "definition": text or None} for name, _, text in pairs]


@classes.command("show")
@project_argument
@json_option
def show_classes(project: str, as_json: bool) -> None:
    """List the classes."""
    with connect() as api:
        found = api.get(project_path(project, "/classes"))
    rows = (
        (each["name"], each["parent"], ", ".join(each["slots"]), each["definition"])
        for each in found["classes"]
    )
    lines = [table(["class", "subclass of", "slots", "definition"], rows)]
    lines.append(f"Version {found['version']}. None class: {found['none_class'] or 'not chosen'}.")
    if found["unfinished"]:
        lines.append("Some labels are not yet in line with it. See `goldloop classes resume`.")
    show(found, as_json, "\n".join(lines))


@classes.command()
@project_argument
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path))
def export(project: str, output: Path | None) -> None:
    """Write the classes as YAML, to standard output unless given a file."""
    with connect() as api:
        api.download(project_path(project, "/classes/yaml"), text := BytesIO())
    with click.open_file(output or "-", "wb") as file:
        file.write(text.getvalue())


@classes.command()
@project_argument
@click.argument("file", type=click.File("rb"))
@change_options
def apply(project: str, file: IO[bytes], **how: Any) -> None:
    """Make the classes those of a YAML file, or of standard input with -."""
    from goldloop.errors import Refusal
    from goldloop.settings import MAX_YAML

    if len(data := file.read(MAX_YAML + 1)) > MAX_YAML:
        raise Refusal(f"A file of classes can have {MAX_YAML:,} bytes.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise Refusal(f"Line {line}: this is not UTF-8. Save the file as that.") from error
    _change(project, "yaml", {"text": text}, how)


@classes.command()
@project_argument
@click.argument("new", metavar="NAME[=DEFINITION]...", nargs=-1, required=True)
@click.option("--parent", help="The class that they are subclasses of.")
@click.option("--example", "examples", multiple=True, help="An example. Repeatable.")
@click.option("--slot", "slots", multiple=True, help="Such as negated. Repeatable.")
@click.option("--review-none", is_flag=True, help="Send the None class's items back to review.")
@change_options
def add(project: str, new: Sequence[str], review_none: bool, **how: Any) -> None:
    """Add classes."""
    common = {name: how[name] for name in ("parent", "examples", "slots")}
    added = [each | common for each in _described(new)]
    _change(project, "add", {"classes": added, "review_none": review_none}, how)


@classes.command()
@project_argument
@class_argument
@click.argument("to", metavar="NEW")
@change_options
def rename(project: str, name: str, to: str, **how: Any) -> None:
    """Rename a class. Its answers stay with it."""
    _change(project, "rename", {"name": name, "to": to}, how)


@classes.command()
@project_argument
@click.argument("names", metavar="CLASS...", nargs=-1, required=True)
@click.option("--into", required=True, help="A class, or a new name for them all.")
@click.option("--definition", help="Of the merged class.")
@change_options
def merge(
    project: str, names: Sequence[str], into: str, definition: str | None, **how: Any
) -> None:
    """Make one class of several."""
    _change(project, "merge", {"classes": names, "into": into, "definition": definition}, how)


@classes.command()
@project_argument
@class_argument
@click.argument("parts", metavar="PART[=DEFINITION]...", nargs=-1, required=True)
@click.option("--subclasses", is_flag=True, help="Keep the class, as the parent of its parts.")
@change_options
def split(project: str, name: str, parts: Sequence[str], subclasses: bool, **how: Any) -> None:
    """Split a class, and send its items back to review."""
    body = {"name": name, "into": _described(parts), "subclasses": subclasses}
    _change(project, "split", body, how)


@classes.command()
@project_argument
@class_argument
@click.argument("definition")
@change_options
def narrow(project: str, name: str, definition: str, **how: Any) -> None:
    """Give a class a narrower definition, and send its items back to review."""
    _change(project, "narrow", {"name": name, "definition": definition}, how)


@classes.command()
@project_argument
@class_argument
@change_options
def none(project: str, name: str, **how: Any) -> None:
    """Choose the None class."""
    _change(project, "none_class", {"name": name}, how)


@classes.command()
@project_argument
@json_option
def resume(project: str, as_json: bool) -> None:
    """Go on with a change whose job was cancelled or failed."""
    with connect() as api:
        job = api.post(project_path(project, "/classes/resume"))["job"]
        report_job(api.follow(job), as_json)


@classes.command()
@project_argument
@json_option
def history(project: str, as_json: bool) -> None:
    """List the versions of the classes and guidelines, newest first."""
    with connect() as api:
        found = api.get(project_path(project, "/classes/history"))
    rows = (
        (
            each["version"],
            each["at"][:16].replace("T", " "),
            each["by"] or "an import",
            each["sent_back"],
            "\n".join(each["changes"]),
        )
        for each in found["versions"]
    )
    show(found, as_json, table(["version", "when (UTC)", "who", "sent back", "what"], rows))
