"""A project's items as arrays. Imports never change, so a worker keeps these between rounds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import numpy.typing as npt
from sqlalchemy import select

from goldloop.store import Store
from goldloop.store.states import Split
from goldloop.store.tables import Features, Import, Item, Project
from goldloop_workers.jobs.encoders import features, weights
from goldloop_workers.jobs.encoders.features import Edition
from goldloop_workers.learning.gathering import gather
from goldloop_workers.learning.items import Embeddings, Items, of_arrays, predicate_rows
from goldloop_workers.learning.learners import learner
from goldloop_workers.learning.model import Prepared

Ids = npt.NDArray[np.int64]

WARM_PROJECTS = 6


@dataclass(frozen=True)
class Part:
    """The items of some splits, in the order of their ids."""

    ids: Ids
    items: Items
    task: str
    _prepared: dict[str, Prepared] = field(default_factory=dict)

    @property
    def pool(self) -> Prepared:
        return self.prepared(self.task)

    def prepared(self, task: str) -> Prepared:
        if task not in self._prepared:
            self._prepared[task] = learner(task).prepare(self.items)
        return self._prepared[task]

    def has(self, item_ids: Sequence[int] | Ids) -> npt.NDArray[np.bool_]:
        return np.isin(np.asarray(item_ids, dtype=np.int64), self.ids)

    def rows(self, item_ids: Sequence[int] | Ids) -> Ids:
        """The rows of those items that are here."""
        wanted = np.asarray(item_ids, dtype=np.int64)
        return np.searchsorted(self.ids, wanted[self.has(wanted)])

    def take(self, rows: Ids) -> Part:
        return Part(self.ids[rows], self.items.take(rows), self.task)


@dataclass(frozen=True)
class Corpus:
    """Some of a project's imports, as some of its encoders saw them."""

    store: Store
    project: Project
    imports: Sequence[Import]
    editions: Sequence[Edition]

    def part(self, *splits: Split) -> Part:
        """Only the latest of each is kept, since every import outdates the one before."""
        kept = _shelf(self.store, self.project.id)
        holders = [each for each in self.imports if any(map(each.counts.get, splits))]
        key = (
            [(each.id, each.counts) for each in holders],
            list(self.editions),
            self.project.erased_at,
        )
        if splits not in kept or kept[splits][0] != key:
            kept.pop(splits, None)
            kept[splits] = key, self._load(holders, splits)
        return kept[splits][1]

    def whole(self) -> Part:
        """Every split, for a job that is too rare to keep it."""
        return self._load(self.imports, list(Split))

    def _load(self, imports: Sequence[Import], splits: Sequence[Split]) -> Part:
        ids: list[int] = []
        texts: list[str] = []
        predicates = []
        # For each import, which of its items are in them.
        masks = {}
        with self.store.read() as session:
            for upload in imports:
                mine = Item.import_id == upload.id
                flags = session.scalars(
                    select(Item.split.in_(splits)).where(mine).order_by(Item.id)
                )
                masks[upload] = np.fromiter(flags, dtype=bool)
                rows = select(Item.id, Item.text, Item.predicate).where(
                    mine, Item.split.in_(splits)
                )
                for item_id, text, predicate in session.connection().execute(
                    rows.order_by(Item.id)
                ):
                    ids.append(item_id)
                    texts.append(text)
                    predicates.append(predicate)
        embeddings = {
            edition.name: gather(self._shards(masks, edition), self.store.settings.home)
            for edition in self.editions
            if ids
        }
        tuned = next((embeddings.pop(n) for n in list(embeddings) if weights.is_tuned(n)), None)
        modality = self.project.modality or "text"
        items = Items(texts, embeddings, modality, tuned, predicate_rows(predicates))
        return Part(np.array(ids, dtype=np.int64), items, self.project.task)

    def _shards(
        self, masks: dict[Import, npt.NDArray[np.bool_]], edition: Edition
    ) -> Iterator[Embeddings]:
        for upload, mask in masks.items():
            with self.store.read() as session:
                shards = session.get_one(Features, (upload.id, edition.name)).shards
            for number in range(shards):
                path = features.shard_path(upload.project_id, upload.id, edition, number)
                shard = of_arrays(self.store.files.arrays(path))
                yield shard[mask[: len(shard)]]
                mask = mask[len(shard) :]


@lru_cache(maxsize=WARM_PROJECTS)
def _shelf(store: Store, project_id: int) -> dict[tuple[Split, ...], tuple[object, Part]]:
    return {}
