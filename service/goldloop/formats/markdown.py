"""Markdown for cards."""

import re
from collections.abc import Iterable, Sequence


def plain(text: object) -> str:
    """Users' words, with nothing that Markdown or HTML would act on."""
    return re.sub(r"[\\`*\[\]<>|&#~]|\b_|_\b", r"\\\g<0>", " ".join(str(text).split()))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Without its empty columns and repeated rows."""
    cells = list(dict.fromkeys(tuple(map(plain, row)) for row in rows))
    if not (kept := [place for place in range(len(headings)) if any(it[place] for it in cells)]):
        return ""
    lines = [headings, ["---"] * len(headings), *cells]
    return "\n".join(f"| {' | '.join(line[place] for place in kept)} |" for line in lines)
