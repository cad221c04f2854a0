"""A project's items as arrays. Imports never change, so a worker keeps these between rounds."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import numpy.typing as npt
from sqlalchemy import select

from goldloop.store import Store
from goldloop.store.tables import Features, Import, Item, Split
from goldloop_workers.jobs import features, weights
from goldloop_workers.jobs.features import Source
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.pool import Pool, prepare_pool

Ids = npt.NDArray[np.int64]

WARM_PROJECTS = 6


@dataclass(frozen=True)
class Part:
    """The items of one split, in the order of their ids."""

    ids: Ids
    items: Items
    # A fine-tuned encoder's embeddings. They stay out of `items`, which the frozen model sees.
    tuned: npt.NDArray[Any] | None = None

    @cached_property
    def pool(self) -> Pool:
        return prepare_pool(self.items)

    def has(self, item_ids: Sequence[int] | Ids) -> npt.NDArray[np.bool_]:
        return np.isin(np.asarray(item_ids, dtype=np.int64), self.ids)

    def rows(self, item_ids: Sequence[int] | Ids) -> Ids:
        """The rows of those items that are here."""
        wanted = np.asarray(item_ids, dtype=np.int64)
        return np.searchsorted(self.ids, wanted[self.has(wanted)])


def part(store: Store, imports: Sequence[Import], split: Split, sources: Sequence[Source]) -> Part:
    """Only the latest of each split is kept, since every import outdates the one before."""
    kept = _shelf(store, imports[0].project_id)
    holders = [each for each in imports if each.counts.get(split)]
    key = ([each.id for each in holders], list(sources))
    if split not in kept or kept[split][0] != key:
        kept.pop(split, None)
        kept[split] = key, _load(store, holders, split, sources)
    return kept[split][1]


@lru_cache(maxsize=WARM_PROJECTS)
def _shelf(store: Store, project_id: int) -> dict[Split, tuple[object, Part]]:
    return {}


def _load(store: Store, imports: Sequence[Import], split: Split, sources: Sequence[Source]) -> Part:
    ids: list[int] = []
    texts: list[str] = []
    # For each import, which of its items are in the split.
    masks = {}
    with store.read() as session:
        for upload in imports:
            mine = Item.import_id == upload.id
            flags = session.scalars(select(Item.split == split).where(mine).order_by(Item.id))
            masks[upload] = np.fromiter(flags, dtype=bool)
            rows = select(Item.id, Item.text).where(mine, Item.split == split).order_by(Item.id)
            for item_id, text in session.connection().execute(rows):
                ids.append(item_id)
                texts.append(text)
    embeddings = {
        source.name: _vectors(store, masks, source, len(ids)) for source in sources if ids
    }
    tuned = [embeddings.pop(name) for name in list(embeddings) if weights.is_tuned(name)]
    return Part(np.array(ids, dtype=np.int64), Items(texts, embeddings), *tuned)


def _vectors(
    store: Store, masks: dict[Import, npt.NDArray[np.bool_]], source: Source, count: int
) -> npt.NDArray[Any]:
    """Gathered in a nameless local file and mapped, since a round reads only a few rows."""
    with tempfile.TemporaryFile(dir=store.settings.home) as file:
        for upload, mask in masks.items():
            with store.read() as session:
                shards = session.get_one(Features, (upload.id, source.name)).shards
            for number in range(shards):
                path = features.shard_path(upload.project_id, upload.id, source, number)
                shard = store.files.arrays(path)["vectors"]
                file.write(shard[mask[: len(shard)]].tobytes())
                mask = mask[len(shard) :]
        file.flush()
        return np.asarray(np.memmap(file, shard.dtype, "c", shape=(count, shard.shape[1])))
