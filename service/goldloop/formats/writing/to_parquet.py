"""Writing Parquet. The columns' types follow from the task, and a table's from its values."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO, Any

import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from goldloop.chunks import chunked
from goldloop.formats.exported import Export, Sink, from_json, to_json
from goldloop.formats.rows import Record

GROUP_BYTES = 16_000_000

_TEXT = pa.string()
_STRETCH = [("start", pa.int64()), ("end", pa.int64())]
_ANSWERS = {
    "label": _TEXT,
    "labels": pa.list_(_TEXT),
    "spans": pa.list_(pa.struct([*_STRETCH, ("label", _TEXT)])),
}
_SCALARS = {str: _TEXT, int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


@dataclass(frozen=True)
class Typed:
    """An export's records, with a type for each column."""

    records: Iterable[Record]
    types: dict[str, Any]

    def columns(self, block: Sequence[Record]) -> dict[str, list[Any]]:
        found = {name: [record.get(name) for record in block] for name in self.types}
        if "extra" in found:
            # Its keys differ from row to row.
            found["extra"] = [to_json(each).decode() if each else None for each in found["extra"]]
        return found


class Groups:
    """One Parquet file, written in row groups of a bounded size."""

    def __init__(self, target: IO[bytes] | Sink, schema: Any) -> None:
        self._writer, self._schema = ParquetWriter(target, schema), schema
        self._waiting: list[Any] = []
        self._size = 0

    def add(self, columns: Mapping[str, list[Any]]) -> None:
        self._waiting.append(pa.RecordBatch.from_pydict(columns, self._schema))
        self._size += self._waiting[-1].nbytes
        if self._size > GROUP_BYTES:
            self._flush()

    def _flush(self) -> None:
        if self._waiting:
            self._writer.write_table(pa.Table.from_batches(self._waiting))
        self._waiting, self._size = [], 0

    def close(self) -> None:
        self._flush()
        self._writer.close()


def write_parquet(export: Export) -> Iterator[bytes]:
    with typed(export) as table, ExitStack() as stack:
        groups = Groups(sink := Sink(), pa.schema(table.types))
        stack.callback(groups.close)
        for block in chunked(table.records):
            groups.add(table.columns(block))
            if written := sink.take():
                yield written
    yield sink.take()


@contextmanager
def typed(export: Export) -> Iterator[Typed]:
    answer = _ANSWERS[export.answer]
    types = dict.fromkeys(export.headings, _TEXT)
    ours = {
        export.answer: answer,
        "accepted": pa.list_(answer),
        "slots": pa.list_(_TEXT),
        "confidence": pa.float64(),
        "predicate": pa.struct(_STRETCH),
        "answers": pa.list_(pa.struct([("annotator", _TEXT), (export.answer, answer)])),
    }
    types |= {name: each for name, each in ours.items() if name in types}
    if export.kind.modality != "table":
        yield Typed(export.records, types)
        return
    with TemporaryFile() as file:
        kinds = _survey(export, file)
        file.seek(0)
        records = (_spread(from_json(line.decode()), kinds) for line in file)
        yield Typed(records, types | {name: _SCALARS[kind] for name, kind in kinds.items()})


def _survey(export: Export, copy: IO[bytes]) -> dict[str, type]:
    """The type of each of a table's fields, which only its last record settles."""
    seen: dict[str, set[type]] = {name: set() for name in export.own_columns}
    for record in export.records:
        copy.write(to_json(record) + b"\n")
        for name, kinds in seen.items():
            if (value := record["record"].get(name)) is not None:
                kinds.add(object if type(value) is int and abs(value) >= 2**63 else type(value))
    return {name: _common(kinds) for name, kinds in seen.items()}


def _common(kinds: set[type]) -> type:
    if kinds == {int, float}:
        return float
    return kinds.pop() if len(kinds) == 1 and kinds <= _SCALARS.keys() else str


def _spread(record: Record, kinds: Mapping[str, type]) -> Record:
    """A table's fields beside ours. `record` stays only where columns cannot tell all of it."""
    item, cells = record["record"], {}
    whole = list(item) == list(kinds)
    for name, kind in kinds.items():
        if (value := item.get(name)) is not None and type(value) is not kind:
            value, whole = float(value) if kind is float else to_json(value).decode(), False
        cells[name] = value
    return record | cells | {"record": None if whole else to_json(item).decode()}
