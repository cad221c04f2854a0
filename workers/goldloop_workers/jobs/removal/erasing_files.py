"""The files that hold something of erased items. Doing any of this twice does no harm."""

import time
from collections.abc import Iterator, Sequence

import numpy as np
from sqlalchemy import delete, select, update

from goldloop.formats.rows import Record
from goldloop.jobs import Kind
from goldloop.models import packages
from goldloop.outputs import archives, export_records, releases
from goldloop.pool import attributes, items
from goldloop.store import copies
from goldloop.store.files import Files
from goldloop.store.states import UNFINISHED, JobState, Split
from goldloop.store.tables import Atlas, Features, Import, Item, Job, Release, Round, Segment
from goldloop_workers.jobs.encoders import features
from goldloop_workers.jobs.exports import releasing
from goldloop_workers.jobs.rounds.corpus import Ids
from goldloop_workers.jobs.running import Run
from goldloop_workers.learning.items import Ragged, of_arrays

PAIRS = attributes.HEADINGS[attributes.Name.PAIR][0]
OUTDATED = "An item has been erased since, so its file is gone. Start it again."


def remove_uploads(run: Run, import_ids: Sequence[int]) -> int:
    """No row can be cut out of just any file, so each that may hold one goes. Returns how many.

    Those are the items' own, those that added none, and later ones that repeated any item
    or whose jobs are too old to say.
    """
    with run.write() as (session, project, _):
        mine = select(Job).filter_by(project_id=project.id)
        found = session.scalars(mine.where(Job.kind.in_([Kind.IMPORT, Kind.PREDICTIONS]))).all()
        harmless, paths = set(), set()
        for job in found:
            import_id = job.arguments.get("import_id")
            if job.state in UNFINISHED:
                harmless.add(import_id)
            elif not import_id:  # Predictions, or a dry run.
                paths.add(job.arguments.get("dry_run", job.arguments)["path"])
            elif job.result and job.result["added"] and not job.result["skipped"]:
                harmless.add(import_id)
        uploads = session.scalars(select(Import).filter_by(project_id=project.id)).all()
        harmless |= {it.id for it in uploads if it.published and it.id < min(import_ids)}
        paths |= {it.path for it in uploads if it.id in import_ids or it.id not in harmless}
        for each in uploads:
            if each.path in paths and not each.erased_at:
                each.erased_at, each.digest = time.time(), ""
    kept = [path for path in paths if run.store.files.exists(path)]
    for path in kept:
        run.store.files.remove(path)
    return len(kept)


def blank_embeddings(run: Run, import_id: int, item_ids: Ids) -> None:
    """Shards hold items by their places, so theirs become zeros."""
    files = run.store.files
    with run.write() as (session, _, _):
        # An encoding that was cut short starts again, since its shards may have gaps.
        session.execute(delete(Features).filter_by(import_id=import_id, complete=False))
    with run.read() as (session, _):
        erased = np.isin(features.item_ids(session, import_id), item_ids)
        encoded = session.scalars(select(Features).filter_by(import_id=import_id)).all()
    stored = files.inside(f"projects/{run.project_id}/features")
    theirs = {path for path in stored if features.import_of(path) == import_id}
    for each in encoded:
        edition, left = features.Edition(each.encoder, each.revision), erased
        for number in range(each.shards):
            theirs.discard(path := features.shard_path(run.project_id, import_id, edition, number))
            if left.any():
                left = blank_shard(files, path, left)
    # Of an encoder's earlier revision, or of an encoding that was cut short.
    for path in theirs:
        files.remove(path)


def blank_shard(files: Files, path: str, erased: np.ndarray) -> np.ndarray:
    """Takes which items are erased from this shard on, and returns that for the next."""
    arrays = files.arrays(path)
    here, rest = np.split(erased, [len(shard := of_arrays(arrays))])
    if here.any():
        vectors = arrays["vectors"].copy()
        vectors[np.repeat(here, shard.lengths) if isinstance(shard, Ragged) else here] = 0
        files.put_arrays(path, arrays | {"vectors": vectors})
    return rest


def remove_derived(run: Run, import_ids: Sequence[int]) -> None:
    """The search index, the map, archives, comparisons, and models that have read the items."""
    with run.write() as (session, project, _):
        for table in (Segment, Atlas):
            session.execute(delete(table).filter_by(project_id=project.id))
        made = update(Job).filter_by(project_id=project.id, state=JobState.DONE)
        made = made.where(Job.kind.in_([Kind.PACK, Kind.COMPARE]))
        session.execute(made.values(state=JobState.FAILED, error=OUTDATED, result=None))
    folders = [f"projects/{project.id}/{each}" for each in copies.DERIVED_FOLDERS]
    with run.read() as (session, _):
        for played in session.scalars(select(Round).filter_by(project_id=project.id)):
            if not set(import_ids).isdisjoint(played.inputs["imports"]):
                folders.append(packages.folder(played))
    for folder in (*folders, archives.folder(project.id)):
        run.store.files.remove(folder)


def rewrite_releases(run: Run, item_ids: Sequence[int]) -> None:
    """A release has every item that there was, oldest first, so each is found by its place."""
    with run.read() as (session, project):
        frozen = session.scalars(select(Release).filter_by(project_id=project.id)).all()
        every = select(Item.id).where(items.published(project))
        ids = np.sort(np.fromiter(session.scalars(every) if frozen else (), np.int64))
        now = export_records.read(session, project, list(Split), sorted(item_ids))
        blanks = dict(zip(ids.searchsorted(sorted(item_ids)).tolist(), now, strict=True))
    for release in frozen:
        if min(blanks) < sum(release.contents["sizes"].values()):
            file_name = releasing.write(run, _blanked(run, release, blanks))
            about = release.contents["about"] | {"has_excluded": True}
            with run.write() as (session, _, _):
                row = session.get_one(Release, release.id)
                row.file_name, row.contents = file_name, row.contents | {"about": about}
            release.file_name = file_name
    named = {releases.path(project.id, each.file_name) for each in frozen}
    for path in set(run.store.files.inside(releases.path(project.id, "").rstrip("/"))) - named:
        run.store.files.remove(path)


def _blanked(run: Run, release: Release, blanks: dict[int, Record]) -> Iterator[Record]:
    once = enumerate(releases.records(run.store, release))
    # The pair of a seed and an item that derives from it is named after both.
    derived = tuple(f"{record['id']}+" for place, record in once if place in blanks)
    for place, record in enumerate(releases.records(run.store, release)):
        if place in blanks:
            record = blanks[place] | {"split": record["split"]}
        elif isinstance(pairs := record.get("extra", {}).get(PAIRS), list):
            record["extra"][PAIRS] = [it for it in pairs if not str(it).startswith(derived)]
        yield record
