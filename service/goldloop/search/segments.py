"""A project's index is a list of segments. What they lack is read from the database as needed."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from goldloop import jobs, projects
from goldloop.pool import items
from goldloop.search import facts, text
from goldloop.search.postings import Arrays, Ids, Mask, mask
from goldloop.store import Store
from goldloop.store.files import Files
from goldloop.store.states import JobState
from goldloop.store.tables import Item, Job, Project, Segment, StaleItem

# Text never changes, so it is indexed apart from facts, which do.
Kind = Literal["facts", "text"]
BUILD: dict[Kind, Callable[[Session, Project, Ids], Arrays]] = {
    "facts": facts.build,
    "text": text.build,
}
# The most in one segment. Its items are numbered in 16 bits.
ITEMS = 65_536
CHARACTERS = 6_000_000
# A request reads up to so many items that the index lacks. Of more, it reads a few and says so.
MOST_READ = 20_000
FEW_READ = 1_000
# Workers index a project again once so many of its items have changed.
STALE_ITEMS = 300
RETRY_SECONDS = 600
# Between two indexings, so many times what the first took.
RESTS, LONGEST_REST_SECONDS = 10, 15

# A segment, and which of its items no later one holds.
Part = tuple[Arrays, Mask]


def folder(project_id: int) -> str:
    return f"projects/{project_id}/search"


def stored(session: Session, project: Project, kind: Kind) -> Sequence[Segment]:
    mine = select(Segment).where(Segment.project_id == project.id, Segment.kind == kind)
    return session.scalars(mine.order_by(Segment.id)).all()


@lru_cache(maxsize=256)
def _load(files: Files, path: str) -> Arrays:
    return files.mapped(path)


@lru_cache(maxsize=16)
def _parts(files: Files, paths: tuple[str, ...]) -> list[Part]:
    loaded = [_load(files, path) for path in paths]
    seen, parts = mask(max((each["ids"][-1] + 1 for each in loaded), default=0)), []
    for each in reversed(loaded):
        parts.append((each, ~seen[each["ids"]]))
        seen[each["ids"]] = True
    return parts[::-1]


def parts(files: Files, rows: Sequence[Segment], without: Ids) -> list[Part]:
    found = _parts(files, tuple(row.path for row in rows))
    if not (len(without) and rows):
        return list(found)
    kept = ~mask(max(rows[-1].last_item_id, int(without.max())) + 1, without)
    return [(each, alive & kept[each["ids"]]) for each, alive in found]


def added(session: Session, project: Project, kind: Kind, after: int, most: int) -> Ids:
    """The ids of the next published items, up to `most` or a segment's worth of text."""
    if after >= project.last_item_id:
        return np.zeros(0, np.int64)
    # The sum keeps the planner on the order of ids.
    mine = (Item.project_id + 0 == project.id, Item.id > after, Item.id <= project.last_item_id)
    size = func.length(Item.text) if kind == "text" else Item.id * 0
    query = select(Item.id, size).where(*mine).order_by(Item.id).limit(most)
    found = np.array(list(map(tuple, session.connection().execute(query))), np.int64).reshape(-1, 2)
    return found[: found[:, 1].cumsum().searchsorted(CHARACTERS) + 1, 0].copy()


def stale(session: Session, project: Project, after: int, most: int) -> dict[int, int]:
    """By the id of each changed item, how often it has changed."""
    mine = (StaleItem.project_id == project.id, StaleItem.item_id > after)
    query = select(StaleItem.item_id, StaleItem.changes).where(*mine).order_by(StaleItem.item_id)
    return dict(session.connection().execute(query.limit(most)).all())


@dataclass
class Reading:
    """Yields the parts of one kind as of now. Each item is in one of them."""

    store: Store
    session: Session
    project: Project
    # Read all that the index lacks, however long that takes: for jobs.
    thorough: bool
    # How many items were missed, or seen as they were before a change.
    behind: int = 0

    def __call__(self, kind: Kind) -> Iterator[Part]:
        session, project = self.session, self.project
        most = 2**62 if self.thorough else MOST_READ
        # Read first: a job drops these marks only after it has published their segment.
        waiting = self._count_stale(most) if kind == "facts" else 0
        marks = stale(session, project, 0, most) if 0 < waiting <= most else {}
        rows = stored(session, project, kind)
        last = rows[-1].last_item_id if rows else 0
        changed = np.array([each for each in marks if each <= last], np.int64)
        found = parts(self.store.files, rows, changed)
        yield from found
        for start in range(0, len(changed), ITEMS):
            yield self._fresh(kind, changed[start : start + ITEMS])
        missing = 0
        if last < project.last_item_id:
            indexed = len(changed) + sum(int(alive.sum()) for _, alive in found)
            missing = items.split_sizes(session, project).total() - indexed
            count = ITEMS if missing <= most else FEW_READ
            while len(ids := added(session, project, kind, last, count)):
                yield self._fresh(kind, ids)
                last, missing = int(ids[-1]), missing - len(ids)
                if not self.thorough:
                    break
        missing = max(missing, 1) if last < project.last_item_id else 0
        self.behind = max(self.behind, missing, waiting * (waiting > most))

    def _count_stale(self, most: int) -> int:
        some = select(StaleItem.item_id).where(StaleItem.project_id == self.project.id)
        counted = select(func.count()).select_from(some.limit(most + 1).subquery())
        return self.session.scalars(counted).one()

    def _fresh(self, kind: Kind, ids: Ids) -> Part:
        return BUILD[kind](self.session, self.project, ids), np.ones(len(ids), dtype=bool)


def start(session: Session, project: Project) -> Job:
    return jobs.ensure(session, project, jobs.Kind.INDEX, "Index the items for search")


def keep_up(store: Store) -> None:
    """Have every project indexed in which enough has changed."""
    changed = select(StaleItem.project_id).group_by(StaleItem.project_id)
    with store.read() as session:
        many = session.scalars(changed.having(func.count() >= STALE_ITEMS)).all()
        due = [each for each in many if _has_rested(session, each)]
    for project_id in due:
        with store.write(synced=False) as session:
            start(session, projects.lock(session, project_id))


def _has_rested(session: Session, project_id: int) -> bool:
    last = jobs.latest(session, session.get_one(Project, project_id), jobs.Kind.INDEX)
    if last is None or last.finished_at is None:
        return last is None
    # While people label, it is out of date again as soon as it ends.
    rest = RESTS * (last.finished_at - (last.started_at or last.finished_at))
    rest = RETRY_SECONDS if last.state == JobState.FAILED else min(rest, LONGEST_REST_SECONDS)
    return time.time() - last.finished_at >= rest
