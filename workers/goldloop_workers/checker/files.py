"""Reading files to check. A bad row is a finding here, where an import would refuse the file."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goldloop.errors import Refusal
from goldloop.formats.reading import read_rows
from goldloop.formats.rows import ReadOptions, Row, shown
from goldloop.pool import attributes
from goldloop.tasks import TASKS, Task, Value
from goldloop.words import class_key
from goldloop_workers.standalone.reading import commonest_names, settle


@dataclass(frozen=True)
class Fault:
    """A schema finding that only the file shows. Its rows need not have become items."""

    rows: list[Row]
    message: str
    suggested: Any = None


@dataclass(frozen=True, eq=False)
class File:
    path: Path
    rows: list[Row]
    embeddings: NDArray[np.float32] | None  # [N, d]
    faults: list[Fault] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Files:
    options: ReadOptions
    modality: str
    task: str
    checked: File
    test: File | None
    splits: list[str]  # Of the checked file's rows, as are the next two.
    sources: list[str | None]
    answers: list[list[Value]]
    classes: list[str]
    notes: list[str]


def read_files(path: Path, test_path: Path | None, **reading: Any) -> Files:
    """`reading` holds fields of `ReadOptions`. What it leaves open, the checked file settles."""
    kind, options = settle(path, ReadOptions(**reading))
    task, notes = TASKS[kind.task or "single"], list[str]()
    checked = _read(path, options, notes)
    test = _read(test_path, options, notes) if test_path else None
    if test and any(row.split == "test" for row in test.rows):  # As in an export.
        wanted = [place for place, row in enumerate(test.rows) if row.split == "test"]
        vectors = None if test.embeddings is None else test.embeddings[wanted]
        test = replace(test, rows=[test.rows[place] for place in wanted], embeddings=vectors)

    splits = [row.split or "train" for row in checked.rows]
    if set(splits) == {"test"}:  # It was asked for by name.
        splits = ["train"] * len(splits)
    elif sealed := splits.count("test"):
        notes.append(f"{path.name}: The {sealed:,} rows in `test` are checked only for leaks.")
    seen = [row for row, split in zip(checked.rows, splits, strict=True) if split != "test"]
    names = commonest_names(task, [row for row in seen if row.labels])
    places = {key: place for place, key in enumerate(names)}
    checked.faults.extend(_misspelt(task, seen, names))
    checked.faults.extend(_repeated_ids(checked.rows))

    sources, answers = [], []
    for row, split in zip(checked.rows, splits, strict=True):
        fields = json.loads(row.text) if kind.modality == "table" else row.extra
        sources.append(next(iter(attributes.of(fields).get(attributes.Name.SOURCE, ())), None))
        problems, values = attributes.faults(row.extra), []
        try:
            values = [task.parse(each, places, row.text) for each in row.labels if split != "test"]
        except Refusal as problem:
            problems.append(str(problem))
        answers.append(values)
        checked.faults.extend(Fault([row], problem) for problem in problems)
    return Files(
        options=options,
        modality=kind.modality,
        task=kind.task or "single",
        checked=checked,
        test=test,
        splits=splits,
        sources=sources,
        answers=answers,
        classes=list(names.values()),
        notes=notes,
    )


def _read(path: Path, options: ReadOptions, notes: list[str]) -> File:
    rows, vectors, bad = [], [], list[tuple[Row, str]]()
    try:
        for row in read_rows(path, options, notes=notes, faults=bad):
            if row.embedding:  # As a list, it takes eight times the memory.
                vectors.append(np.array(row.embedding, np.float32))
            row.embedding = None
            rows.append(row)
    except Refusal:
        if rows or not bad:
            raise
        raise Refusal(f"{path.name}, line {bad[0][0].line}: {bad[0][1]}") from None
    faults = [Fault([row], problem) for row, problem in bad]
    return File(path, rows, np.stack(vectors) if vectors else None, faults)


def _misspelt(task: Task, rows: list[Row], names: dict[str, str]) -> Iterator[Fault]:
    """Spellings that are read as one class."""
    found = defaultdict(list)
    for row in rows:
        for name in {name for each in row.labels[:1] for name in task.class_names(each)}:
            if name != names[class_key(name)]:
                found[name].append(row)
    for name, holders in found.items():
        usual = names[class_key(name)]
        message = f"The class {shown(name)} is elsewhere spelt {shown(usual)}."
        yield Fault(holders, message, usual if task.EXACT else None)


def _repeated_ids(rows: list[Row]) -> Iterator[Fault]:
    firsts, repeats = dict[str, Row](), dict[str, list[Row]]()
    for row in rows:
        if row.id is not None and (first := firsts.setdefault(row.id, row)) is not row:
            repeats.setdefault(row.id, [first]).append(row)
    for id_, holders in repeats.items():
        yield Fault(holders, f"{len(holders):,} rows have the id {shown(id_)}.")
