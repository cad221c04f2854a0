"""Single values of a record: what a cell holds, and whether it can be stored."""

import ast
import json
import math
import re
from contextlib import suppress
from typing import Any

from goldloop.formats.rows import MAX_TEXT_CHARACTERS, Unreadable, shown

_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_DEPTH = 50
# A Python string, and the space before another one. NumPy prints its lists without commas.
_QUOTED = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")(\s+(?=['"]))?""")


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def parsed(value: object) -> object:
    """A cell that holds a list or object, in JSON or Python, as that value; a blank one as None."""
    if not isinstance(value, str):
        return value
    cell = value.strip()
    if not cell.startswith(("[", "{", "('", '("')):
        return value if cell else None
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    if len(cell) <= MAX_TEXT_CHARACTERS:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            found = ast.literal_eval(_QUOTED.sub(lambda m: m[1] + ("," if m[2] else ""), cell))
            return json.loads(json.dumps(sorted(found) if isinstance(found, set) else found))
    return value


def string(value: object, column: str, line: int) -> str:
    if isinstance(value, str):
        return value if value.isascii() and "\0" not in value else storable(value, column, line)
    if value is None:
        return ""
    if isinstance(value, int | float):
        return json.dumps(value)
    kind = "a list" if isinstance(value, list) else "an object"
    raise Unreadable(
        f"{shown(column)} holds {kind} where text or a number belongs. Give it one plain value.",
        line,
    )


def storable(text: str, column: str, line: int) -> str:
    """PostgreSQL stores neither of these, and changing the text would shift its offsets."""
    if "\0" in text:
        cause = "a NUL character (U+0000)"
    elif not text.isascii() and (half := _SURROGATE.search(text)):
        cause = f"half of a character (\\u{ord(half[0]):x}), such as an emoji that was cut in two"
    else:
        return text
    raise Unreadable(f"{shown(column)} holds {cause}, which cannot be stored. Remove it.", line)


def json_safe(value: Any, column: str, line: int, depth: int = 0) -> Any:
    if isinstance(value, str):
        return storable(value, column, line)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if depth > _MAX_DEPTH:
        raise Unreadable(
            f"{shown(column)} is nested more than {_MAX_DEPTH} levels deep. Flatten it.", line
        )
    if isinstance(value, list):
        return [json_safe(item, column, line, depth + 1) for item in value]
    if isinstance(value, dict):
        return {
            storable(key, column, line): json_safe(item, column, line, depth + 1)
            for key, item in value.items()
        }
    return value
