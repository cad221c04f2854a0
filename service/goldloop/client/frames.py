"""DataFrames to rows and back. Only this module of the client imports pandas."""

import zlib
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

import orjson
import pandas as pd

from goldloop.chunks import chunked
from goldloop.client.rows import asked as item_asked
from goldloop.client.rows import encoded, plain
from goldloop.errors import Refusal
from goldloop.formats.fields.headings import ID, heading_key
from goldloop.words import FIELDS

CHUNK_ROWS = 20_000
# What labelling adds to a row, and so is no part of what tells it from other rows.
_OUTCOME = frozenset([*FIELDS.values(), "tier", "split"])


def id_column_of(frame: pd.DataFrame, given: Hashable | None) -> str | None:
    """The column that holds the ids, or None if the index gives them."""
    names = _names(frame.columns)
    if given is None:
        return next((name for keys in ID for name in names if heading_key(name) in keys), None)
    if str(given) in names:
        return str(given)
    if [str(given)] != _names(frame.index.names):
        raise Refusal(f"The DataFrame has no column {given!r}. It has {', '.join(names)}.")
    return None


def rows(frame: pd.DataFrame, id_column: str | None) -> Iterator[dict[str, Any]]:
    """Each row has its id under `id_column`, or else under "id"."""
    names, index = _names(frame.columns), frame.index
    numbered = index.names == [None] and (
        pd.api.types.is_integer_dtype(index.dtype) or not index.is_unique
    )
    if id_column is None and not numbered and not index.is_unique:
        raise Refusal(
            f"The index has {index[index.duplicated()][0]!r} twice, so it cannot give the ids. "
            "Name an `id_column`, or call `reset_index()` first."
        )
    # Levels that mean something, and are not the id already, travel as columns.
    levels = {
        str(name): place
        for place, name in enumerate(index.names)
        if name is not None and str(name) not in names and (id_column or index.nlevels > 1)
    }
    content = [name for name in names if name not in _OUTCOME]
    if id_column is None and "id" in names:
        raise Refusal("The DataFrame has a column `id` besides its ids. Rename that column.")
    for start in range(0, len(frame), CHUNK_ROWS):
        part = frame.iloc[start : start + CHUNK_ROWS]
        columns = {name: _cells(part.index.get_level_values(at)) for name, at in levels.items()}
        columns |= {name: _cells(part.iloc[:, at]) for at, name in enumerate(names)}
        if id_column is None and numbered:
            # Every DataFrame has a row 0, so a checksum keeps this one's apart from the next's.
            numbers = part.index if index.is_unique else range(start, start + len(part))
            held = zip(numbers, *(columns[name] for name in content), strict=True)
            columns["id"] = [f"{row[0]}-{zlib.crc32(encoded(row[1:])):08x}" for row in held]
        elif id_column is None:
            keys = _cells(part.index)
            columns["id"] = (
                [encoded(it).decode()[:-1] for it in keys] if index.nlevels > 1 else keys
            )
        yield from (dict(zip(columns, row, strict=True)) for row in zip(*columns.values()))  # noqa: B905


def _names(labels: Iterable[Hashable]) -> list[str]:
    names = [str(each) for each in labels]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise Refusal(f"The DataFrame has two columns named {twice[0]!r}. Rename one.")
    return names


def _cells(column: Any) -> list[Any]:
    """Of a Series or an Index."""
    if isinstance(column.dtype, pd.StringDtype):
        return list(column.to_numpy(dtype=object, na_value=None))
    return list(map(plain, column.tolist()))


def read_export(lines: Iterable[bytes], field: str) -> pd.DataFrame:
    """JSON Lines as a frame, with the items' own columns beside ours."""
    own, parts = ["id", "text", "split", "tier", field], []
    for block in chunked(map(orjson.loads, lines), CHUNK_ROWS):
        part = pd.DataFrame(block, dtype=object)
        for nest in part.columns.intersection(["record", "extra"]):
            cells = [each if isinstance(each, dict) else {} for each in part.pop(nest)]
            spread = pd.DataFrame(cells, dtype=object)
            if nest == "record":
                # As in a table's CSV, a blank `record` tells an import that this is an export.
                part = part.drop(columns="text").assign(record=None)
            taken = {*part, "confidence", "origin", "accepted", "slots", "predicate"}
            part = part.join(spread.rename(columns={it: f"{nest}.{it}" for it in taken}))
        parts.append(part.assign(**{it: part[it].infer_objects() for it in own if it in part}))
    if not parts:
        return pd.DataFrame(columns=own)
    frame = pd.concat(parts, ignore_index=True)
    for name in frame.columns[frame.dtypes == "object"]:
        # Floats, pandas' choice for whole numbers with gaps, would round the long ones.
        gaps = pd.api.types.infer_dtype(frame[name]) == "integer" and frame[name].hasnans
        frame[name] = pd.array(frame[name].tolist()) if gaps else frame[name].infer_objects()
    return frame


def with_labels(
    frame: pd.DataFrame, id_column: str | None, lines: Iterable[bytes], field: str
) -> pd.DataFrame:
    """A copy with the export's answer and tier on each row. A row that it lacks keeps its own."""
    found = {row["id"]: (row[field], row["tier"]) for row in map(orjson.loads, lines)}
    only = frame if id_column is None else frame.iloc[:, [_names(frame.columns).index(id_column)]]
    known = [found.get(_key(row[id_column or "id"])) for row in rows(only, id_column)]
    if found and known and not any(known):
        raise Refusal(
            "No row of this DataFrame is in the export. Give the `id_column` that it was added "
            "with; if it had no ids, it must have the same columns and index as it had then."
        )
    labelled = frame.copy()
    for place, name in enumerate([field, "tier"]):
        before = _cells(frame[name]) if name in frame else [None] * len(frame)
        cells = [pair[place] if pair else own for pair, own in zip(known, before, strict=True)]
        labelled[name] = pd.Series(cells, dtype=object).infer_objects().array
    return labelled


def _key(id_: Any) -> str:
    """An id as the server keeps it."""
    return id_.strip() if isinstance(id_, str) else encoded(id_).decode()[:-1]


def asked(
    frame: pd.DataFrame, modality: str, text_column: Hashable, id_column: Hashable | None
) -> Iterator[dict[str, Any]]:
    """Each row as a model is asked about it."""
    names, text = _names(frame.columns), str(text_column)
    if modality != "table" and text not in names:
        raise Refusal(f"Name the items' column as `text_column`: one of {', '.join(names)}.")
    id_ = id_column_of(frame, id_column)
    beside = [name for name in ("embedding", "predicate") if name in names]
    for cells in frame.itertuples(index=False, name=None):
        row = dict(zip(names, cells, strict=True))
        more: dict[str, Any] = {name: plain(row.pop(name)) for name in beside}
        if id_ and (key := plain(row[id_])) is not None:
            more["id"] = _key(key)
        if modality == "table":
            row.pop(id_ or "", None)
        yield item_asked(row if modality == "table" else row[text], modality) | more


def of_predictions(said: Sequence[dict[str, Any]], index: Any, field: str) -> pd.DataFrame:
    """Without the columns that say nothing in this project."""
    frame = pd.DataFrame(list(said) or None, index=index, dtype=object)
    always = [field, "confidence", "probabilities", "unfamiliar"]
    others = [name for name in frame if name not in always and frame[name].notna().any()]
    return frame.reindex(columns=[*always, *others]).infer_objects()
