"""`goldloop serve`, and `goldloop label`, which goes from a file to the labelling page."""

import sys
import threading
import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from goldloop.addresses import project_path
from goldloop.cli.imports import context_options
from goldloop.cli.project import adjusted, amend, settings_body, settings_options, task_option
from goldloop.cli.shared import FILE_OR_FOLDER, address_options, column_options, open_store

if TYPE_CHECKING:
    from goldloop.web.server import Server

browser_option = click.option(
    "--browser/--no-browser", default=True, help="Open the page, when run from a terminal."
)


def announce(server: Server, path: str = "/", *, browser: bool = False) -> None:
    from goldloop.people import accounts

    click.echo(
        f"Goldloop is running at {server.url}, with its data in {server.store.settings.home}"
    )
    with server.store.write(synced=False) as session:
        has_password = bool(accounts.operator(session).password_hash)
    # Without a terminal this ends up in a log, so it is printed only while it is the one way in.
    if sys.stdout.isatty() or not has_password:
        click.echo(f"Sign in with this one-time link: {server.sign_in_link(path)}")
    if server.store.dispatcher:
        click.echo("Jobs go to Redis: run `goldloop worker` as well.")
    click.echo("Ctrl-C stops everything.")
    if browser and sys.stdout.isatty():
        # A browser in the terminal would block, and the page it asks for comes from this thread.
        link = server.sign_in_link(path)
        threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()


@click.command()
@address_options
def serve(host: str, port: int) -> None:
    """Run the web service. With no Redis, it runs the workers too."""
    from goldloop.operating import logs
    from goldloop.web.server import listening

    logs.say_more()
    with listening(open_store("web"), host, port) as server:
        announce(server)
        server.run()


@click.command(epilog="It also takes the settings that `goldloop project create --help` lists.")
@click.argument("file", type=FILE_OR_FOLDER)
@click.option("--project", "name", help="The project's name; the file's if left out.")
@click.option("--ignore-labels", is_flag=True, help="Import the items only.")
@context_options
@task_option
@settings_options
@column_options
@address_options
@browser_option
def label(file: Path, name: str | None, host: str, port: int, browser: bool, **given: Any) -> None:
    """Start labelling a file in the browser. Run it again to go on where you stopped."""
    from goldloop.formats.reading import inspect, read_rows
    from goldloop.formats.rows import ReadOptions
    from goldloop.web import local
    from goldloop.web.server import listening

    columns = ("modality", "text_column", "label_column", "id_column", "encoding", "ignore_labels")
    reading = {option: given.pop(option) for option in (*columns, "sheet")}
    shown = {option: given.pop(option) for option in ("context_columns", "group_column")}
    task, settings = given.pop("task"), settings_body(given)
    name, store = name or file.resolve().stem.strip(), open_store("web")
    with local.client(store) as api:
        exists = any(each["name"] == name for each in api.get("/projects")["projects"])
        present = api.get(project_path(name)) if exists else {}
    if task and present.get("task", task) != task:
        raise click.UsageError(
            f"The task of {name} is {present['task']}. Choose another --project."
        )
    reading["modality"] = reading["modality"] or present.get("modality")
    names = tuple(each["name"] for each in settings.get("classes") or present.get("classes", ()))
    options = ReadOptions(task=present.get("task", task), classes=names, **reading)
    # Reading the file first spares a faulty one an empty project.
    labelled = sum(bool(row.labels) for row in read_rows(file, options))
    if not (exists or labelled or settings.get("classes")):
        raise click.UsageError("Name the classes, as in --classes billing,shipping,other.")
    with listening(store, host, port) as server:
        with local.client(store, working=bool(store.dispatcher)) as api:
            if exists:
                amend(api, name, settings)
            else:
                task = task or inspect(file, options).task or "single"
                settings.setdefault("alone", True)
                api.post("/projects", name=name, task=task, **adjusted(settings))
            job = api.upload(name, file, **reading, **shown)
            job = api.follow(job)
        result = job["result"]
        click.echo(
            f"Going on with {name}." if exists and not result["added"] else result["summary"]
        )
        announce(server, project_path(name, "/label"), browser=browser)
        server.run()


# A newcomer's first command shows only the settings that a start needs.
_SETTINGS = {each.name for each in click.command()(settings_options(lambda: None)).params}
for _option in label.params:
    if isinstance(_option, click.Option) and _option.name in _SETTINGS - {
        "classes",
        "defined",
        "guidelines",
    }:
        _option.hidden = True
