"""Reading JSON Lines, and JSON files that hold an array of objects."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, TextIO

from goldloop.formats.fields.columns import Columns, Entry, choose_columns
from goldloop.formats.fields.headings import heading_key, option
from goldloop.formats.fields.label_columns import label_names
from goldloop.formats.rows import (
    MAX_ROW_BRACKETS,
    MAX_ROW_CHARACTERS,
    SAMPLE_ROWS,
    ReadOptions,
    Record,
    Unreadable,
    listed,
    shown,
)

_BLOCK_CHARACTERS = 1 << 18
# A byte-order mark turns up between rows when files are joined end to end.
_BETWEEN_ROWS = re.compile(r"[\s,\ufeff]*")
# Python writes a missing value as NaN, which JSON does not have.
_decode = json.JSONDecoder(parse_constant=lambda _: None).raw_decode
_decode_as_typed = json.JSONDecoder(parse_float=str).decode
_SHAPE = 'Write one object a line, like {"text": "..."}, or one array of such objects.'

# The object's first line, its fields, and its source.
_Object = tuple[int, Record, str]


def read_json(file: TextIO, options: ReadOptions) -> Iterator[Entry]:
    objects = _objects(file, cut=options.cut)
    head, size = [], 0
    for each in islice(objects, SAMPLE_ROWS):
        head.append(each)
        if (size := size + len(each[2])) > MAX_ROW_CHARACTERS:
            break
    if not head:
        return
    sample = [dict(record) for _, record, _ in head]
    fields = dict.fromkeys(name for record in sample for name in record)
    columns = _columns_so_far(list(fields), sample, options)
    options = replace(options, text_column=columns.text, modality=columns.modality)
    for line, record, source in chain(head, objects):
        # Rows often leave out what they lack, so the first label may come late in the file.
        if not record.keys() <= fields.keys():
            fields.update(dict.fromkeys(record))
            columns = _widened(columns, list(fields), [*sample, record], options, line)
        for name in (columns.id, columns.label, columns.text):
            if name and type(record.get(name)) is float:
                record[name] = _decode_as_typed(source)[name]
        yield line, record, columns
    # Refuses an option that named a field which never came.
    choose_columns(list(fields), sample, options)


def _columns_so_far(
    fields: Sequence[str], sample: Sequence[Record], options: ReadOptions
) -> Columns:
    """The columns, allowing for a label or id field that is named but has not come yet."""
    keys = {heading_key(name) for name in fields}
    awaited = [
        name
        for name in (*label_names(fields, options), options.id_column)
        if name and not name.isdecimal() and heading_key(name) not in keys
    ]
    return choose_columns([*fields, *awaited], sample, options)


def _widened(
    columns: Columns,
    fields: Sequence[str],
    sample: Sequence[Record],
    options: ReadOptions,
    line: int,
) -> Columns:
    wider = _columns_so_far(fields, sample, options)
    for role, old, new in (("label", columns.label, wider.label), ("id", columns.id, wider.id)):
        if old and new and heading_key(old) != heading_key(new):
            raise Unreadable(
                f"The fields {listed([old, new])} could each be the {role}. "
                f"Pick one with {option(role, new)}.",
                line,
            )
    return wider


def _objects(file: TextIO, *, cut: bool = False) -> Iterator[_Object]:
    """Each object of the file, however it is laid out over lines, holding one block at a time."""
    buffer, position, line = "", 0, 1
    in_array = exhausted = False
    while True:
        if buffer.startswith("\n{", position):
            start, start_line = position + 1, line + 1
        else:
            gap = _BETWEEN_ROWS.match(buffer, position)
            start = gap.end() if gap else position
            start_line = line + _line_breaks(buffer[position:start])
            first = buffer[start : start + 1]
            if not first and exhausted:
                break
            if first == ("]" if in_array else "["):
                in_array, position, line = not in_array, start + 1, start_line
                continue
            if first and first != "{":
                found = shown(buffer[start : start + 80].splitlines()[0])
                raise Unreadable(f"{found} is not a JSON object. {_SHAPE}", start_line)
        parsed = _parse(buffer, start, start_line, exhausted and not cut)
        end = parsed[1] if parsed else len(buffer)
        long = end - start > MAX_ROW_BRACKETS
        if long and sum(buffer.count(it, start, end) for it in "[{") > MAX_ROW_BRACKETS:
            cause = f"This row has over {MAX_ROW_BRACKETS:,} lists and objects. Simplify it."
            raise Unreadable(cause, start_line)
        if parsed is None and exhausted:
            return
        if parsed is None:
            more = file.read(max(_BLOCK_CHARACTERS, len(buffer) - position))
            buffer, position, exhausted = buffer[position:] + more, 0, not more
            continue
        record, position = parsed
        source = buffer[start:position]
        line = start_line + source.count("\n")
        if record:
            yield start_line, record, source
    if in_array and not cut:
        raise Unreadable(
            'The array has no closing "]", so the file may be cut short. Export it again.', line
        )


def _line_breaks(gap: str) -> int:
    return gap.count("\n") or gap.count("\r")


def _parse(buffer: str, start: int, line: int, exhausted: bool) -> tuple[Any, int] | None:
    """The value at `start` and where it ends, or None if more of the file might complete it."""
    try:
        return _decode(buffer, start)
    except json.JSONDecodeError as error:
        # No JSON token spans lines, so an error with a line break after it is final.
        if not exhausted and buffer.find("\n", error.pos) < 0:
            if len(buffer) - start <= MAX_ROW_CHARACTERS:
                return None
            if error.msg.startswith("Unterminated") or len(buffer) - error.pos < 10:
                raise Unreadable(
                    f"This row has over {MAX_ROW_CHARACTERS:,} characters. {_SHAPE}", line
                ) from None
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        if buffer[error.pos : error.pos + 1] in ("\r", "\n"):
            cause = "A quote is still open at the end of the line"
        later = buffer.count("\n", start, error.pos)
        column = error.pos - (buffer.rfind("\n", start, error.pos) if later else start - 1)
        where = f"line {line + later}, character {column}" if later else f"character {column}"
        message = f"This row is not valid JSON. {cause} ({where}). Correct or delete the row."
    except ValueError, RecursionError:
        message = "This row has a number too long or nesting too deep to read. Simplify it."
    raise Unreadable(message, line)
