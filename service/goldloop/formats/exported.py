"""What every writer takes, and the plumbing that several share."""

import io
import json
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import IO, Any

import orjson

from goldloop.formats.fields.headings import MAX_HEADING_CHARACTERS, heading_key
from goldloop.formats.rows import ClassNote, Kind, Record
from goldloop.words import FIELDS

# Fields that a record has only when they are set.
OPTIONAL = ("accepted", "slots", "confidence", "origin", "extra", "predicate", "answers")
# A table's field with one of these names cannot have a column of its own.
_OWN = frozenset(["id", "split", "tier", "embedding", "record", *OPTIONAL, *FIELDS.values()])
# Reads integers of any length, which orjson would round.
_decode = json.JSONDecoder().raw_decode


@dataclass(frozen=True)
class About:
    """What is known of an export before its first record."""

    project: str = ""
    release: str | None = None
    classes: tuple[ClassNote, ...] = ()
    none_class: str | None = None
    has_excluded: bool = False
    with_answers: bool = False
    # Whether Test had been exported or unsealed before.
    disclosed: bool = False
    # The filter, by the names of its fields.
    chosen_by: tuple[str, ...] = ()


@dataclass(frozen=True)
class Export:
    """Records have id, text, split, tier and the task's field, and any of `OPTIONAL`.

    A table's have `record`. An image's have `image`, and the `digest` that `picture` takes.
    """

    records: Iterable[Record]
    kind: Kind
    # The keys of a table's records.
    columns: Sequence[str] = ()
    # After the last block, it has gained a sentence for each thing that the format cannot hold.
    notes: list[str] = field(default_factory=list)
    about: About = field(default_factory=About)
    picture: Callable[[str], bytes] = lambda digest: b""
    # Finds a grade, tags and the like among an item's other columns.
    attributes: Callable[[Record], Mapping[Any, list[str]]] = lambda fields: {}

    @property
    def answer(self) -> str:
        return FIELDS[self.kind.task or "single"]

    @property
    def always(self) -> tuple[str, ...]:
        content = {"table": ("record",), "image": ("image",)}.get(self.kind.modality, ())
        return ("id", "text", "split", "tier", self.answer, *content)

    @property
    def own_columns(self) -> list[str]:
        """Those of a table's fields that can be columns beside ours."""
        return [
            name
            for name in self.columns
            if 0 < len(name) < MAX_HEADING_CHARACTERS
            and name == name.strip()
            and heading_key(name) not in _OWN
        ]

    @property
    def headings(self) -> list[str]:
        """For formats with fixed columns. An item's other columns share the one called `extra`."""
        answers = ["answers"] * self.about.with_answers
        if self.kind.modality == "table":
            ours = ("split", "tier", self.answer, *OPTIONAL[:5], "record")
            return ["id", *self.own_columns, *ours, *answers]
        optional = OPTIONAL[: -1 if self.kind.task == "spans" else -2]
        return [*self.always, *optional, *answers]


def written_fields(record: Record, always: Sequence[str]) -> Record:
    fields = {name: record.get(name) for name in always}
    for name in OPTIONAL:
        if name in record and ((value := record[name]) or _says_none(name, value)):
            fields[name] = value
    return fields


def _says_none(name: str, value: object) -> bool:
    return value is not None and name in ("slots", "confidence")


def to_json(value: object) -> bytes:
    try:
        return orjson.dumps(value)
    except TypeError:  # An integer past 64 bits.
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def from_json(text: str) -> Any:
    return _decode(text)[0]


def rewound(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return iter(partial(file.read, 1 << 18), b"")


class Sink(io.RawIOBase):
    """Lets a library that writes to a file feed a stream."""

    def __init__(self) -> None:
        self._waiting: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._waiting.append(bytes(data))
        return len(self._waiting[-1])

    def take(self) -> bytes:
        taken, self._waiting = self._waiting, []
        return b"".join(taken)


def zipped(
    files: Iterable[tuple[str, Iterable[bytes]]], method: int = zipfile.ZIP_STORED
) -> Iterator[bytes]:
    """Undated, so that the same files give the same bytes."""
    with zipfile.ZipFile(sink := Sink(), "w") as archive:
        for path, parts in files:
            entry = zipfile.ZipInfo(path)
            entry.external_attr, entry.compress_type = 0o644 << 16, method
            with archive.open(entry, "w", force_zip64=True) as member:
                for part in parts:
                    member.write(part)
                    yield sink.take()
    yield sink.take()
