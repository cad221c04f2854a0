"""The import job: check the whole file, write it unseen, then publish it with one update."""

import random
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from goldloop import (
    attributes,
    bulk,
    classes,
    items,
    jobs,
    labels,
    modalities,
    rounds,
    rules,
    slots,
    sources,
    targets,
    testing,
)
from goldloop.classes import ClassInput
from goldloop.errors import Refusal
from goldloop.formats import ReadOptions, Row, class_key, inspect, read_rows
from goldloop.imports import ImportOptions
from goldloop.store.states import MACHINES, ItemState, Origin, Split, Tier
from goldloop.store.tables import Answer, Attribute, Features, Import, Item, Label, Project
from goldloop_workers.jobs import features, lineage
from goldloop_workers.jobs.running import Run, finish
from goldloop_workers.jobs.survey import Survey, rename_namesakes, survey

# Rows in one transaction: few enough that annotators do not notice the wait.
CHUNK = 2_000
# The test sample takes this share of an import, or less to stay near the project's test size.
TEST_RATE = 0.2


@dataclass
class _Written:
    test_rate: float
    counts: Counter[str] = field(default_factory=Counter)
    generated: Counter[str] = field(default_factory=Counter)
    labelled: int = 0
    last_item_id: int = 0
    shards: int = 0
    source_ids: dict[Origin, int] = field(default_factory=dict)


def import_file(run: Run) -> None:
    with run.read() as (session, _):
        upload = session.get_one(Import, run.arguments["import_id"])
    options = ImportOptions.model_validate(upload.options)
    _remove_unpublished(run)
    with TemporaryDirectory() as folder:
        run.store.files.download(upload.path, path := Path(folder, "upload"))
        (pictures := Path(folder, "pictures")).mkdir()
        reading = _reading(run, upload, options, path, pictures)

        def chunks(notes: list[str] | None = None) -> Iterator[list[Row]]:
            rows = _with_ids(read_rows(path, reading, name=upload.file_name, notes=notes), upload)
            found = iter(lambda: list(islice(rows, CHUNK)), [])
            return (
                map(partial(rename_namesakes, run), found) if reading.modality == "image" else found
            )

        found = Survey(reading.modality)
        survey(run, upload, options, chunks(found.notes), found)
        positions, test_rate = _draw(run, upload, found)
        if found.lineage.links:
            others = _real_rows(found, chunks(), iter(positions), test_rate)
            lineage.trace(run, upload.file_name, found.lineage, others)
            found.new -= found.lineage.left_out
        _add_classes(run, found.new_classes.values())
        _keep_pictures(run, pictures)
        written = _write(run, upload, options, found, chunks(), iter(positions), test_rate)
    lineage.pair_seeds(run, found.lineage)
    _publish(run, upload, found, written)


def _reading(
    run: Run, upload: Import, options: ImportOptions, path: Path, pictures: Path
) -> ReadOptions:
    """How to read the file, given what the project already is."""
    with run.read() as (session, project):
        scheme = classes.scheme(session, project)
    modality = project.modality or options.modality
    if options.modality not in (None, modality):
        raise Refusal(f"This project's modality is {modality}, not {options.modality}.")
    reading = replace(
        options.for_reading(),
        task=project.task,
        modality=modality,
        classes=tuple(scheme.names.values()),
        slotted=bool(scheme.slotted),
        pictures=pictures,
    )
    modality = modality or inspect(path, reading, name=upload.file_name).modality
    return replace(reading, modality=modality)


def _keep_pictures(run: Run, folder: Path) -> None:
    """They are named by their content, so one that an earlier import kept is the same file."""
    for number, picture in enumerate(folder.iterdir()):
        path = modalities.picture_path(run.project_id, picture.stem, thumbnail=bool(picture.suffix))
        with picture.open("rb") as file:
            run.store.files.put(path, file)
        if not number % CHUNK:
            run.report(0.0)


def _with_ids(rows: Iterable[Row], upload: Import) -> Iterator[Row]:
    for number, row in enumerate(rows, 1):
        row.id = row.id or f"{upload.digest[:10]}-{number}"
        yield row


def _remove_unpublished(run: Run) -> None:
    """Clear away what a crashed or cancelled import wrote."""
    while True:
        with run.write() as (session, project, _):
            unfinished = select(Import.id).where(Import.project_id == project.id, ~Import.published)
            left = select(Item.id).where(Item.import_id.in_(unfinished)).limit(CHUNK)
            if not (ids := session.scalars(left).all()):
                return
            for table in (Label, Answer, Attribute):
                session.execute(delete(table).where(table.item_id.in_(ids)))
            session.execute(delete(Item).where(Item.id.in_(ids)))


def _add_classes(run: Run, names: Iterable[str]) -> None:
    with run.write() as (session, project, _):
        scheme = classes.scheme(session, project)
        new = [ClassInput(name=name) for name in sorted(names) if class_key(name) not in scheme.ids]
        if new:
            old = [ClassInput(**each.model_dump(exclude={"code"})) for each in scheme.classes]
            classes.replace(session, project, old + new)


def _draw(run: Run, upload: Import, found: Survey) -> tuple[list[float], float]:
    """A random position for each new real item, and the position below which it is a test item."""
    rng = np.random.default_rng(int(upload.digest, 16))
    with run.read() as (session, project):
        before, new = items.count_real(session, project), found.new - len(found.lineage.links)
    rate = min(TEST_RATE, project.test_size / max(before + new, 1))
    rate *= bool(new) and not (project.test_supplied or found.supplies_test)
    # Rounded at random, or a run of small imports would never be tested.
    size = int(new * rate + (rng.random() if before else 1e-9))
    drawn = rng.permutation(new) < size
    positions = np.where(drawn, 0, rate) + np.where(drawn, rate, 1 - rate) * rng.random(new)
    return positions.tolist(), rate


def _is_drawn(row: Row, position: float, test_below: float) -> bool:
    return row.split in (None, Split.TRAIN) and position < test_below


def _real_rows(
    found: Survey, chunks: Iterable[list[Row]], positions: Iterator[float], test_below: float
) -> Iterator[tuple[Row, bool | None]]:
    for at, row in enumerate(chain.from_iterable(chunks)):
        if at in found.known:
            yield row, None
        elif row.id not in found.lineage.links:
            yield row, _is_drawn(row, next(positions), test_below)


def _write(
    run: Run,
    upload: Import,
    options: ImportOptions,
    found: Survey,
    chunks: Iterable[list[Row]],
    positions: Iterator[float],
    test_below: float,
) -> _Written:
    written, derived = _Written(test_below), found.lineage.links
    for start, chunk in zip(count(0, CHUNK), chunks):
        rows = [row for at, row in enumerate(chunk, start) if at not in found.known]
        if not (rows := [it for it in rows if it.id not in derived or found.lineage.inherit(it)]):
            continue
        values = []
        described = [attributes.of_item(found.modality, row.text, row.extra) for row in rows]
        for row, its in zip(rows, described, strict=True):
            split = row.split or Split.TRAIN
            if row.id in derived:
                # Among the pool's positions, which lie above the test sample's.
                position = random.uniform(test_below, 1)
                written.generated[split] += 1
                found.note_source(row, its, upload)
            else:
                position = next(positions)
            drawn = _is_drawn(row, position, test_below)
            if row.origin in MACHINES and (drawn or split != Split.TRAIN):
                row.labels = ()
            row.gold = (
                bool(row.labels) and (row.gold or options.gold) and row.origin not in MACHINES
            )
            if split == Split.TEST and not row.gold:
                # What the user has checked counts at once, ahead of items that still need work.
                position += 1
            values.append(
                {
                    "project_id": run.project_id,
                    "import_id": upload.id,
                    "key": row.id,
                    "text": row.text,
                    "predicate": row.predicate,
                    "extra": row.extra or None,
                    "split": Split.TEST if drawn else split,
                    "drawn": drawn,
                    "state": ItemState.LABELLED if row.labels else ItemState.FREE,
                    "position": position,
                    "rank": position,
                }
            )
        if found.embedding_width:
            vectors = np.array([row.embedding for row in rows], dtype=np.float32)
            shard = features.shard_path(run.project_id, upload.id, features.OWN, written.shards)
            run.store.files.put_arrays(shard, {"vectors": vectors})
            written.shards += 1
        with run.write() as (session, project, job):
            session.connection().execute(insert(Item), values)
            added = select(Item.id).where(
                Item.import_id == upload.id, Item.id > written.last_item_id
            )
            ids = session.scalars(added.order_by(Item.id)).all()
            attributes.index(session, project, dict(zip(ids, described, strict=True)))
            labelled = [each for each in zip(ids, rows, values, strict=True) if each[1].labels]
            _write_labels(session, project, upload, labelled, written.source_ids)
            written.counts.update(str(each["split"]) for each in values)
            written.labelled += len(labelled)
            written.last_item_id = ids[-1]
            job.progress = written.counts.total() / found.new
    return written


def _write_labels(
    session: Session,
    project: Project,
    upload: Import,
    labelled: Sequence[tuple[int, Row, dict[str, Any]]],
    source_ids: dict[Origin, int],
) -> None:
    if not labelled:
        return
    scheme, now = classes.scheme(session, project), time.time()
    answers, values = [], []
    for item_id, row, item in labelled:
        accepted = scheme.parse_all(row.labels, row.text)
        # What a machine made stays marked as such through an export and an import.
        origin = Origin(row.origin) if row.origin in MACHINES else Origin.IMPORT
        if origin not in source_ids:
            source_ids[origin] = sources.add(session, project, origin, upload.file_name).id
        common = {"project_id": project.id, "item_id": item_id}
        answers.append(
            common
            | {"source_id": source_ids[origin], "value": accepted[0], "version": project.version}
            | {"created_at": now, "slots": (said := slots.within(scheme, accepted, row.slots))}
        )
        if row.gold:
            label = labels.gold(item["split"], accepted, origin)
        else:
            trust = labels.MACHINE_ACCURACY if origin in MACHINES else labels.PRIOR_ACCURACY
            label = labels.columns(item["split"], accepted[:1], Tier.SILVER, trust, origin)
        values.append(common | label | {"slots": said})
    session.connection().execute(insert(Answer), answers)
    session.connection().execute(insert(Label), values)


def _publish(run: Run, upload: Import, found: Survey, written: _Written) -> None:
    queued = ""
    with run.write() as (session, project, job):
        if found.new:
            row = session.get_one(Import, upload.id)
            row.published, row.counts = True, written.counts
            row.test_rate, row.generated = written.test_rate, written.generated
            row.sources = {split: sorted(names) for split, names in found.sources.items()}
            row.columns = list(found.columns)
            project.last_item_id, project.modality = written.last_item_id, found.modality
            project.test_supplied |= found.supplies_test
            project.changes += written.labelled
            if found.embedding_width:
                session.add(
                    Features(
                        import_id=upload.id,
                        encoder=features.OWN.name,
                        revision=features.OWN.revision,
                        shards=written.shards,
                        complete=True,
                    )
                )
                project.embedding_width = found.embedding_width
            real = found.new - written.generated.total()
            if real and (found.supplies_test or not project.test_supplied):
                total = items.count_real(session, project)
                targets.dilute(project, 0 if found.supplies_test else 1 - real / total)
            if user_id := run.arguments.get("queued_by"):
                ids = bulk.ids_of(session, project, list(found.lineage.kept()))
                action = bulk.Action(action="queue")
                queued = bulk.summary(action, bulk.apply(session, project, user_id, action, ids))
            if found.replaces_sample:
                testing.release_drawn(session, project)
            testing.reserve(session, project)
            jobs.ensure(session, project, jobs.Kind.INDEX, "Index the items for search")
            rounds.encode(session, project)
            rounds.refresh(session, project)
            rules.keep_up(session, project)
        finish(
            session,
            job,
            queued or _summary(found, written),
            added=found.new,
            skipped=len(found.known),
            labelled=written.labelled,
            splits=written.counts,
        )


def _summary(found: Survey, written: _Written) -> str:
    parts = [f"Added {found.new:,} {'item' if found.new == 1 else 'items'}"]
    if written.labelled:
        parts.append(f"{written.labelled:,} with labels")
    if tested := written.counts[Split.TEST]:
        parts.append(f"{tested:,} for the test {'set' if found.supplies_test else 'sample'}")
    text = ", ".join(parts) + "."
    if found.known:
        text += f" Skipped {len(found.known):,} that were already there"
        text += ", and their labels." if found.known_with_labels else "."
    if found.replaces_sample:
        text += " The score now rests on this test set, not on the drawn sample."
    if found.new_classes:
        text += f" New classes: {len(found.new_classes):,}."
    return " ".join([text, *found.lineage.sentences(), *found.notes])
