"""An import's first pass: find every reason to refuse the file before anything is written."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from pydantic import ValidationError
from sqlalchemy import select

from goldloop.errors import Refusal
from goldloop.formats.rows import ClassNote, Row
from goldloop.labelling import slots
from goldloop.pool import attributes, groups, items, modalities, new_classes
from goldloop.pool.imports import ImportOptions
from goldloop.scheme import classes
from goldloop.scheme.classes import ClassInput
from goldloop.store.states import Split
from goldloop.store.tables import Import, Item
from goldloop.tasks import TASKS
from goldloop.values import describe
from goldloop.words import class_key
from goldloop_workers.jobs.imports.derivation import Derivation
from goldloop_workers.jobs.imports.placing import Grouping
from goldloop_workers.jobs.running import Run

MOST_SOURCES = 100
MOST_ANNOTATORS = 10_000
# An id's first row is kept as one number: a hash of its content, then so many bits for its line.
LINE_BITS = 40

# By id, the content and split of items that the project has.
Stored = dict[str | None, tuple[tuple[str, object], str]]


@dataclass
class Survey:
    modality: str | None
    new: int = 0
    new_with_labels: int = 0
    # The ids of the rows that the project or an earlier row already has.
    known: list[str | None] = field(default_factory=list)
    known_with_labels: bool = False
    known_in_test: bool = False
    # By `class_key`, as first spelt.
    new_classes: dict[str, ClassInput] = field(default_factory=dict)
    # By id, for the project's classes that have none.
    definitions: dict[int, str] = field(default_factory=dict)
    annotators: set[str] = field(default_factory=set)
    supplies_test: bool = False
    replaces_sample: bool = False
    embedding_width: int = 0
    has_attributes: bool = False
    # The names in a table's records, in order.
    columns: dict[str, None] = field(default_factory=dict)
    # By split, where its items come from.
    sources: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    # What the reader left out or assumed.
    notes: list[str] = field(default_factory=list)
    derivation: Derivation = field(default_factory=Derivation)
    grouping: Grouping = field(default_factory=Grouping)
    # A dry run goes on past a bad row, and puts it here with its cause.
    faults: list[tuple[Row, str]] | None = None

    def note_source(self, row: Row, described: attributes.Attributes, upload: Import) -> None:
        if len(origins := self.sources[row.split or "train"]) < MOST_SOURCES:
            origins.update((described and described.get(attributes.Name.SOURCE)) or [upload.source])


def survey(
    run: Run, upload: Import, options: ImportOptions, chunks: Iterable[list[Row]], found: Survey
) -> Iterator[list[Row]]:
    """Check each chunk and pass on its new rows, then check the file as a whole."""
    surveyor = _Surveyor(run, upload, options, found)
    for chunk in chunks:
        stored, new = _stored(run, chunk) if surveyor.project.last_item_id else {}, []
        for row in chunk:
            try:
                if surveyor.is_new(row, stored):
                    new.append(row)
            except Refusal as refusal:
                if found.faults is None:
                    raise Refusal(f"{upload.file_name}, line {row.line}: {refusal}") from refusal
                found.faults.append((Row(row.line, None, ""), str(refusal)))
        yield new
    surveyor.conclude()


class _Surveyor:
    def __init__(self, run: Run, upload: Import, options: ImportOptions, found: Survey) -> None:
        self.run, self.upload, self.options, self.found = run, upload, options, found
        with run.read() as (session, project):
            self.project, self.scheme = project, classes.scheme(session, project)
            tested = items.split_sizes(session, project)[Split.TEST]
        self.has_sample = bool(tested) and not project.test_supplied
        self.may_add = options.add_classes or not self.scheme.ids
        self.class_names, self.labelled = TASKS[project.task].class_names, False
        self.seen: dict[str | None, int] = {}
        # Spellings of classes that have passed, and what the file says of classes, by key.
        self.spellings: set[str] = set()
        self.class_notes: dict[str, ClassNote] = {}

    def is_new(self, row: Row, stored: Stored) -> bool:
        found, labels = self.found, repr(row.labels).casefold() if row.labels else ""
        if labels:
            self.labelled = True
        for note in row.classes:
            self.class_notes.setdefault(class_key(note.name), note)
        content = hash((row.text, row.predicate, row.split, labels))
        if (twin := self.seen.get(row.id)) is not None and twin >> LINE_BITS != content:
            line = twin % (1 << LINE_BITS)
            raise Refusal(f"the id {row.id!r} is also on line {line}, with other content.")
        if row.id in stored:
            _require_same(row, *stored[row.id])
            found.known_in_test |= stored[row.id][1] == "test"
        elif twin is None:
            self._note(row)
            self.seen[row.id] = content << LINE_BITS | row.line
            found.new += 1
            found.new_with_labels += bool(labels)
            return True
        found.known.append(row.id)
        found.known_with_labels |= bool(labels) and twin is None
        return False

    def _note(self, row: Row) -> None:
        found, tied = self.found, None
        described: attributes.Attributes = {}
        if row.extra and attributes.are_among(tuple(row.extra)):
            attributes.require_weight(row.extra)
            found.has_attributes, tied = True, (described := attributes.of(row.extra))
        if found.modality == "table":
            found.columns |= (headings := dict.fromkeys(json.loads(row.text)))
            if attributes.are_among(tuple(headings)):
                found.has_attributes, tied = True, attributes.of_item("table", row.text, row.extra)
        derived = bool(described) and found.derivation.note(row, described)
        if row.slots:
            slots.parse(self.scheme, self.scheme.parse_all(row.labels, row.text), row.slots)
        for answer in self._with_opinions(row) if row.opinions else row.labels:
            for name in self.class_names(answer):
                if name not in self.spellings:
                    self._note_class(name)
        if not derived:
            if tied and (ties := groups.ties(tied)):
                found.grouping.note(found.new - len(found.derivation.links), row, ties)
            if found.has_attributes or (row.split or "train") not in found.sources:
                found.note_source(row, described, self.upload)
        if row.split == "test":
            found.supplies_test = True
        if row.embedding:
            found.embedding_width = len(row.embedding)

    def _with_opinions(self, row: Row) -> list[object]:
        self.found.annotators.update(each.annotator for each in row.opinions)
        if len(self.found.annotators) > MOST_ANNOTATORS:
            raise Refusal(f"the file names over {MOST_ANNOTATORS:,} annotators. Divide it.")
        return [*row.labels, *(each.answer for each in row.opinions if each.answer is not None)]

    def _note_class(self, name: str) -> None:
        known, new = self.scheme.ids, self.found.new_classes
        if (key := class_key(name)) not in known and key not in new:
            if not self.may_add:
                raise Refusal(
                    f"{name!r} is not one of the project's classes. Correct it, or import with "
                    "add classes (--add-classes) or ignore labels (--ignore-labels)."
                )
            if len(known) + len(new) >= classes.MAX_CLASSES:
                limit = f"{classes.MAX_CLASSES:,}"
                raise Refusal(f"the labels make over {limit} classes. Is that the label column?")
            new[key] = _class_input(name)
        self.spellings.add(name)

    def _describe_classes(self) -> None:
        scheme, new = self.scheme, self.found.new_classes
        undefined = {each.id for each in scheme.classes if not each.definition}
        for key, (name, parent, definition) in self.class_notes.items():
            if key in scheme.ids:
                if definition and scheme.ids[key] in undefined:
                    given = _class_input(name, definition=definition)
                    self.found.definitions[scheme.ids[key]] = given.definition or ""
            elif self.may_add:
                for each in filter(None, (name, parent)):
                    self._note_class(each)
                # The file may know its parent by a former name.
                parent = scheme.names.get(scheme.ids.get(class_key(parent or ""), 0), parent)
                new[key] = _class_input(name, parent=parent, definition=definition)

    def conclude(self) -> None:
        found, project, name = self.found, self.project, self.upload.file_name
        try:
            self._describe_classes()
            if any(each.parent for each in found.new_classes.values()):
                with self.run.write() as (session, locked, _):
                    new_classes.rehearse(session, locked, found.new_classes.values())
        except Refusal as refusal:
            raise Refusal(f"{name}: {refusal}") from refusal
        found.replaces_sample = self.has_sample and found.supplies_test
        if found.replaces_sample and self.options.split != Split.TEST:
            raise Refusal(
                f"The split column of {name} has test rows, which would replace the test sample "
                "that the score rests on. To do that, import them as a test set of their own "
                "(--test). To add the whole file to the pool instead, choose the train split "
                "(--split)."
            )
        if self.options.gold and not self.labelled:
            raise Refusal(
                f"{name} has no labels to make Gold. "
                "Name its label column (--label-column), or import it as unlabelled."
            )
        if found.new and project.last_item_id and found.embedding_width != project.embedding_width:
            raise Refusal(
                f"The project's items have {_embeddings(project.embedding_width)}, but those in "
                f"{name} have {_embeddings(found.embedding_width)}. They must be alike."
            )


def _class_input(name: str, **given: str | None) -> ClassInput:
    # Another tool's class may run over several lines.
    name = name if name.isprintable() else " ".join(name.split())
    try:
        return ClassInput.model_validate({"name": name, **given})
    except ValidationError as error:
        raise Refusal(f"the label cannot be a class: {describe(error)}.") from error


def _require_same(row: Row, content: object, split: str) -> None:
    if content != (row.text, row.predicate):
        raise Refusal(
            f"the project already has the id {row.id!r}, with other content. "
            "Give these rows new ids, or remove the id column."
        )
    if row.split == Split.TEST and split != Split.TEST:
        raise Refusal(
            f"the id {row.id!r} is already in the {split} split, and a model "
            "cannot be tested on what it may have learned from. Leave such rows out."
        )


def rename_namesakes(run: Run, rows: list[Row]) -> list[Row]:
    """A camera numbers each folder from 1, so an image's file name may be taken by another's."""
    stored = _stored(run, rows)
    for row in rows:
        if not row.id or row.id not in stored or (digest := stored[row.id][0][0]) == row.text:
            continue
        # An export holds an image as it is shown, which need not be the bytes that came.
        shown = run.store.files.read(modalities.picture_path(run.project_id, digest))
        if hashlib.sha256(shown).hexdigest() == row.text:
            row.text = digest
        elif row.extra.get("file", "").endswith(row.id):
            row.id = f"{row.text[:8]}-{row.id}"
    return rows


def _embeddings(width: int) -> str:
    return f"embeddings of {width} numbers" if width else "no embeddings"


def _stored(run: Run, rows: Sequence[Row]) -> Stored:
    with run.read() as (session, project):
        wanted = items.with_keys(project, [row.id or "" for row in rows])
        found = session.connection().execute(
            select(Item.key, Item.text, Item.predicate, Item.split).where(wanted)
        )
        return {key: ((text, at and tuple(at)), split) for key, text, at, split in found}
