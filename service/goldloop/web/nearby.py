"""How a command finds the server that runs on the same data, which spares it starting the API."""

import fcntl
import hashlib
import json
import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from goldloop.settings import Settings


def _note(settings: Settings) -> Path:
    """Named for the settings, since a command that has others must not get this server's.

    And for the machine: on another that shares the home, the port is some other program's.
    """
    is_relative = re.match(r"sqlite[^:]*:///(?!/)", settings.database_url) or not (
        "://" in settings.store_url or Path(settings.store_url).is_absolute()
    )
    named = repr([settings, socket.gethostname(), Path.cwd() if is_relative else None])
    return settings.home / f"server-{hashlib.sha256(named.encode()).hexdigest()[:16]}"


@contextmanager
def published(settings: Settings, url: str, token: str) -> Iterator[None]:
    """The note is locked while its server lives, so no token goes to a port's next owner."""
    path = _note(settings)
    draft = path.with_suffix(f".{os.getpid()}")
    with open(draft, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        # Without locks, commands simply do not find this server.
        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX)
        print(json.dumps([url, token]), file=file, flush=True)
        draft.replace(path)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def find(settings: Settings) -> tuple[str, str] | None:
    """A living server's address, and the operator's token."""
    with suppress(OSError, ValueError), _note(settings).open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            url, token = json.load(file)
            return url, token
    return None
