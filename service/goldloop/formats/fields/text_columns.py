"""Finding the text among columns that are not called so, or finding that there is none."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from goldloop.formats.fields.headings import KNOWN, TEXT, only, option
from goldloop.formats.rows import Record, Unreadable, listed

# A word, or two characters of a script that is written without spaces.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{2}|(?<!\S)[^\W\d_]+")
_PROSE_WORDS = 3
# Among this many other columns, a few words are a name or an address, and a text has more.
_WIDE_COLUMNS = 5
_WIDE_PROSE_WORDS = 6


def is_prose(values: Sequence[object], least: int = _PROSE_WORDS) -> bool:
    """Whether a column holds varied running text, unlike codes, dates or class names."""
    texts = [value for value in values if isinstance(value, str) and value.strip()]
    words = sum(len(_WORD.findall(text[:200])) for text in texts)
    return bool(texts) and words >= least * len(texts) and 2 * len(set(texts)) > len(texts)


def evident_text(free: Mapping[str, str], sample: Sequence[Record]) -> str | None:
    """The column that holds the text, or None for a table. `free` has each heading's key."""
    values = {name: [record.get(name) for record in sample] for name in free}
    lettered = [name for name in free if any(map(_has_letters, values[name]))]
    least = _WIDE_PROSE_WORDS if len(free) > _WIDE_COLUMNS else _PROSE_WORDS
    found = [name for name in lettered if free[name] in TEXT[1] or is_prose(values[name], least)]
    # Every item has a text. A column that is mostly empty holds remarks on a record.
    if any(2 * sum(map(_has_letters, values[name])) >= len(sample) for name in found):
        return only(found, "text")
    if len(lettered) == 1 and len(free) <= 2:
        (name,) = lettered
        if len(free) == 1 or 2 * len(set(map(str, values[name]))) > len(sample):
            return name
    return None


def likely_text(free: Mapping[str, str], headings: Sequence[str], sample: Sequence[Record]) -> str:
    """The best candidate, when the file is known to hold texts."""
    with suppress(Unreadable):
        if text := evident_text(free, sample):
            return text
    values = {name: [record.get(name) for record in sample] for name in free}
    found = [name for name, key in free.items() if key in TEXT[1] or is_prose(values[name])]
    if not found:
        found = [
            name
            for name, key in free.items()
            if key not in KNOWN and any(_has_letters(value) for value in values[name])
        ]
    if not found:
        raise Unreadable(
            f"None of the columns ({listed(headings)}) looks like the text. "
            f'Call one "text", or pick it with {option("text")}.'
        )
    return only(found, "text")


def _has_letters(value: object) -> bool:
    return isinstance(value, str) and any(map(str.isalpha, value))
