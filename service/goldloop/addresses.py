"""Where things are in the API. It imports nothing heavy, so that commands start fast."""

from urllib.parse import quote

API_PREFIX = "/api/v1"


def segment(name: str) -> str:
    """A name as one part of an address."""
    return quote(name, safe="")


def project_path(name: str, rest: str = "") -> str:
    return f"/projects/{segment(name)}{rest}"
