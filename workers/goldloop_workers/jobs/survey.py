"""The first pass of an import, which finds every reason to refuse a file before any is written."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from pydantic import ValidationError
from sqlalchemy import select

from goldloop import attributes, classes, items, slots
from goldloop.errors import Refusal
from goldloop.formats import Row, class_key
from goldloop.imports import ImportOptions
from goldloop.store.states import Split
from goldloop.store.tables import Import, Item
from goldloop.tasks import TASKS
from goldloop.values import describe
from goldloop_workers.jobs.lineage import Lineage
from goldloop_workers.jobs.running import Run

MOST_SOURCES = 100


@dataclass
class Survey:
    modality: str | None
    new: int = 0
    # Places in the file, from 0, of the rows that the project or an earlier row already has.
    known: set[int] = field(default_factory=set)
    known_with_labels: bool = False
    # By `class_key`, as first spelt.
    new_classes: dict[str, str] = field(default_factory=dict)
    supplies_test: bool = False
    replaces_sample: bool = False
    embedding_width: int = 0
    # The names in a table's records, in order.
    columns: dict[str, None] = field(default_factory=dict)
    # By split, where its items come from.
    sources: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    # What the reader left out or assumed.
    notes: list[str] = field(default_factory=list)
    lineage: Lineage = field(default_factory=Lineage)

    def note_source(self, row: Row, described: attributes.Attributes, upload: Import) -> None:
        if len(origins := self.sources[row.split or Split.TRAIN]) < MOST_SOURCES:
            origins.update(described.get(attributes.Name.SOURCE) or [upload.source])


def survey(
    run: Run, upload: Import, options: ImportOptions, chunks: Iterable[list[Row]], found: Survey
) -> None:
    with run.read() as (session, project):
        scheme = classes.scheme(session, project)
        has_sample = not project.test_supplied and items.split_sizes(session, project)[Split.TEST]
    task, class_ids, labelled = TASKS[project.task], scheme.ids, False
    # By id: the hashes of the text and labels, and the line, of its first row in this file.
    seen: dict[str | None, tuple[int, int]] = {}

    def refuse(row: Row, cause: str) -> Refusal:
        return Refusal(f"{upload.file_name}, line {row.line}: {cause}")

    def note_class(row: Row, name: str) -> None:
        if class_ids and not options.add_classes:
            raise refuse(
                row,
                f"{name!r} is not one of the project's classes. Correct it, or import with "
                "add classes (--add-classes) or ignore labels (--ignore-labels).",
            )
        if len(class_ids) + len(found.new_classes) >= classes.MAX_CLASSES:
            limit = f"{classes.MAX_CLASSES:,}"
            raise refuse(row, f"the labels make over {limit} classes. Is that the label column?")
        try:
            found.new_classes[class_key(name)] = classes.ClassInput(name=name).name
        except ValidationError as error:
            raise refuse(row, f"the label cannot be a class: {describe(error)}.") from error

    for chunk in chunks:
        stored = _stored(run, chunk) if project.last_item_id else {}
        for row in chunk:
            labelled |= bool(row.labels)
            content = hash((row.text, row.predicate, row.split, repr(row.labels).casefold()))
            if (twin := seen.get(row.id)) and twin[0] != content:
                raise refuse(
                    row, f"the id {row.id!r} is also on line {twin[1]}, with other content."
                )
            if row.id in stored and stored[row.id][0] != (row.text, row.predicate):
                raise refuse(
                    row,
                    f"the project already has the id {row.id!r}, with other content. "
                    "Give these rows new ids, or remove the id column.",
                )
            if row.split == Split.TEST and row.id in stored and stored[row.id][1] != Split.TEST:
                raise refuse(
                    row,
                    f"the id {row.id!r} is already in the {stored[row.id][1]} split, and a model "
                    "cannot be tested on what it may have learned from. Leave such rows out.",
                )
            if twin or row.id in stored:
                found.known.add(found.new + len(found.known))
                found.known_with_labels |= bool(row.labels) and not twin
                continue
            seen[row.id] = (content, row.line)
            found.new += 1
            found.supplies_test |= row.split == Split.TEST
            if found.modality == "table":
                found.columns |= dict.fromkeys(json.loads(row.text))
            described = attributes.of(row.extra) if row.extra else {}
            if not (described and found.lineage.note(row, described)):
                found.note_source(row, described, upload)
            try:
                attributes.require_weight(row.extra)
                if row.slots:
                    slots.parse(scheme, scheme.parse_all(row.labels, row.text), row.slots)
            except Refusal as refusal:
                raise refuse(row, str(refusal)) from refusal
            found.embedding_width = len(row.embedding or ())
            for name in (name for answer in row.labels for name in task.class_names(answer)):
                if (key := class_key(name)) not in class_ids and key not in found.new_classes:
                    note_class(row, name)
        run.report(0.0)

    found.replaces_sample = bool(has_sample) and found.supplies_test
    if found.replaces_sample and options.split != Split.TEST:
        raise Refusal(
            f"The split column of {upload.file_name} has test rows, which would replace the test "
            "sample that the score rests on. To do that, import them as a test set of their own "
            "(--test). To add the whole file to the pool instead, choose the train split (--split)."
        )
    if options.gold and not labelled:
        raise Refusal(
            f"{upload.file_name} has no labels to make Gold. "
            "Name its label column (--label-column), or import it as unlabelled."
        )
    if found.new and project.last_item_id and found.embedding_width != project.embedding_width:
        raise Refusal(
            f"The project's items have {_embeddings(project.embedding_width)}, but those in "
            f"{upload.file_name} have {_embeddings(found.embedding_width)}. They must be alike."
        )


def rename_namesakes(run: Run, rows: list[Row]) -> list[Row]:
    """A camera numbers each folder from 1, so an image's file name may be taken by another's."""
    named = [row for row in rows if row.id and row.extra.get("file", "").endswith(row.id)]
    stored = _stored(run, named)
    for row in named:
        if row.id in stored and stored[row.id][0] != (row.text, row.predicate):
            row.id = f"{row.text[:8]}-{row.id}"
    return rows


def _embeddings(width: int) -> str:
    return f"embeddings of {width} numbers" if width else "no embeddings"


def _stored(run: Run, rows: list[Row]) -> dict[str, tuple[object, str]]:
    """By id, the content and split of those rows that the project has."""
    with run.read() as (session, project):
        wanted = (items.published(project), Item.key.in_([row.id for row in rows]))
        found = session.execute(
            select(Item.key, Item.text, Item.predicate, Item.split).where(*wanted)
        )
        return {key: ((text, at and tuple(at)), split) for key, text, at, split in found}
