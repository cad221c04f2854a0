"""Sorted keys, each with a list of values, as three flat arrays."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement
from sqlalchemy.orm import InstrumentedAttribute

Arrays = Mapping[str, NDArray[Any]]
Ids = NDArray[np.int64]
Mask = NDArray[np.bool_]
# An item's place in its segment.
Row = np.uint16
CHUNK = 5_000


def firsts(keys: NDArray[Any]) -> Mask:
    """Which of the sorted `keys` differ from the one before."""
    found = np.ones(len(keys), dtype=np.bool_)
    found[1:] = keys[1:] != keys[:-1]
    return found


def pack(name: str, keys: NDArray[Any], values: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """`keys` is sorted, and has one entry for each value."""
    starts = np.flatnonzero(firsts(keys))
    return {name: values, f"{name}.keys": keys[starts], f"{name}.starts": np.r_[starts, len(keys)]}


def look_up(arrays: Arrays, name: str, key: int) -> NDArray[Any]:
    keys, starts = arrays[f"{name}.keys"], arrays[f"{name}.starts"]
    place = int(keys.searchsorted(keys.dtype.type(key)))
    found = place < len(keys) and keys[place] == key
    return arrays[name][starts[place] : starts[place + int(found)]]


def mask(size: int, *lists: NDArray[Any]) -> Mask:
    marked = np.zeros(size, dtype=bool)
    for each in lists:
        marked[each.astype(np.intp, copy=False)] = True
    return marked


def among(column: InstrumentedAttribute[int], ids: Ids) -> Iterator[ColumnElement[bool]]:
    """Conditions that pick these sorted ids between them. A run of ids is read as a range."""
    for start in range(0, len(ids), CHUNK):
        some = ids[start : start + CHUNK].tolist()
        unbroken = some[-1] - some[0] < len(some)
        yield column.between(some[0], some[-1]) if unbroken else column.in_(some)
