"""What the commands share. Heavy imports stay inside functions, so that `--help` is quick."""

import json
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from goldloop.errors import Refusal
from goldloop.words import MODALITIES

if TYPE_CHECKING:
    from goldloop.client import Client, Json
    from goldloop.store import Store


FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FILE_OR_FOLDER = click.Path(exists=True, path_type=Path)
DEFAULT_PORT = 8000


def options[Command: Callable[..., Any]](
    *decorators: Callable[[Any], Any],
) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
wait_option = click.option("--wait/--no-wait", default=True, help="Wait for the job to end.")
modality_option = click.option(
    "--modality",
    type=click.Choice(MODALITIES),
    help="What the items are, if the file leaves that unclear.",
)
reading_options = options(
    click.option("--text-column", help="The column that holds the text."),
    click.option("--id-column", help="The column that holds your ids."),
    click.option("--sheet", help="A workbook's sheet, by name or number."),
    click.option("--encoding", help="The file's encoding, if it is not found by itself."),
)
column_options = options(
    modality_option,
    click.option("--label-column", help="The column that holds the label."),
    reading_options,
)
address_options = options(
    click.option("--host", default="127.0.0.1", help="The address to listen on."),
    click.option("--port", default=DEFAULT_PORT, type=click.IntRange(0, 65535)),
)


def remote() -> tuple[str, str]:
    """The address and token that were given, each empty if it was not."""
    given = click.get_current_context().find_root().params
    if given.get("local"):
        return "", ""
    return (given.get("url") or "").strip(), (given.get("token") or "").strip()


def require_local() -> None:
    if remote()[0]:
        command = click.get_current_context().command_path.partition(" ")[2]
        raise Refusal(
            f"`goldloop {command}` runs only on the server's own machine, but --url or "
            f"GOLDLOOP_URL names a server. To run it on the data here, use "
            f"`goldloop --local {command}`."
        )


def open_store(process: str | None = None) -> Store:
    """This machine's data, unless the user is working on a server. See `logs.start`."""
    require_local()
    from goldloop.operating import logs
    from goldloop.settings import Settings
    from goldloop.store import Store

    logs.start(process)
    store = Store(Settings.from_environment())
    click.get_current_context().call_on_close(store.close)
    return store


def _remote_client(url: str, token: str) -> Client:
    from goldloop.client import Client

    if not url:
        raise Refusal("A token needs its server: give --url, or set GOLDLOOP_URL.")
    if not token:
        raise Refusal("A server needs your API token: set GOLDLOOP_TOKEN, or give --token.")
    with warnings.catch_warnings(record=True, action="always") as caught:
        api = Client(url, token)
    for warning in caught:
        click.echo(f"Warning: {warning.message}", err=True)
    return api


def _nearby_client() -> Client | None:
    from goldloop.client import Client
    from goldloop.settings import Settings
    from goldloop.web import nearby

    if (found := nearby.find(Settings.from_environment())) is None:
        return None
    api = Client(*found)
    retries, api.retries = api.retries, 0
    try:
        api.get("/me")
    except Refusal:
        # It is stopping, or `goldloop user link` has ended the operator's tokens.
        api.close()
        return None
    api.retries = retries
    return api


@contextmanager
def connect() -> Iterator[Client]:
    """The API of the server that was named, or of the one on this machine, or else in-process."""
    # httpx would load its own command line, and with it rich and Pygments.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    url, token = remote()
    if api := _remote_client(url, token) if url or token else _nearby_client():
        with api:
            yield api
        return
    from goldloop.web import local

    with local.client(open_store(), working=True) as api:
        yield api


def show(value: Any, as_json: bool, text: str) -> None:
    click.echo(json.dumps(value, ensure_ascii=False) if as_json else text)


def report_job(job: Json, as_json: bool) -> None:
    text = job["result"]["summary"] if job["result"] else f"Queued as job {job['id']}."
    show({"job": job}, as_json, text)


def table(headings: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    from rich.console import Console
    from rich.table import Table

    drawn = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        drawn.add_row(*("" if cell is None else str(cell) for cell in row))
    console = Console(markup=False, emoji=False, highlight=False)
    with console.capture() as captured:
        console.print(drawn)
    return captured.get().rstrip()
