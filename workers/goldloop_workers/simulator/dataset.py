"""A labelled pool and its test set, read from files and stripped to what a simulation may use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goldloop.errors import Refusal
from goldloop.formats.reading import read_rows
from goldloop.formats.rows import ReadOptions, Row, listed
from goldloop.tasks import TASKS, Task, Value
from goldloop.words import class_key
from goldloop_workers.learning.items import Rows, predicate_rows
from goldloop_workers.standalone.reading import commonest_names, content_of, names_in, settle


@dataclass(frozen=True, eq=False)
class Part:
    texts: list[str]  # As in `Items`.
    truth: list[Value]  # Classes are places. One that the pool lacks comes after all the others.
    own_embeddings: NDArray[np.float32] | None = None  # [N, d]
    predicates: Rows | None = None


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    modality: str
    task: str
    classes: list[str]
    pool: Part
    test: Part
    notes: list[str]  # What was assumed or left out, for the user to read.
    content: Callable[[str], str | bytes]  # What an encoder reads of an item.
    pool_ids: Sequence[str | None] = ()  # Only to match a file of votes. No learner gets them.


def read_dataset(pool_path: Path, test_path: Path, **reading: Any) -> Dataset:
    """`reading` holds fields of `ReadOptions`. What it leaves open, the pool's file settles."""
    kind, options = settle(pool_path, ReadOptions(**reading))
    task, notes = TASKS[kind.task or "single"], list[str]()
    pool = _labelled_rows(pool_path, options, "train", notes)
    classes = commonest_names(task, pool)
    options = replace(options, classes=tuple(classes.values()))
    test = _labelled_rows(test_path, options, "test", notes)

    if len({repr(row.labels[0]).casefold() for row in pool}) < 2:
        raise Refusal(
            f"{pool_path.name}: Every row has the label {listed(classes.values()) or 'none'}. "
            "A simulation needs at least two classes."
        )
    tested = commonest_names(task, test)
    if unknown := [name for key, name in tested.items() if key not in classes]:
        if len(unknown) == len(tested):
            raise Refusal(
                f"{test_path.name} shares no class with {pool_path.name}: it has "
                f"{listed(unknown, 3)}, and the pool has {listed(classes.values(), 3)}."
            )
        lost = sum(any(class_key(n) not in classes for n in names_in(task, [row])) for row in test)
        notes.append(
            f"{lost:,} of {len(test):,} test rows count as wrong, because the pool has no "
            f"{listed(unknown)}."
        )
    pool_texts = {(row.text, row.predicate) for row in pool}
    if leaked := sum((row.text, row.predicate) in pool_texts for row in test):
        notes.append(
            f"{leaked:,} of {len(test):,} test items are also in the pool, which can raise the "
            "score."
        )
    pool_width, test_width = (len(rows[0].embedding or ()) for rows in (pool, test))
    if pool_width != test_width:
        raise Refusal(
            f"Embeddings have {pool_width} numbers in {pool_path.name} and {test_width} in "
            f"{test_path.name}. Give both files embeddings from the same model, or neither."
        )
    places = {key: place for place, key in enumerate(classes | tested)}
    return Dataset(
        name=pool_path.name,
        modality=kind.modality,
        task=kind.task or "single",
        classes=list(classes.values()),
        pool=_part(task, pool, places),
        test=_part(task, test, places),
        notes=notes,
        content=partial(content_of, options),
        pool_ids=[row.id for row in pool],
    )


def _labelled_rows(path: Path, options: ReadOptions, split: str, notes: list[str]) -> list[Row]:
    """Where a file names splits, as an export does, only the wanted one is used."""
    rows = list(read_rows(path, options, notes=notes))
    if options.pictures:  # Class folders put the images in the order of their labels.
        rows.sort(key=lambda row: row.text)
    wanted = [row for row in rows if (row.split or "train") == split]
    if wanted and len(wanted) < len(rows):
        notes.append(f"{path.name}: Used the {len(wanted):,} of {len(rows):,} rows in `{split}`.")
        rows = wanted
    lines = [row.line for row in rows if not row.labels]
    if len(lines) == len(rows):
        raise Refusal(
            f"{path.name}: No row has a label, and a simulation answers from the file's labels. "
            "If they are there, name their column with --label-column."
        )
    if lines:
        raise Refusal(
            f"{path.name}, line {lines[0]}: This row has no label ({len(lines):,} of "
            f"{len(rows):,} have none). A simulation may ask for any: label or remove them."
        )
    if several := sum(len(row.labels) > 1 for row in rows):
        notes.append(
            f"{path.name}: Only the first label counts where a row has several "
            f"({several:,} of {len(rows):,})."
        )
    return rows


def _part(task: Task, rows: list[Row], places: dict[str, int]) -> Part:
    return Part(
        [row.text for row in rows],
        [task.parse(row.labels[0], places, row.text) for row in rows],
        np.array([row.embedding for row in rows], np.float32) if rows[0].embedding else None,
        predicate_rows([row.predicate for row in rows]),
    )
