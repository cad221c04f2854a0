"""The indexing job: a segment for each batch of items that are new or have changed."""

import secrets
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from sqlalchemy import delete, select

from goldloop.pool import items
from goldloop.search import segments
from goldloop.search.postings import Ids
from goldloop.search.segments import Kind
from goldloop.store.tables import Segment, StaleItem
from goldloop_workers.jobs.running import Run, finish

# A larger segment is not read again only to have one file fewer.
SMALL_BYTES = 8_000_000


def index_project(run: Run) -> None:
    _remove_unused(run)
    while any([_add_new(run, kind) for kind in segments.BUILD]):  # noqa: C419
        run.give_way()
    after = 0
    while True:
        with run.read() as (session, project):
            marks = segments.stale(session, project, after, segments.ITEMS)
        if not marks:
            break
        _write(run, "facts", np.array(list(marks), np.int64), new=False)
        _unmark(run, marks)
        after = max(marks)
    with run.write_aside() as (session, job):
        finish(session, job, "The index is up to date.")


def _remove_unused(run: Run) -> None:
    """Left until the next job, since a request may have been about to open them."""
    with run.read() as (session, project):
        used = set(session.scalars(select(Segment.path).where(Segment.project_id == project.id)))
    for path in set(run.store.files.inside(segments.folder(project.id))) - used:
        run.store.files.remove(path)


def _add_new(run: Run, kind: Kind) -> bool:
    with run.read() as (session, project):
        rows = segments.stored(session, project, kind)
        after = rows[-1].last_item_id if rows else 0
        ids = segments.added(session, project, kind, after, segments.ITEMS)
        marks = segments.stale(session, project, after, len(ids)) if kind == "facts" else {}
    if len(ids):
        _write(run, kind, ids, new=True)
        _unmark(run, {item_id: marks[item_id] for item_id in marks if item_id <= ids[-1]})
    return bool(len(ids))


def _write(run: Run, kind: Kind, ids: Ids, *, new: bool) -> None:
    """Segments with no more than twice as many items join it, so that they stay few."""
    with run.read() as (session, project):
        rows = segments.stored(session, project, kind)
        last = int(ids[-1]) if new else rows[-1].last_item_id if rows else 0
        # A changed item that has no segment yet is read when it gets one.
        if not len(ids := ids[ids <= last]):
            return
        parts = zip(rows, segments.parts(run.store.files, rows, ids), strict=True)
        joined, held = [], len(ids)
        for row, (arrays, alive) in sorted(parts, key=lambda part: part[1][1].sum()):
            more = arrays["ids"][alive]
            held += len(more)
            small = sum(each.nbytes for each in arrays.values()) < SMALL_BYTES
            if not len(more) or (
                small and len(more) <= min(2 * len(ids), segments.ITEMS - len(ids))
            ):
                ids = np.sort(np.r_[ids, more])
                joined.append(row.id)
        built = segments.BUILD[kind](session, project, ids)
        total = items.split_sizes(session, project).total()
    path = f"{segments.folder(project.id)}/{kind}-{secrets.token_hex(8)}"
    run.store.files.put_arrays(path, built)
    with run.write_aside() as (session, job):
        session.add(Segment(project_id=project.id, kind=kind, path=path, last_item_id=last))
        session.flush()
        session.execute(delete(Segment).where(Segment.id.in_(joined)))
        if kind == "text":
            job.progress = min(held / max(total, 1), 1.0)


def _unmark(run: Run, marks: Mapping[int, int]) -> None:
    """An item that has changed again since its mark was read stays marked."""
    by_count = defaultdict(list)
    for item_id, changes in marks.items():
        by_count[changes].append(item_id)
    for changes, ids in by_count.items():
        for chunk in run.chunks(ids):
            mine = StaleItem.project_id == run.project_id
            same = select(StaleItem.item_id).where(
                mine, StaleItem.item_id.in_(chunk), StaleItem.changes == changes
            )
            # A mark that is locked is changing, and waiting for it could end in a deadlock.
            unchanged = StaleItem.item_id.in_(same.with_for_update(skip_locked=True))
            with run.write_aside() as (session, _):
                session.connection().execute(delete(StaleItem).where(mine, unchanged))
