"""The Python client. It needs none of the server's libraries, and pandas only for DataFrames."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from goldloop.addresses import project_path
from goldloop.client.connection import ClearTextWarning, Connection, Json
from goldloop.errors import Conflict

if TYPE_CHECKING:
    from goldloop.client.project import Project

__all__ = ["ClearTextWarning", "Client", "Json", "project_path"]


class Client(Connection):
    """A server, by `url` and `token` or else by GOLDLOOP_URL and GOLDLOOP_TOKEN.

    `get`, `post`, `put` and `call` reach any route that has no method of its own.
    """

    def projects(self) -> list[Project]:
        """Those that you can open."""
        return [self._opened(each) for each in self.get("/projects")["projects"]]

    def project(self, name: str) -> Project:
        return self._opened(self.get(project_path(name, "/guide")))

    def create_project(
        self,
        name: str,
        classes: Iterable[str | Mapping[str, Any]] = (),
        *,
        task: str = "single",
        exist_ok: bool = False,
        **settings: Any,
    ) -> Project:
        """With `exist_ok`, a project of this name and task is opened as it is."""
        from goldloop.client.rows import class_name, plain

        listed = classes if isinstance(classes, str) else [class_name(it) for it in classes]
        try:
            made = self.post("/projects", name=name, task=task, classes=listed, **plain(settings))
        except Conflict:
            same = (it for it in self.projects() if (it.name, it.task) == (name.strip(), task))
            if exist_ok and (found := next(same, None)):
                return found
            raise
        return self._opened(made)

    def _opened(self, view: Json) -> Project:
        from goldloop.client.project import Project

        return Project(self, view)
