"""What any benchmark may need. `curves.py` has more for learning, and `live.py` for a server."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import click

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
data_argument = click.argument("data", type=FOLDER)
encoder_option = click.option(
    "--encoder", "encoders", multiple=True, help="In place of the defaults."
)


def lines(path: Path) -> list[dict[str, Any]]:
    """Of a JSON Lines file."""
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def table(rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|" + " --- |" * len(rows[0]), *lines[1:]]) + "\n"


@contextmanager
def opened(home: Path, database: str | None = None, **settings: Any) -> Iterator[Any]:
    """The service in this process, on SQLite unless a database's URL is given."""
    # Imported here, to stay out of the memory that the benchmarks of learning report.
    from goldloop.settings import Settings
    from goldloop.store import Store
    from goldloop.web.app import create_app
    from tests.support.site import Site

    home = home.resolve()
    url = database or f"sqlite:///{home}/goldloop.db"
    with closing(Store(Settings(home, url, str(home / "store"), **settings))) as store:
        yield Site(store, create_app(store), home)
