"""Keeping a compact vector for every item. An import adds its own, and leaves the rest alone."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop.pool import items
from goldloop.store.states import Split
from goldloop.store.tables import Atlas, Import, Item, Project
from goldloop.workshop import vectors
from goldloop.workshop.vectors import Ids, Index, Segment
from goldloop_workers.jobs.encoders import features, weights
from goldloop_workers.jobs.encoders.features import Edition, size_of
from goldloop_workers.jobs.running import Run
from goldloop_workers.learning.atlas import compact
from goldloop_workers.learning.items import Items, of_arrays

SEGMENT_ITEMS = 32_768
ITEMS_AT_ONCE = 4096
# The projection is fitted again when the items have grown by this factor.
GROWTH = 1.5


class _Shards:
    """One source's embeddings of one import, read from front to back."""

    def __init__(self, run: Run, import_id: int, edition: Edition) -> None:
        self.run, self.import_id, self.edition = run, import_id, edition
        self.number, self.start, self.name = -1, 0, edition.name
        self.shard = np.zeros((0, 0), np.float32)

    def take(self, rows: Ids) -> Iterator[np.ndarray]:
        """Rows rise, also from one call to the next."""
        while len(rows):
            if inside := int(rows.searchsorted(self.start + len(self.shard))):
                yield self.shard[rows[:inside] - self.start]
                rows = rows[inside:]
                continue
            # An encoder's shards are all of one size, so some can be passed over.
            even = self.edition != features.OWN and len(self.shard)
            step = (int(rows[0]) - self.start) // even if even else 1
            self.number, self.start = self.number + step, self.start + step * len(self.shard)
            path = features.shard_path(
                self.run.project_id, self.import_id, self.edition, self.number
            )
            stored = of_arrays(self.run.store.files.arrays(path))
            self.name, self.shard = compact.mean_of_tokens(self.edition.name, stored)


@dataclass(frozen=True)
class _Reader:
    """The items of some imports, read in the order of their ids."""

    run: Run
    modality: str
    ids: dict[int, Ids]  # By import.
    shards: dict[int, list[_Shards]]

    def read(self, ids: Ids) -> tuple[Items, np.ndarray]:
        """The items, and which of them are in Test."""
        parts: dict[str, list[np.ndarray]] = {}
        for import_id, its in self.ids.items():
            rows = its.searchsorted(ids[(ids >= its[0]) & (ids <= its[-1])])
            for shards in self.shards[import_id]:
                for part in shards.take(rows):
                    parts.setdefault(shards.name, []).append(part)
        texts, test = contents(self.run, ids)
        embeddings = {name: np.concatenate(each) for name, each in parts.items()}
        return Items(texts, embeddings, self.modality), test


def contents(run: Run, ids: Ids) -> tuple[list[str], np.ndarray]:
    """In the order given: what the items hold, and which of them are in Test."""
    wanted = select(Item.id, Item.text, Item.split).where(Item.id.in_(ids.tolist()))
    with run.read() as (session, _):
        found = {row.id: row for row in session.connection().execute(wanted)}
    rows = [found[each] for each in ids.tolist()]
    return [row.text for row in rows], np.array([row.split == Split.TEST for row in rows])


def row_of(session: Session, project: Project) -> Atlas:
    if (atlas := session.get(Atlas, project.id)) is None:
        session.add(atlas := Atlas(project_id=project.id))
    return atlas


def update(run: Run) -> Index | None:
    """Bring the vectors up to date and publish them. None if there is nothing to make them of."""
    with run.read() as (session, project):
        editions, imports = _encoded(session, project)
        modality, atlas = project.modality or "text", session.get(Atlas, project.id)
        stored = (atlas.draft, atlas.vectors) if atlas else ()
        kept = [Index.model_validate(each) for each in stored if each]
    total = sum(map(size_of, imports))
    if not total or (modality == "image" and not editions):
        return None

    def reader(first: int) -> _Reader:
        """Of the imports that have items after the first so many."""
        ends = np.cumsum([size_of(each) for each in imports])
        with run.read() as (session, _):
            later = imports[ends.searchsorted(first, "right") :]
            ids = {each.id: features.item_ids(session, each.id) for each in later}
        shards = {each: [_Shards(run, each, edition) for edition in editions] for each in ids}
        return _Reader(run, modality, ids, shards)

    fitting = (each for each in kept if each.sources == editions and total < GROWTH * each.fitted)
    if (index := next(fitting, None)) is None:
        index = _fit(run, reader(0), editions)
    index = index.model_copy(deep=True)
    if index.count < total:
        _extend(run, index, reader(index.count), total)
    with run.write() as (session, project, _):
        atlas = row_of(session, project)
        atlas.vectors, atlas.draft = index.model_dump(), None
    for each in kept:
        outdated = [each.path(name) for name in each.segments if name not in index.segments]
        for path in outdated if each.folder == index.folder else [each.folder]:
            run.store.files.remove(path)
    return index


def _encoded(session: Session, project: Project) -> tuple[list[Edition], list[Import]]:
    """The frozen encoders in use, and the imports up to the first that they have not all read."""
    if not (imports := [e for e in items.imports(session, project) if size_of(e)]):
        return [], []
    editions = [s for s in features.usable(session, project)[0] if not weights.is_tuned(s.name)]
    covered = features.coverage(session, project)
    return editions, list(takewhile(lambda e: all(e.id in covered[s] for s in editions), imports))


def _fit(run: Run, reader: _Reader, editions: Sequence[Edition]) -> Index:
    ids, rng = np.concatenate(list(reader.ids.values())), np.random.default_rng(0)
    chosen = np.sort(rng.choice(ids, min(len(ids), compact.SAMPLE_ITEMS), replace=False))
    items, test = reader.read(chosen)
    order = rng.permutation(np.flatnonzero(test == test.all()))  # Test only if there is no more.
    sample = items.take(order)
    projection = compact.fit(sample)
    folder = f"projects/{run.project_id}/atlas/{secrets.token_hex(8)}"
    index = Index(folder=folder, sources=list(editions), fitted=len(ids))
    run.store.files.put_arrays(index.path("projection"), projection.arrays())
    centres = compact.find_cells(projection.project(sample))
    run.store.files.put_arrays(index.path("cells"), {"centres": centres, "sample": chosen[order]})
    return index


def _extend(run: Run, index: Index, reader: _Reader, total: int) -> None:
    files = run.store.files
    cells = files.arrays(index.path("cells"))
    records = contents(run, cells["sample"])[0] if reader.modality == "table" else []
    projection = compact.restore(files.arrays(index.path("projection")), reader.modality, records)
    ids = np.concatenate(list(reader.ids.values()))
    ids = ids[ids > index.last_item_id]
    while len(ids):
        # A last segment that is not full is written again, so that small imports do not add up.
        short = index.count % SEGMENT_ITEMS
        replaced = index.path(index.segments.pop()) if short else None
        parts: list[Segment] = [files.arrays(replaced)] if replaced else []
        added, ids = np.split(ids, [SEGMENT_ITEMS - short])
        for part in np.array_split(added, 1 + len(added) // ITEMS_AT_ONCE):
            items, test = reader.read(part)
            parts.append(vectors.pack(part, projection.project(items), test, cells["centres"]))
        index.count, index.last_item_id = index.count + len(added), int(added[-1])
        index.segments.append(name := str(index.count))
        joined = {key: np.concatenate([each[key] for each in parts]) for key in parts[0]}
        files.put_arrays(index.path(name), joined)
        if len(ids):
            with run.write() as (session, project, job):
                row_of(session, project).draft = index.model_dump()
                job.progress = 0.9 * index.count / total
            run.give_way()
