"""What every reader takes and gives, and the limits that all of them share."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from goldloop.errors import Refusal
from goldloop.words import class_key

MAX_FILE_BYTES = 1_000_000_000
MAX_ROWS = 5_000_000
MAX_TEXT_CHARACTERS = 100_000
MAX_ID_CHARACTERS = 200
# A whole row with its other columns. It bounds memory when a quote or bracket is never closed.
MAX_ROW_CHARACTERS = 10_000_000
# Readers look at this many rows to settle the layout and the columns.
SAMPLE_ROWS = 200
SAMPLE_MEMORY = 50_000_000
# Each list or object takes some 60 bytes, however short it is in the file.
MAX_ROW_BRACKETS = 200_000
MAX_WORKBOOK_MEMORY = 2_000_000_000

MAX_IMAGES = 500_000
MAX_IMAGE_BYTES = 100_000_000
MAX_IMAGE_PIXELS = 80_000_000
MAX_UNPACKED_BYTES = 4_000_000_000


Record = dict[str, Any]
# A class name, a list of them, or a list of {"start", "end", "label"}.
Answer = Any


@dataclass(frozen=True)
class Kind:
    """What a file or a project holds."""

    modality: str
    task: str | None  # None for a file with no labels.


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about a file. Anything left out is worked out from the file."""

    text_column: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    encoding: str | None = None
    split: str | None = None  # Puts every row in this split, whatever a split column says.
    ignore_labels: bool = False
    task: str | None = None
    modality: str | None = None
    pictures: Path | None = None  # A folder for each image as it is shown, and its thumbnail.
    classes: tuple[str, ...] = ()  # The project's, as evidence of how the labels are written.
    sheet: str | None = None  # Of a workbook, by name or by number from 1.
    cut: bool = False  # Whether this is only the start of the file, as for a preview.
    slotted: bool = False  # Whether the project has slots, and so a column for them may be read.

    @cached_property
    def class_keys(self) -> frozenset[str]:
        return frozenset(map(class_key, self.classes))


class Opinion(NamedTuple):
    """What one annotator in another tool did with an item."""

    annotator: str
    answer: Answer | None  # None is a skip.


class ClassNote(NamedTuple):
    """What a file says of a class, besides that items have it."""

    name: str
    parent: str | None = None
    definition: str = ""


@dataclass(slots=True)
class Row:
    """One item as its file gives it."""

    line: int  # Where the row starts, counting from 1.
    id: str | None
    text: str  # For a table, the record as JSON. For an image, the SHA-256 of its file.
    labels: tuple[Answer, ...] = ()  # The answer first, then any other accepted ones.
    split: str | None = None
    gold: bool = False
    embedding: list[float] | None = None
    extra: dict[str, Any] = field(default_factory=dict)
    predicate: tuple[int, int] | None = None
    slots: list[str] | None = None
    # Each annotator's last word. `labels` then has the Gold answer, or else the commonest.
    opinions: tuple[Opinion, ...] = ()
    classes: tuple[ClassNote, ...] = ()  # Any row may bring some.
    origin: str | None = None  # What gave the answer, if the file is one of our exports.
    context: dict[str, str] | None = None  # The columns to show with it.
    excluded: bool = False  # As one of our exports says.


class Unreadable(Exception):
    """A cause and its fix. `refusing` adds the file's name and raises it as a Refusal."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line
        self.member: str | None = None  # The file inside a zip or folder that has this line.


@contextmanager
def refusing(name: str) -> Iterator[None]:
    """Turn what goes wrong with a file into a Refusal that says where."""
    try:
        yield
    except Unreadable as problem:
        where = filter(None, [name, problem.member, problem.line and f"line {problem.line}"])
        raise Refusal(f"{', '.join(map(str, where))}: {problem}") from None
    except OSError as error:
        raise Refusal(f"{name}: The file cannot be read ({error.strerror}).") from error


def note(notes: list[str], sentence: str) -> None:
    """Tell the user once, however many rows give cause and however often the file is read."""
    if sentence not in notes:
        notes.append(sentence)


def shown(value: object) -> str:
    """A value from the file, quoted and cut to fit in a message that can itself be stored."""
    text = "".join(c if c.isprintable() else " " for c in str(value)[:61])
    return f'"{text[:57]}..."' if len(text) > 60 else f'"{text}"'


def listed(values: Iterable[object], limit: int = 12) -> str:
    """`"a", "b" and "c"`."""
    names = [shown(value) for value in values]
    if len(names) > limit:
        names[limit:] = [f"{len(names) - limit} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def sample_of[Sampled](rows: Iterator[Sampled]) -> list[Sampled]:
    """The first rows, or fewer if they take much memory."""
    head, size = [], 0
    for row in islice(rows, SAMPLE_ROWS):
        head.append(row)
        parts: list[object] = [row]
        while parts and size <= SAMPLE_MEMORY:
            size += sys.getsizeof(part := parts.pop())
            if isinstance(part, dict | list | tuple):
                parts += part.values() if isinstance(part, dict) else part
        if size > SAMPLE_MEMORY:
            break
    return head
