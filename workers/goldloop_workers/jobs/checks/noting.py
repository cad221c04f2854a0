"""Storing findings, so that one that is found again keeps its id and its dismissal."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import bindparam, delete, insert, select, update
from sqlalchemy.orm import Session

from goldloop.store.tables import Finding, FindingItem
from goldloop.workshop.findings import Fix
from goldloop_workers.jobs.running import Run

# Items in one transaction, and so the most of one finding. The next check finds the rest.
CHUNK = 5_000


def _digest(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=12).hexdigest()


@dataclass(frozen=True)
class Noted:
    kind: str
    message: str
    score: float
    fix: Fix | None
    # Item ids: those that the fix acts on, and the others.
    blamed: Sequence[int]
    others: Sequence[int] = ()
    suggested: str | None = None
    # Where it is about classes, their ids.
    classes: Sequence[int] = ()

    @cached_property
    def members(self) -> dict[int, bool]:
        others = dict.fromkeys(self.others[: CHUNK // 2], False)
        return others | dict.fromkeys(self.blamed[: CHUNK - len(others)], True)

    @cached_property
    def key(self) -> str:
        about = sorted(self.members) if self.fix else ()
        return _digest(self.kind, about, sorted(self.classes))

    @cached_property
    def columns(self) -> dict[str, Any]:
        said = {"message": self.message, "suggested": self.suggested, "fix": self.fix}
        said_of = said | {"score": round(self.score, 4), "size": len(self.members)}
        return said_of | {"digest": _digest(said_of, self.members)}


def replace(run: Run, kinds: Collection[str], found: Sequence[Noted]) -> None:
    """Make these the project's findings of some kinds. Dismissed ones stay, found or not."""
    with run.read() as (session, project):
        rows = session.connection().execute(
            select(Finding.key, Finding.id, Finding.digest, Finding.dismissed, Finding.size).where(
                Finding.project_id == project.id, Finding.kind.in_(kinds)
            )
        )
        old = {row.key: row for row in rows}
    fresh = {each.key: each for each in found}
    gone = [row for key, row in old.items() if key not in fresh and not row.dismissed]
    for some in _chunks([row.size for row in gone]):
        with run.write() as (session, _, _):
            ids = [row.id for row in gone[some]]
            session.execute(delete(FindingItem).where(FindingItem.finding_id.in_(ids)))
            session.execute(delete(Finding).where(Finding.id.in_(ids)))
    same = {key for key in fresh if key in old and old[key].digest == fresh[key].columns["digest"]}
    changed = [each for key, each in fresh.items() if key not in same]
    for some in _chunks([len(each.members) for each in changed]):
        with run.write() as (session, _, _):
            ids_by_key = {each.key: old[each.key].id for each in changed[some] if each.key in old}
            _write(session, run.project_id, changed[some], ids_by_key)


def _chunks(sizes: Sequence[int]) -> Iterator[slice]:
    start = load = 0
    for end, size in enumerate(sizes, 1):
        load += size + 3  # Its own row costs as much as a few items.
        if load >= CHUNK or end == len(sizes):
            yield slice(start, end)
            start, load = end, 0


def _write(session: Session, project_id: int, noted: Sequence[Noted], ids: dict[str, int]) -> None:
    execute = session.connection().execute
    new = [
        each.columns | {"project_id": project_id, "kind": each.kind, "key": each.key}
        for each in noted
        if each.key not in ids
    ]
    if again := [each.columns | {"row": ids[each.key]} for each in noted if each.key in ids]:
        execute(update(Finding).where(Finding.id == bindparam("row")), again)
        execute(delete(FindingItem).where(FindingItem.finding_id.in_(ids.values())))
    if new:
        ids = ids | dict(execute(insert(Finding).returning(Finding.key, Finding.id), new).all())
    members = [
        {"finding_id": ids[each.key], "item_id": item_id, "blamed": blamed}
        for each in noted
        for item_id, blamed in each.members.items()
    ]
    if members:
        execute(insert(FindingItem), members)
