"""Reading one row for every request, where SQLAlchemy's own work would be seven parts in eight."""

from collections.abc import Mapping
from contextlib import closing
from functools import cache
from typing import Any

from sqlalchemy import Select
from sqlalchemy.sql.compiler import SQLCompiler

from goldloop.store.database import make_engine

# A crowd of requests would otherwise open connections, only to close them again.
POOL = {"pool_size": 4, "max_overflow": 0, "pool_use_lifo": True}


class Lookups:
    def __init__(self, url: str) -> None:
        # Ending a read on PostgreSQL is a rollback, at which psycopg forgets what it has prepared.
        self.engine = make_engine(url, POOL | {"isolation_level": "AUTOCOMMIT"})
        self._compiled = cache(self._compile)

    def _compile(self, query: Select[*tuple[Any, ...]]) -> SQLCompiler:
        return query.compile(self.engine)

    def first(self, query: Select[*tuple[Any, ...]], given: Mapping[str, Any]) -> Any:
        """For a query that is a constant. Values are the driver's, so SQLite's true is 1."""
        compiled = self._compiled(query)
        places = compiled.positiontup
        with closing(self.engine.raw_connection()) as line, closing(line.cursor()) as cursor:
            cursor.execute(compiled.string, [given[it] for it in places] if places else given)
            return cursor.fetchone()
