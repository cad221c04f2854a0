"""`goldloop serve`, and `goldloop label`, which goes from a file to the labelling page."""

import sys
import threading
import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from goldloop.cli.project import amend, settings_body, settings_options
from goldloop.cli.shared import (
    FILE,
    address_options,
    column_options,
    follow,
    open_store,
    see_through,
)

if TYPE_CHECKING:
    from goldloop.server import Server

browser_option = click.option(
    "--browser/--no-browser", default=True, help="Open the page, when run from a terminal."
)


def announce(server: "Server", path: str = "/", *, browser: bool = False) -> None:
    click.echo(
        f"Goldloop is running at {server.url}, with its data in {server.store.settings.home}"
    )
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
    from goldloop.server import listening

    with listening(open_store(), host, port) as server:
        announce(server)
        server.run()


@click.command()
@click.argument("file", type=FILE)
@click.option("--project", "name", help="The project's name; the file's if left out.")
@click.option("--ignore-labels", is_flag=True, help="Import the texts only.")
@settings_options
@column_options
@address_options
@browser_option
def label(file: Path, name: str | None, host: str, port: int, browser: bool, **given: Any) -> None:
    """Start labelling a file in the browser. Run it again to go on where you stopped."""
    from goldloop import local
    from goldloop.client import project_path
    from goldloop.formats import ReadOptions, read_rows
    from goldloop.server import listening

    columns = ("text_column", "label_column", "id_column", "encoding", "ignore_labels")
    reading = {option: given.pop(option) for option in columns}
    settings, name, store = settings_body(given), name or file.stem.strip(), open_store()
    with local.client(store) as api:
        exists = any(each["name"] == name for each in api.get("/projects")["projects"])
    # Reading the file first spares a faulty one an empty project.
    labelled = sum(bool(row.labels) for row in read_rows(file, ReadOptions(**reading)))
    if not (exists or labelled or settings.get("classes")):
        raise click.UsageError("Name the classes, as in --classes billing,shipping,other.")
    with listening(store, host, port) as server:
        with local.client(store) as api:
            if exists:
                amend(api, name, settings)
            else:
                api.post("/projects", name=name, **settings)
            job = api.upload(name, file, **reading)
            job = see_through(store, api, job) if store.dispatcher else follow(api, job)
        click.echo(job["result"]["summary"])
        announce(server, project_path(name, "/label"), browser=browser)
        server.run()
