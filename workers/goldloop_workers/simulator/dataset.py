"""A labelled pool and its test set, read from files and stripped to what a simulation may use."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from goldloop.errors import Refusal
from goldloop.formats import ReadOptions, Row, class_key, read_rows
from goldloop.formats.rows import listed

UNKNOWN_CLASS = -1  # No prediction equals it.


@dataclass(frozen=True, eq=False)
class Part:
    texts: list[str]
    truth: NDArray[np.int64]  # [N], indices into the classes
    own_embeddings: NDArray[np.float32] | None  # [N, d]


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    classes: list[str]
    pool: Part
    test: Part
    notes: list[str]  # What was assumed or left out, for the user to read.


def read_dataset(
    pool_path: Path,
    test_path: Path,
    *,
    text_column: str | None = None,
    label_column: str | None = None,
    id_column: str | None = None,
    encoding: str | None = None,
) -> Dataset:
    options = ReadOptions(text_column, label_column, id_column, encoding)
    notes: list[str] = []
    pool = _labelled_rows(pool_path, options, "train", notes)
    test = _labelled_rows(test_path, options, "test", notes)

    classes = _class_names(pool)
    if len(classes) < 2:
        raise Refusal(
            f"{pool_path.name}: Every row has the label {listed(classes.values())}. "
            "A simulation needs at least two classes."
        )
    unknown = [row.labels[0] for row in test if class_key(row.labels[0]) not in classes]
    if len(unknown) == len(test):
        raise Refusal(
            f"{test_path.name} shares no class with {pool_path.name}: it has "
            f"{listed(sorted(set(unknown)), 3)}, and the pool has {listed(classes.values(), 3)}."
        )
    if unknown:
        notes.append(
            f"{len(unknown):,} of {len(test):,} test rows count as wrong, because the pool has no "
            f"{listed(sorted(set(unknown)))}."
        )
    pool_texts = {row.text for row in pool}
    if leaked := sum(row.text in pool_texts for row in test):
        notes.append(
            f"{leaked:,} of {len(test):,} test texts are also in the pool, which can raise the "
            "score."
        )
    pool_width, test_width = (len(rows[0].embedding or ()) for rows in (pool, test))
    if pool_width != test_width:
        raise Refusal(
            f"Embeddings have {pool_width} numbers in {pool_path.name} and {test_width} in "
            f"{test_path.name}. Give both files embeddings from the same model, or neither."
        )
    index = {key: position for position, key in enumerate(classes)}
    return Dataset(
        pool_path.name, list(classes.values()), _part(pool, index), _part(test, index), notes
    )


def _labelled_rows(path: Path, options: ReadOptions, split: str, notes: list[str]) -> list[Row]:
    """Where a file names splits, as an export does, only the wanted one is used."""
    rows = list(read_rows(path, options))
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


def _class_names(rows: list[Row]) -> dict[str, str]:
    """Each class's commonest spelling by its key.

    Sorted by key: an order by first appearance or by size would tell the learner about labels
    that it has not asked for.
    """
    spellings = Counter(row.labels[0] for row in rows)
    names: dict[str, str] = {}
    for name in sorted(spellings, key=lambda name: (class_key(name), -spellings[name], name)):
        names.setdefault(class_key(name), name)
    return names


def _part(rows: list[Row], index: dict[str, int]) -> Part:
    truth = [index.get(class_key(row.labels[0]), UNKNOWN_CLASS) for row in rows]
    own = np.array([row.embedding for row in rows], np.float32) if rows[0].embedding else None
    return Part([row.text for row in rows], np.array(truth, np.int64), own)
