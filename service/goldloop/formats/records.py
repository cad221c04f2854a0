"""Turning a record, whatever format it came from, into a checked Row."""

import json
import math
import re
from typing import Any

from goldloop.formats.columns import Columns, Record, option
from goldloop.formats.rows import (
    MAX_ID_CHARACTERS,
    MAX_TEXT_CHARACTERS,
    ReadOptions,
    Row,
    Unreadable,
    class_key,
    listed,
    shown,
)

_SPLITS = {
    **dict.fromkeys(["train", "training", "pool"], "train"),
    **dict.fromkeys(["val", "dev", "development", "valid", "validation"], "val"),
    **dict.fromkeys(["diag", "diagnostic"], "diag"),
    "challenge": "challenge",
    **dict.fromkeys(["test", "testing"], "test"),
}
# Only our own tier names count: a customer's "gold" plan says nothing about a label.
_IS_GOLD = {
    "": False,
    "silver": False,
    "silver_ambiguous": False,
    "gold_verified": True,
    "gold_free_variation": True,
}
_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_DEPTH = 50


def split_named(name: str, line: int | None = None) -> str:
    """The split that a name such as `dev` stands for."""
    if split := _SPLITS.get(name) or _SPLITS.get(class_key(name)):
        return split
    fix = ", or put every row in one split with the split option (--split)" if line else ""
    raise Unreadable(
        f"{shown(name)} is not a split. Use train, val, diag, challenge or test{fix}.", line
    )


def build_row(line: int, record: Record, columns: Columns, options: ReadOptions) -> Row:
    """Take the roles out of `record`. What is left of it becomes the row's `extra`."""
    # Read before anything is taken out, since the id may be the text's own column.
    id_ = _id(record.get(columns.id), columns.id, line) if columns.id else None
    row = Row(line, id_, _text(record.pop(columns.text, None), columns.text, line))
    if columns.label:
        row.labels = _label(record.pop(columns.label, None), columns.label, line)
    if columns.id:
        record.pop(columns.id, None)
    row.split = options.split
    if columns.split:
        split = record.pop(columns.split, None)
        if not options.split and (name := _string(split, columns.split, line).strip()):
            row.split = split_named(name, line)
    if record:
        _take_export_fields(row, record, columns)
        if columns.embedding:
            row.embedding = _embedding(record.pop(columns.embedding, None), line)
        row.extra = {
            _storable(name, name, line): _json_safe(value, name, line)
            for name, value in record.items()
        }
    return row


def _text(value: object, column: str, line: int) -> str:
    text = _string(value, column, line)
    if not text or text.isspace():
        raise Unreadable(
            f"This row has no text in {shown(column)}. Fill it in or delete the row, "
            f"or pick another column with {option('text')}.",
            line,
        )
    if len(text) > MAX_TEXT_CHARACTERS:
        raise Unreadable(
            f"The text has {len(text):,} characters, and the limit is {MAX_TEXT_CHARACTERS:,}. "
            "Shorten it, or divide it into several rows.",
            line,
        )
    return text


def _id(value: object, column: str, line: int) -> str | None:
    id_ = _string(value, column, line).strip()
    if len(id_) > MAX_ID_CHARACTERS:
        raise Unreadable(
            f"The id has {len(id_):,} characters, and the limit is {MAX_ID_CHARACTERS}. "
            f"Shorten it, or pick another column with {option('id')}.",
            line,
        )
    return id_ or None


def _label(value: object, column: str, line: int) -> tuple[str, ...]:
    if not isinstance(value, list):
        name = _string(value, column, line).strip()
        return (name,) if name else ()
    names = _class_names(value, column, line)
    if len(names) > 1:
        raise Unreadable(
            f"This row has several labels ({listed(names)}), and an item takes one. "
            "Keep one. An import can also take the texts alone: ignore labels (--ignore-labels).",
            line,
        )
    return names


def _class_names(values: list[Any], column: str, line: int) -> tuple[str, ...]:
    names: dict[str, str] = {}
    for value in values:
        if name := _string(value, column, line).strip():
            names.setdefault(class_key(name), name)
    return tuple(names.values())


def _take_export_fields(row: Row, record: Record, columns: Columns) -> None:
    """Read back what an export adds. A value that an export would not write stays in `extra`."""
    if columns.accepted:
        accepted = _parsed(record.get(columns.accepted))
        if accepted is None or isinstance(accepted, list):
            record.pop(columns.accepted, None)
            names = _class_names(accepted or [], columns.accepted, row.line)
            # A label that was edited or cleared after the export overrules the list.
            if names and row.labels and class_key(row.labels[0]) in map(class_key, names):
                row.labels = _class_names([*row.labels, *names], columns.accepted, row.line)
    if columns.tier:
        tier = record.get(columns.tier) or ""
        if isinstance(tier, str) and (key := tier.strip().lower()) in _IS_GOLD:
            row.gold = _IS_GOLD[key] and bool(row.labels)
            if columns.exported or "_" in key:
                record.pop(columns.tier, None)
    if columns.confidence:
        record.pop(columns.confidence, None)
    if columns.extra:
        nested = _parsed(record.get(columns.extra))
        if nested is None and columns.exported:
            record.pop(columns.extra, None)
        elif isinstance(nested, dict) and not (nested.keys() - {columns.extra}) & record.keys():
            del record[columns.extra]
            # The embedding column is taken next, and a nested field must not pass for it.
            if columns.embedding in nested:
                nested = {columns.extra: nested}
            record.update(nested)


def _embedding(value: object, line: int) -> list[float] | None:
    numbers = _parsed(value)
    if numbers is None:
        return None
    if isinstance(numbers, list) and numbers and set(map(type, numbers)) <= {int, float}:
        try:
            if all(map(math.isfinite, numbers)):
                return list(map(float, numbers))
        except OverflowError:
            pass
    raise Unreadable(
        f"The embedding {shown(value)} is not a list of finite numbers. "
        "Write it like [0.12, -0.5], or rename the column.",
        line,
    )


def _parsed(value: object) -> object:
    """A cell that holds a JSON list or object, as that value; a blank one as None."""
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith(("[", "{")):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value if value.strip() else None


def _string(value: object, column: str, line: int) -> str:
    if isinstance(value, str):
        return value if value.isascii() and "\0" not in value else _storable(value, column, line)
    if value is None:
        return ""
    if isinstance(value, int | float):
        return json.dumps(value)
    kind = "a list" if isinstance(value, list) else "an object"
    raise Unreadable(
        f"{shown(column)} holds {kind} where text or a number belongs. Give it one plain value.",
        line,
    )


def _storable(text: str, column: str, line: int) -> str:
    """PostgreSQL stores neither of these, and changing the text would shift its offsets."""
    if "\0" in text:
        cause = "a NUL character (U+0000)"
    elif not text.isascii() and (half := _SURROGATE.search(text)):
        cause = f"half of a character (\\u{ord(half[0]):x}), such as an emoji that was cut in two"
    else:
        return text
    raise Unreadable(f"{shown(column)} holds {cause}, which cannot be stored. Remove it.", line)


def _json_safe(value: Any, column: str, line: int, depth: int = 0) -> Any:
    if isinstance(value, str):
        return _storable(value, column, line)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if depth > _MAX_DEPTH:
        raise Unreadable(
            f"{shown(column)} is nested more than {_MAX_DEPTH} levels deep. Flatten it.", line
        )
    if isinstance(value, list):
        return [_json_safe(item, column, line, depth + 1) for item in value]
    if isinstance(value, dict):
        return {
            _storable(key, column, line): _json_safe(item, column, line, depth + 1)
            for key, item in value.items()
        }
    return value
