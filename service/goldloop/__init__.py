"""What is true: the rules, storage, HTTP API, client and command line."""

from typing import TYPE_CHECKING, Any

from goldloop.errors import Refusal

if TYPE_CHECKING:
    from goldloop.client import Client
    from goldloop.client.project import Project

__all__ = ["Client", "Project", "Refusal"]


def __getattr__(name: str) -> Any:
    """The client loads on use, since every command and worker imports this package."""
    if name == "Client":
        from goldloop.client import Client

        return Client
    if name == "Project":
        from goldloop.client.project import Project

        return Project
    raise AttributeError(f"module 'goldloop' has no attribute {name!r}")
