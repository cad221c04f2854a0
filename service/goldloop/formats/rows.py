"""What every reader takes and gives, and the limits that all of them share."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

MAX_FILE_BYTES = 1_000_000_000
MAX_ROWS = 5_000_000
MAX_TEXT_CHARACTERS = 100_000
MAX_ID_CHARACTERS = 200
# A whole row with its other columns. It bounds memory when a quote or bracket is never closed.
MAX_ROW_CHARACTERS = 10_000_000
# Readers look at this many rows to settle the layout and the columns.
SAMPLE_ROWS = 200


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about a file. Anything left out is worked out from the file."""

    text_column: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    encoding: str | None = None
    split: str | None = None  # Puts every row in this split, whatever a split column says.
    ignore_labels: bool = False


@dataclass(slots=True)
class Row:
    """One item as its file gives it."""

    line: int  # Where the row starts, counting from 1.
    id: str | None
    text: str
    labels: tuple[str, ...] = ()  # The label first, then any other accepted values.
    split: str | None = None
    gold: bool = False
    embedding: list[float] | None = None
    extra: dict[str, Any] = field(default_factory=dict)


class Unreadable(Exception):
    """A cause and its fix. `read_rows` adds the file's name and raises it as a Refusal."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


def class_key(name: str) -> str:
    """The form in which class names are compared: case, width and spacing do not count."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return " ".join(unicodedata.normalize("NFKC", folded).split())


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
