"""An import's second pass: write its items, answers and labels, unseen, a chunk at a time."""

import random
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sqlalchemy import delete, exists, select
from sqlalchemy.orm import Session

from goldloop import jobs
from goldloop.crowd import sources
from goldloop.formats.rows import Row
from goldloop.labelling import labels, slots
from goldloop.pool import attributes, new_classes
from goldloop.pool.imports import ImportOptions
from goldloop.scheme import classes
from goldloop.store.inserting import insert_many, new_item_ids
from goldloop.store.states import MACHINES, ItemState, Origin, Split, Tier
from goldloop.store.tables import Answer, Attribute, Import, Item, Label, Project, Source
from goldloop_workers.jobs.imports.placing import Draw
from goldloop_workers.jobs.imports.survey import Survey
from goldloop_workers.jobs.running import Run, Superseded

REMOVED_AT_ONCE = 1_000
# Of a larger import, about so many come first in an exactly random order. The rest follow in
# random lots, each in the file's order, since every random key rewrites a page of its index.
SHUFFLED = 20_000
LOTS = 16
MOST_REMEMBERED = 10_000
MAX_NAME_CHARACTERS = 200

_MACHINES = frozenset(map(str, MACHINES))
_LABEL = ("split", "accepted", "slots", "tier", "confidence", "origin", "priority")

# Answers as their source's id, value and slots, and the columns of the label that they make.
Said = tuple[list[tuple[int, Any, slots.Slots]], labels.Columns | None]


@dataclass
class Written:
    test_rate: float
    counts: Counter[str] = field(default_factory=Counter)
    generated: Counter[str] = field(default_factory=Counter)
    labelled: int = 0
    last_item_id: int = 0
    shards: int = 0


def remove_unpublished(run: Run) -> None:
    """Clear away what a failed, crashed or cancelled import wrote."""
    while True:
        with run.write() as (session, project, _):
            unfinished = select(Import.id).where(Import.project_id == project.id, ~Import.published)
            left = select(Item.id).where(Item.import_id.in_(unfinished)).limit(REMOVED_AT_ONCE)
            if not (ids := session.scalars(left).all()):
                silent = delete(Source).where(~exists().where(Answer.source_id == Source.id))
                session.execute(silent.filter_by(project_id=project.id, origin=Origin.IMPORT))
                return
            for table in (Label, Answer, Attribute):
                session.execute(delete(table).where(table.item_id.in_(ids)))
            session.execute(delete(Item).where(Item.id.in_(ids)))
        # Other writers take their turn.
        time.sleep(0.005)


class Writer:
    """It prepares each chunk before its transaction, for which annotators on SQLite must wait."""

    def __init__(
        self, run: Run, upload: Import, options: ImportOptions, found: Survey, draw: Draw
    ) -> None:
        self.run, self.upload, self.options, self.found = run, upload, options, found
        self.written, self._place = Written(draw.rate), draw.placer()
        # Labels and unlabelled items are drawn apart, so each have their own share.
        self._shuffled_labels = SHUFFLED / max(found.new_with_labels, 1)
        self._shuffled_items = SHUFFLED / max(found.new - found.new_with_labels, 1)
        self._file_sources: dict[Origin, int] = {}
        self._remembered: dict[object, Said] = {}

    def settle(self, chunk: Iterable[Row]) -> tuple[list[Row], list[float], list[bool]]:
        """Split and count the rows. Returns them, their positions, and which are drawn."""
        found, written, derived = self.found, self.written, self.found.derivation.links
        rows, positions, draws, gold = [], [], [], self.options.gold
        for row in chunk:
            if row.id not in derived:
                position, drawn = self._place(row)
            elif found.derivation.inherit(row):
                # Among the pool's positions, which lie above the test sample's.
                position, drawn = random.uniform(written.test_rate, 1), False
                written.generated[row.split or "train"] += 1
                found.note_source(row, attributes.of(row.extra), self.upload)
            else:
                continue
            if machine := row.origin in _MACHINES:
                row.labels = () if drawn or row.split != "train" else row.labels
            row.gold = (row.gold or gold) and bool(row.labels) and not machine
            if drawn:
                row.split = "test"
            elif row.split == "test" and not row.gold:
                # What the user has checked counts at once, ahead of items that still need work.
                position += 1
            rows.append(row)
            positions.append(position)
            draws.append(drawn)
        written.counts.update([row.split or "train" for row in rows])
        written.labelled += sum([1 for row in rows if row.labels])
        return rows, positions, draws

    def write(self, chunks: Iterable[list[Row]], progress: float) -> None:
        """The job's progress goes on from `progress`."""
        self._prepare()
        found, written, project_id = self.found, self.written, self.run.project_id
        for rows, positions, drawn in map(self.settle, chunks):
            if not rows:
                continue
            self._keep_embeddings(rows)
            columns = self._item_columns(rows, positions) | {"drawn": drawn}
            described = [
                attributes.of_item(found.modality, row.text, row.extra)
                for row in (rows if found.has_attributes else ())
            ]
            said = [self._said(row) if row.labels or row.opinions else None for row in rows]
            # Nobody else touches these rows, so the project is not locked and annotators go on.
            with self.run.store.write(synced=False) as session:
                project = session.get_one(Project, project_id)
                ids = new_item_ids(session, len(rows))
                whose = {"project_id": project_id, "import_id": self.upload.id}
                insert_many(session, Item, {"id": ids} | columns, **whose)
                attributes.index(session, project, dict(zip(ids, described, strict=False)))
                self._insert_said(session, [it for it in zip(ids, said, strict=True) if it[1]])
                written.last_item_id = ids[-1]
                if (job := jobs.held(session, self.run.job_id, self.run.attempt)) is None:
                    raise Superseded
                job.progress = progress + (1 - progress) * written.counts.total() / found.new

    def _prepare(self) -> None:
        with self.run.write() as (session, project, _):
            self._scheme = new_classes.reserve(session, project, self.found.new_classes.values())
            self._version = project.version + (self._scheme is not classes.scheme(session, project))
            named = select(Source.name, Source.id).filter_by(project_id=project.id, annotator=True)
            ids, self._annotators = dict(session.execute(named).all()), {}
            for given in sorted(self.found.annotators):
                name = " ".join(given.split())[:MAX_NAME_CHARACTERS] or "Unnamed"
                if name not in ids:
                    ids[name] = sources.add(
                        session, project, Origin.IMPORT, name, annotator=True
                    ).id
                self._annotators[given] = ids[name]
            self._voices = sources.voices(session, project)

    def _keep_embeddings(self, rows: Sequence[Row]) -> None:
        if self.found.embedding_width:
            from goldloop_workers.jobs.encoders import features

            vectors = np.array([row.embedding for row in rows], dtype=np.float32)
            shard = (self.run.project_id, self.upload.id, features.OWN, self.written.shards)
            self.run.store.files.put_arrays(features.shard_path(*shard), {"vectors": vectors})
            self.written.shards += 1

    def _item_columns(
        self, rows: Sequence[Row], positions: list[float]
    ) -> dict[str, Sequence[Any]]:
        exact = self.written.test_rate + self._shuffled_items
        labelled, excluded, free = map(
            str, (ItemState.LABELLED, ItemState.EXCLUDED, ItemState.FREE)
        )
        # A labelled item gets its rank back if it ever loses its label.
        ranks = [
            position if row.split != "train" else 1.0 if row.labels else _in_lots(position, exact)
            for row, position in zip(rows, positions, strict=True)
        ]
        return {
            "key": [row.id for row in rows],
            "text": [row.text for row in rows],
            "predicate": [row.predicate for row in rows],
            "extra": [row.extra or None for row in rows],
            "context": [row.context for row in rows],
            "split": [row.split for row in rows],
            "state": [
                labelled if row.labels else excluded if row.excluded else free for row in rows
            ],
            "position": positions,
            "rank": ranks,
        }

    def _said(self, row: Row) -> Said:
        """Most rows say just what an earlier one has."""
        if row.opinions or row.slots is not None or self._scheme.task == "spans":
            return self._heard(row)
        key = (repr(row.labels), row.split, row.gold, row.origin)
        if (said := self._remembered.get(key)) is None:
            said = self._heard(row)
            if len(self._remembered) < MOST_REMEMBERED:
                self._remembered[key] = said
        return said

    def _heard(self, row: Row) -> Said:
        scheme, split = self._scheme, row.split or Split.TRAIN
        answers: list[tuple[int, Any, slots.Slots]] = [
            (self._annotators[name], None if given is None else scheme.parse(given, row.text), None)
            for name, given in row.opinions
        ]
        if not row.labels:
            return answers, None
        votes = [
            Answer(source_id=source_id, value=value)
            for source_id, value, _ in answers
            if value is not None and not self._voices[source_id].set_aside
        ]
        if votes and not row.gold:
            return answers, labels.silver(scheme, split, votes, self._voices)
        accepted = scheme.parse_all(row.labels, row.text)
        # What a machine made stays marked as such through an export and an import.
        origin = Origin(row.origin) if row.origin in _MACHINES else Origin.IMPORT
        if row.gold:
            label = labels.gold(split, accepted, origin)
        else:
            trust = labels.MACHINE_ACCURACY if origin in MACHINES else labels.PRIOR_ACCURACY
            label = labels.columns(split, accepted[:1], Tier.SILVER, trust, origin)
        label["slots"] = slots.within(scheme, accepted, row.slots)
        if all(value != accepted[0] for _, value, _ in answers):
            answers.append((self._file_source(origin), accepted[0], label["slots"]))
        return answers, label

    def _file_source(self, origin: Origin) -> int:
        if origin not in self._file_sources:
            with self.run.write() as (session, project, _):
                source = sources.add(session, project, origin, self.upload.file_name)
            self._file_sources[origin] = source.id
        return self._file_sources[origin]

    def _insert_said(self, session: Session, said: Sequence[tuple[int, Any]]) -> None:
        now, mine = time.time(), {"project_id": self.run.project_id}
        answers = [(item_id, *answer) for item_id, (its, _) in said for answer in its]
        names = ("item_id", "source_id", "value", "slots")
        columns: dict[str, Sequence[Any]] = dict(
            zip(names, zip(*answers, strict=True), strict=False)
        )
        if answers:
            insert_many(
                session, Answer, columns, version=self._version, created_at=now, grid=False, **mine
            )
        made = [label for _, (_, label) in said if label]
        columns = {"item_id": [item_id for item_id, (_, label) in said if label]}
        columns |= {name: [label[name] for label in made] for name in _LABEL}
        columns["lot"] = [
            None if label["lot"] is None else _in_lots(random.random(), self._shuffled_labels)
            for label in made
        ]
        insert_many(session, Label, columns, updated_at=now, **mine)


def _in_lots(place: float, exact_below: float) -> float:
    return place if place < exact_below else (place * LOTS // 1 + 1) / LOTS
