"""Turning a record, whatever format it came from, into a checked Row."""

import json
import math

from goldloop.formats.fields import answers, spans
from goldloop.formats.fields.columns import Columns
from goldloop.formats.fields.headings import heading_key, option
from goldloop.formats.fields.values import json_safe, parsed, storable, string
from goldloop.formats.rows import (
    MAX_ID_CHARACTERS,
    MAX_TEXT_CHARACTERS,
    Answer,
    ReadOptions,
    Record,
    Row,
    Unreadable,
    note,
    shown,
)
from goldloop.words import class_key

SPLITS = {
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
_ORIGINS = ("person", "import", "predictions", "rule", "model")
_to_json = json.JSONEncoder(ensure_ascii=False).encode


def split_named(name: str, line: int | None = None) -> str:
    """The split that a name such as `dev` stands for."""
    if split := SPLITS.get(name) or SPLITS.get(class_key(name)):
        return split
    fix = ", or put every row in one split with the split option (--split)" if line else ""
    raise Unreadable(
        f"{shown(name)} is not a split. Use train, val, diag, challenge or test{fix}.", line
    )


def build_row(
    line: int, record: Record, columns: Columns, options: ReadOptions, notes: list[str]
) -> Row:
    """Take the roles out of `record`. What is left is the row's `extra`, or a table's item."""
    # Read before anything is taken out, since the id may be the text's own column.
    id_ = checked_id(record.get(columns.id), columns.id, line) if columns.id else None
    row = Row(line, id_, "")
    if columns.text:
        row.text = _text(record.pop(columns.text, None), columns.text, line)
    if columns.tokens:
        _take_tokens(row, record, columns, options)
    if columns.label and not columns.tagged:
        value = record.pop(columns.label, None)
        if (answer := _answer(value, columns.label, row, columns, options, notes)) is not None:
            row.labels = (answer,)
    elif columns.indicators:
        row.labels = answers.indicated(record, columns.indicators, options, line)
    # Prodigy's rows may follow others in one file, and it keeps a label that was turned down.
    if "_task_hash" in record and record.get("answer") in ("reject", "ignore"):
        row.labels = ()
    if columns.id:
        record.pop(columns.id, None)
    row.split = options.split
    if columns.split:
        split = record.pop(columns.split, None)
        if not options.split and (name := string(split, columns.split, line).strip()):
            row.split = split_named(name, line)
    if record:
        if columns.embedding:
            row.embedding = _embedding(record.pop(columns.embedding, None), line)
        if columns.predicate:
            row.predicate = spans.predicate(record.pop(columns.predicate, None), row.text, line)
        _take_slots(row, record, options)
        _take_export_fields(row, record, columns, options, notes)
        if columns.modality != "table":
            row.extra = _kept(record, line)
    if columns.modality == "table":
        if columns.exported and isinstance(extra := parsed(record.get("extra")), dict | None):
            record.pop("extra", None)
            row.extra = _kept(extra or {}, line)
        row.text = _table_item(record, columns, line)
    if columns.remark:
        note(notes, columns.remark)
    return row


def _kept(record: Record, line: int) -> Record:
    return {
        storable(name, name, line): json_safe(value, name, line) for name, value in record.items()
    }


def _table_item(record: Record, columns: Columns, line: int) -> str:
    for name in columns.dropped:
        record.pop(name, None)
    if columns.record and (whole := parsed(record.pop(columns.record, None))) is not None:
        if not isinstance(whole, dict):
            raise Unreadable(f"{shown(columns.record)} is not a JSON object. Empty it.", line)
        record = whole
    if not record:
        raise Unreadable("This row has no fields to label it by. Add some, or delete it.", line)
    # Most records are plainly fine, which is quicker to see in the JSON than value by value.
    text = _to_json(record) if set(map(type, record.values())) == {str} else ""
    if not text or not text.isascii() or "\\u0000" in text:
        text = _to_json(_kept(record, line))
    if len(text) > MAX_TEXT_CHARACTERS:
        raise Unreadable(
            f"The record has {len(text):,} characters as JSON, and the limit is "
            f"{MAX_TEXT_CHARACTERS:,}. Leave out some columns.",
            line,
        )
    return text


def _text(value: object, column: str, line: int) -> str:
    text = string(value, column, line)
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


def checked_id(value: object, column: str, line: int) -> str | None:
    id_ = string(value, column, line).strip()
    if len(id_) > MAX_ID_CHARACTERS:
        raise Unreadable(
            f"The id has {len(id_):,} characters, and the limit is {MAX_ID_CHARACTERS}. "
            f"Shorten it, or pick another column with {option('id')}.",
            line,
        )
    return id_ or None


def _answer(
    value: object, column: str, row: Row, columns: Columns, options: ReadOptions, notes: list[str]
) -> Answer | None:
    if options.task == "spans":
        return spans.read(value, column, row, notes, trusted=columns.exported)
    if options.task == "multilabel":
        return answers.several(value, column, columns.separators, options, row.line)
    if isinstance(value, str):
        name = string(value, column, row.line).strip()
        if not name or name[0] not in "[{(" or columns.verbatim:
            return _class_meant(name, options)
    return _class_meant(answers.one(value, column, options, row.line), options)


def _class_meant(name: str | None, options: ReadOptions) -> str | None:
    """pandas writes the class 1 as 1.0 once a label is missing."""
    if name and name.endswith(".0") and name not in options.class_keys:
        return whole if (whole := name[:-2]) in options.class_keys else name
    return name or None


def _take_tokens(row: Row, record: Record, columns: Columns, options: ReadOptions) -> None:
    assert columns.tokens
    tokens = spans.strings(record.pop(columns.tokens, None), columns.tokens, row.line)
    row.text = row.text or _text(spans.joined(tokens), columns.tokens, row.line)
    if not (columns.label and columns.tagged):
        return
    if tags := spans.strings(record.pop(columns.label, None), columns.label, row.line):
        if options.task != "spans":
            raise answers.not_classes(columns.label, row.line)
        row.labels = (spans.tagged(row, tokens, tags),)


def _take_export_fields(
    row: Row, record: Record, columns: Columns, options: ReadOptions, notes: list[str]
) -> None:
    """Read back what an export adds. A value that an export would not write stays in `extra`."""
    if columns.accepted:
        accepted = parsed(record.get(columns.accepted))
        if accepted is None or isinstance(accepted, list):
            record.pop(columns.accepted, None)
            if accepted and row.labels:
                given = (
                    _answer(each, columns.accepted, row, columns, options, notes)
                    for each in accepted
                )
                others = {answers.key(each): each for each in given if each is not None}
                # A label that was edited or cleared after the export overrules the list.
                if others.pop(answers.key(row.labels[0]), None) is not None:
                    row.labels += tuple(others.values())
    if columns.tier:
        tier = record.get(columns.tier) or ""
        if isinstance(tier, str) and (key := tier.strip().lower()) in _IS_GOLD:
            row.gold = _IS_GOLD[key] and bool(row.labels)
            if columns.exported or "_" in key:
                record.pop(columns.tier, None)
    if columns.confidence:
        record.pop(columns.confidence, None)
    if columns.origin and (origin := record.get(columns.origin)) in (*_ORIGINS, "", None):
        record.pop(columns.origin, None)
        row.origin = origin if origin and row.labels else None
    if columns.extra:
        nested = parsed(record.get(columns.extra))
        if nested is None and columns.exported:
            record.pop(columns.extra, None)
        elif isinstance(nested, dict) and not (nested.keys() - {columns.extra}) & record.keys():
            del record[columns.extra]
            if columns.exported and not row.labels and nested.get("goldloop_excluded") is True:
                row.excluded = nested.pop("goldloop_excluded")
            record.update(nested)


def _embedding(value: object, line: int) -> list[float] | None:
    numbers = parsed(value)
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


def _take_slots(row: Row, record: Record, options: ReadOptions) -> None:
    """A list, or names apart by commas. In a file that people filled in, blank means none set."""
    exported = "tier" in record and record.get("slots") in ("", None)
    if exported:
        record.pop("slots", None)
    elif options.slotted and (
        heading := next((h for h in record if heading_key(h) == "slots"), "")
    ):
        given = parsed(cell := record.pop(heading))
        names = given if isinstance(given, list) else string(cell, heading, row.line).split(",")
        row.slots = [name for each in names if (name := str(each).strip())] if row.labels else None
