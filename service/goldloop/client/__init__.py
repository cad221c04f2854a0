"""The Python client."""

from goldloop.client.connection import Connection as Client
from goldloop.client.connection import Json, project_path

__all__ = ["Client", "Json", "project_path"]
