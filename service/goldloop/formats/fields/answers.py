"""Reading a row's class, or its several classes, however they are written."""

import re
from collections.abc import Hashable, Iterable, Sequence

from goldloop.formats.fields.spans import are_spans
from goldloop.formats.fields.values import is_blank, parsed, string
from goldloop.formats.rows import Answer, ReadOptions, Record, Unreadable, listed, shown
from goldloop.words import class_key

# The least likely to be part of a name comes first.
SEPARATORS = "|｜;；\n,，、"
_BARE_LIST = re.compile(r"""\[([^'"\[\]]*)\]|\{([^'"{}]*)\}""")
_ZERO_OR_ONE = re.compile(r"([01])(?:[.,]0*)?(?:e\+?0+)?")
_INDICATORS = {
    **dict.fromkeys(["1", "true", "yes", "y", "x", "○", "〇", "✓"], True),
    **dict.fromkeys(["0", "false", "no", "n", "×"], False),
}


def one(value: object, column: str, options: ReadOptions, line: int) -> str | None:
    if (values := as_list(value, options)) is None:
        return string(value, column, line).strip() or None
    return _at_most_one(_names(values, column, line), line)


def several(
    value: object, column: str, separators: str, options: ReadOptions, line: int
) -> list[str] | None:
    """The classes of one answer. A blank is no answer, and an empty list is "none of these"."""
    verbatim = not separators and isinstance(value, str)
    if not verbatim and (values := as_list(value, options)) is not None:
        return _names(values, column, line)
    if not (cell := string(value, column, line).strip()):
        return None
    if not separators or class_key(cell) in options.class_keys:
        return [cell]
    if bare := _BARE_LIST.fullmatch(cell):
        cell = bare[1] or bare[2] or ""
    elif re.match(r"""[\[{]\s*['"]""", cell):
        raise Unreadable(
            f'{shown(cell)} is not a whole list. Write it like ["billing", "card"].', line
        )
    return _names(split_names(cell, separators, options), column, line) or None


def as_list(value: object, options: ReadOptions) -> list[object] | None:
    """The list that a value is or spells, unless it is the name of a class."""
    found = parsed(value)
    if isinstance(found, dict) and len(found) == 1:
        found = found.get("choices", found.get("entities"))  # Label Studio's and spaCy's.
    if not isinstance(found, list):
        return None
    return None if isinstance(value, str) and class_key(value) in options.class_keys else found


def separators_in(cells: Iterable[object], options: ReadOptions) -> str:
    """A file keeps to one separator: where it has `|`, a comma is part of a name."""
    distinct = {cell.strip() for cell in cells if isinstance(cell, str)}
    text = "".join(cell for cell in distinct if class_key(cell) not in options.class_keys)
    used = next((n for n, each in enumerate(SEPARATORS) if each in text), len(SEPARATORS))
    return SEPARATORS[: used + 1]


def split_names(cell: str, separators: str, options: ReadOptions) -> list[str]:
    if not (separator := next((each for each in separators if each in cell), None)):
        return [cell]
    parts, names = cell.split(separator), []
    longest = 1 + max((name.count(separator) for name in options.classes), default=0)
    while parts:
        # A class whose own name holds the separator is put together again.
        runs = range(min(longest, len(parts)), 1, -1)
        known = (n for n in runs if class_key(separator.join(parts[:n])) in options.class_keys)
        size = next(known, 1)
        names.append(separator.join(parts[:size]))
        del parts[:size]
    return names


def are_indicators(values: Iterable[object]) -> bool:
    """Whether a column says yes or no. A stray word among 0s and 1s is an error in its row."""
    cells = [class_key(str(value)) for value in values if not is_blank(value)]
    odd = [cell for cell in cells if _marked(cell) is None]
    digits = sum(cell in ("0", "1") for cell in cells)
    return not odd or (digits > len(odd) and not any(cell[:1].isdigit() for cell in odd))


def _marked(cell: str) -> bool | None:
    if (known := _INDICATORS.get(cell)) is not None:
        return known
    number = _ZERO_OR_ONE.fullmatch(cell := class_key(cell))
    return number[1] == "1" if number else _INDICATORS.get(cell)


def indicated(
    record: Record, columns: Sequence[str], options: ReadOptions, line: int
) -> tuple[Answer, ...]:
    """Take out one 0/1 column for each class. A row where all of them are blank is unlabelled."""
    names, answered = [], False
    for column in columns:
        if is_blank(value := record.pop(column, None)):
            continue
        answered = True
        if (marked := _marked(str(value))) is None:
            raise Unreadable(
                f"{shown(column)} holds {shown(value)}. A class's column takes 1, 0 or nothing.",
                line,
            )
        if marked:
            names.append(string(column, column, line))
    if options.task == "multilabel":
        return (names,) if answered else ()
    return (name,) if (name := _at_most_one(names, line)) else ()


def key(answer: Answer) -> Hashable:
    """The same for any two spellings of one answer."""
    if isinstance(answer, str):
        return class_key(answer)
    if isinstance(answer, dict):
        return answer["start"], answer["end"], class_key(answer["label"])
    return frozenset(map(key, answer))


def not_classes(column: str, line: int) -> Unreadable:
    return Unreadable(
        f"{shown(column)} holds spans, where classes belong. Import the file to a project of "
        "spans (--task spans), or take the texts alone: ignore labels (--ignore-labels).",
        line,
    )


def _names(values: Sequence[object], column: str, line: int) -> list[str]:
    if are_spans(values):
        raise not_classes(column, line)
    if len(values) > 2 and all(value in (0, 1) for value in values):
        raise Unreadable(
            f"{shown(column)} holds a list of 0 and 1, which does not say what the classes are. "
            "List their names, or give each class a column of its own.",
            line,
        )
    names: dict[str, str] = {}
    for value in values:
        if name := string(value, column, line).strip():
            names.setdefault(class_key(name), name)
    return list(names.values())


def _at_most_one(names: Sequence[str], line: int) -> str | None:
    if len(names) > 1:
        raise Unreadable(
            f"This row has several labels ({listed(names)}), and an item takes one. Keep one, "
            "or make a multi-label project (--task multilabel). An import can also take the "
            "texts alone: ignore labels (--ignore-labels).",
            line,
        )
    return names[0] if names else None
