"""The names that the service answers to."""

import ipaddress
import socket
from urllib.parse import urlsplit

from flask import request

from goldloop.errors import Refusal
from goldloop.people.access import store


class Misdirected(Refusal):
    status = 421


def check() -> None:
    """A page elsewhere could otherwise point its own name at this server, or into its links."""
    settings, name = store().settings, urlsplit(f"//{request.host}").hostname or ""
    named = (urlsplit(settings.public_url or "").hostname, "localhost", *settings.hosts)
    if name in named or request.endpoint == "health" or _is_address(name):
        return
    if name != socket.gethostname().lower():
        raise Misdirected(
            f"This server does not answer to the name {name[:200]!r}. "
            "Whoever runs it can set GOLDLOOP_PUBLIC_URL, or add the name to GOLDLOOP_HOSTS."
        )


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
