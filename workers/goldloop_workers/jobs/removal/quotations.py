"""Taking an erased item's words out of what people and jobs wrote about anything else."""

import re
from collections.abc import Collection
from typing import Any

from sqlalchemy import select, update

from goldloop.pool.erasure import ERASED
from goldloop.scheme import class_writing
from goldloop.store import ownership
from goldloop.store.tables import Base
from goldloop_workers.jobs.running import Run

# Shorter words, such as the id 12, would be found where they mean something else.
FEWEST_CHARACTERS = 8
COLUMNS = {
    "projects": ["guidelines"],
    "classes": ["definition", "examples"],
    "revisions": ["changes", "reason"],
    "imports": ["file_name", "source", "sources", "options"],
    "sources": ["name"],
    "flags": ["note", "reply"],
    "reviews": ["note"],
    "exclusions": ["note"],
    "findings": ["message", "suggested"],
    "jobs": ["message", "error", "result", "arguments"],
    "rounds": ["inputs"],
    "releases": ["note", "state", "contents", "card"],
}
# Within JSON, only what lies under these is prose. The rest is names and paths, which must hold.
PROSE = (
    *("summary", "guidelines", "definition", "examples", "changes", "note"),
    *("file_name", "source", "sources"),
)


class Quotations:
    def __init__(self, contents: Collection[str], names: Collection[str]) -> None:
        self._contents = {each.strip().casefold() for each in contents}
        found = {each.strip() for each in (*contents, *names)}
        words = sorted((it for it in found if len(it) >= FEWEST_CHARACTERS), key=len, reverse=True)
        either = "|".join(map(re.escape, words)) or "(?!)"
        self._pattern = re.compile(f"(?<![a-z0-9])(?:{either})(?![a-z0-9])", re.IGNORECASE)

    def without(self, value: Any, key: str, *, prose: bool) -> Any:
        prose |= key in PROSE
        if isinstance(value, dict):
            return {name: self.without(it, name, prose=prose) for name, it in value.items()}
        if isinstance(value, list):
            kept = [it for it in value if key != "examples" or not self._is_part(it)]
            return [self.without(it, "", prose=prose) for it in kept]
        return self._pattern.sub(ERASED, value) if prose and isinstance(value, str) else value

    def _is_part(self, example: str) -> bool:
        """An example may have been cut short."""
        words = example.strip("… ").casefold()
        long = len(words) >= FEWEST_CHARACTERS
        return words in self._contents or (long and any(words in it for it in self._contents))

    def remove(self, run: Run) -> None:
        for name, columns in COLUMNS.items():
            table = Base.metadata.tables[name]
            wanted = select(*table.c[tuple(columns)])
            theirs = wanted.add_columns(*table.primary_key)
            theirs = theirs.where(ownership.owned(table, run.project_id))
            with run.read() as (session, _):
                rows = session.execute(theirs.execution_options(yield_per=1_000)).mappings()
                quoting = [row for row in rows if self._changes(row, columns)]
            for row in quoting:
                same = [column == row[column.name] for column in table.primary_key]
                with (
                    run.write() as (session, project, _),
                    # Processes keep the classes until their version moves.
                    class_writing.revising(session, project, run.arguments["user_id"]),
                ):
                    # Read again, since someone may have edited it meanwhile.
                    now = session.execute(wanted.where(*same)).mappings().first()
                    if changes := now and self._changes(now, columns):
                        session.execute(update(table).where(*same).values(changes))
                        session.expire_all()

    def _changes(self, row: Any, columns: list[str]) -> dict[str, Any]:
        new = {it: self.without(row[it], it, prose=isinstance(row[it], str)) for it in columns}
        return {name: value for name, value in new.items() if value != row[name]}
