"""Reading a file that no project describes: its kind, its images and its classes."""

import atexit
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

from goldloop.formats.reading import inspect
from goldloop.formats.rows import Kind, ReadOptions, Row
from goldloop.tasks import Task
from goldloop.words import class_key


def settle(path: Path, options: ReadOptions) -> tuple[Kind, ReadOptions]:
    """What a file holds, and options that read any other file in the same way."""
    kind = inspect(path, options)
    if folder := Path(mkdtemp()) if kind.modality == "image" else None:
        atexit.register(shutil.rmtree, folder)
    task = kind.task or "single"
    return kind, replace(options, modality=kind.modality, task=task, pictures=folder)


def content_of(options: ReadOptions, text: str) -> str | bytes:
    return (options.pictures / text).read_bytes() if options.pictures else text


def names_in(task: Task, rows: list[Row]) -> Iterator[str]:
    return (name for row in rows for name in task.class_names(row.labels[0]))


def commonest_names(task: Task, rows: list[Row]) -> dict[str, str]:
    """Each class's commonest spelling by its key.

    Sorted by key: an order by first appearance or by size would tell the learner about labels
    that it has not asked for.
    """
    spellings = Counter(names_in(task, rows))
    names: dict[str, str] = {}
    for name in sorted(spellings, key=lambda name: (class_key(name), -spellings[name], name)):
        names.setdefault(class_key(name), name)
    return names
