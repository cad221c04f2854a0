"""Finding a rule's keywords or pattern in texts, in bounded time whatever the user wrote."""

import re
import time
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import re2

from goldloop.errors import Refusal
from goldloop.formats.fields.spans import UNSPACED

# RE2 takes time in proportion to the text and to its program, and never backtracks.
MAX_PROGRAM = 5_000
MAX_MATCHES = 1_000
SLOW_SECONDS = 2.0

# From a text to where it matches.
Matcher = Callable[[str], list[tuple[int, int]]]

_LETTER = f"[^\\W{UNSPACED}]"


def matcher(keywords: Sequence[str], pattern: str | None, *, ignore_case: bool) -> Matcher:
    compiled = _pattern(pattern, ignore_case) if pattern else _keywords(keywords, ignore_case)

    def find(text: str) -> list[tuple[int, int]]:
        deadline, found = time.thread_time() + SLOW_SECONDS, []
        for match in islice(compiled.finditer(text), MAX_MATCHES):
            if time.thread_time() > deadline:
                raise Refusal("The pattern takes too long on one of the texts. Simplify it.")
            if words := match.group().strip():
                start = match.start() + match.group().index(words)
                found.append((start, start + len(words)))
        return found

    return find


def _keywords(keywords: Sequence[str], ignore_case: bool) -> re.Pattern[str]:
    """Whole words, in scripts that have them. The longest keyword wins."""

    def whole(keyword: str) -> str:
        before = f"(?<!{_LETTER})" if re.match(_LETTER, keyword[0]) else ""
        after = f"(?!{_LETTER})" if re.match(_LETTER, keyword[-1]) else ""
        return before + r"\s+".join(map(re.escape, keyword.split())) + after

    either = "|".join(map(whole, sorted(keywords, key=len, reverse=True)))
    return re.compile(either, re.IGNORECASE if ignore_case else 0)


def _pattern(pattern: str, ignore_case: bool) -> Any:
    options = re2.Options()
    options.case_sensitive, options.log_errors, options.never_capture = not ignore_case, False, True
    try:
        compiled = re2.compile(pattern, options)
    except re2.error as error:
        raise Refusal(
            f"The pattern cannot be used: {error.args[0].decode(errors='replace')}. "
            "The syntax is RE2's, which has no look-around and no back-references."
        ) from error
    if compiled.programsize > MAX_PROGRAM:
        raise Refusal("The pattern is too large. Use smaller counts in {}, or several rules.")
    return compiled
