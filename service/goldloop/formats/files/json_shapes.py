"""JSON that is not an object a row: a list inside an object, pandas' layouts, or bare strings."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TextIO

from goldloop.formats.fields.columns import Entry
from goldloop.formats.fields.headings import TEXT, heading_key
from goldloop.formats.files.json_objects import read_json
from goldloop.formats.rows import ReadOptions, Record

# These are read whole, unlike rows.
MAX_WHOLE_CHARACTERS = 100_000_000
# In memory, an empty list takes twenty times its characters.
_MAX_BRACKETS = 10_000_000
_START = re.compile(r'\s*(\{|\[\s*")')


def read_any_json(file: TextIO, options: ReadOptions) -> Iterator[Entry]:
    """Where the rows had to be found, a row's number stands for its line."""
    if (rows := _rows(_whole(file))) is not None:
        file = io.StringIO("".join(f"{json.dumps(row)}\n" for row in rows))
    file.seek(0)
    return read_json(file, options)


def _whole(file: TextIO) -> Any:
    start = file.read(1 << 16)
    if _START.match(start) and not re.search(r"[\r\n]\{", start.lstrip()):
        whole = start + file.read(MAX_WHOLE_CHARACTERS)
        if whole.count("[") + whole.count("{") > _MAX_BRACKETS:
            return None
        with suppress(ValueError, RecursionError):
            return json.loads(whole)
    return None


def _rows(whole: Any) -> list[Record] | None:
    if isinstance(whole, list):
        return [{"text": it} for it in whole] if _all(whole, str) else None
    if not isinstance(whole, dict) or not whole:
        return None
    values = list(whole.values())
    if isinstance(whole.get("columns"), list) and _all(whole.get("data"), list):
        return [dict(zip(map(str, whole["columns"]), row, strict=False)) for row in whole["data"]]
    texts = [value for name, value in whole.items() if heading_key(name) in TEXT[0] | TEXT[1]]
    if _all(values, dict):
        if texts or all(key.isdecimal() for key in values[0]):  # By column, and then by row.
            return [{name: it.get(key) for name, it in whole.items()} for key in values[0]]
        return [{"id": key} | fields for key, fields in whole.items()] if len(whole) > 1 else None
    if texts and _all(values, list) and len(set(map(len, values))) == 1 and _all(texts[0], str):
        return [dict(zip(whole, row, strict=True)) for row in zip(*values, strict=True)]
    # One row may hold a list of objects too, such as its spans or annotations.
    lists = [value for value in values if _all(value, dict)]
    single = isinstance(whole.get("text"), str) or isinstance(whole.get("data"), dict)
    return lists[0] if len(lists) == 1 and not single else None


def _all(values: Any, type_: type) -> bool:
    return isinstance(values, list) and bool(values) and all(type(it) is type_ for it in values)
