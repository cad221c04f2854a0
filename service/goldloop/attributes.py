"""What an item's other columns say of it, for slicing a score."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from goldloop.formats import class_key

# Each attribute, and the headings that hold it.
HEADINGS = {
    "grade": ("grade", "difficulty", "難易度"),
    "scope": ("scope", "スコープ"),
    "subclass": ("subclass", "sub class", "サブクラス"),
    "source": ("source", "ソース", "出典"),
    "tag": ("tags", "tag", "タグ"),
}
SCOPES = {
    **dict.fromkeys(["in", "in scope", "inscope", "スコープ内"], "in scope"),
    **dict.fromkeys(["out", "oos", "out of scope", "スコープ外"], "out of scope"),
    **dict.fromkeys(["ood", "out of distribution"], "out of distribution"),
}
MAX_CHARACTERS = 100

_BY_HEADING = {heading: name for name, headings in HEADINGS.items() for heading in headings}
_GRADE = re.compile(r"(?:grade|g)? ?([1-6])(?:\.0)?")


@lru_cache(maxsize=4_096)
def _key(text: str) -> str:
    return class_key(re.sub(r"[_-]", " ", text))


def of(fields: Mapping[str, Any]) -> dict[str, list[str]]:
    """Only tags have more than one value."""
    found = {}
    for heading, value in fields.items():
        if (name := _BY_HEADING.get(_key(heading))) and (values := _values(name, value)):
            found[name] = values
    return found


def _values(name: str, value: Any) -> list[str]:
    if name == "tag":
        value = re.split(r"[,;|、]", value.strip("[]")) if isinstance(value, str) else value
    parts = value if isinstance(value, list) else [value]
    texts = [str(each).strip(" '\"")[:MAX_CHARACTERS] for each in parts if each is not None]
    texts = list(dict.fromkeys(filter(None, texts)))
    if name == "grade":
        return [match[1] for text in texts[:1] if (match := _GRADE.fullmatch(_key(text)))]
    if name == "scope":
        return [SCOPES.get(_key(text), text) for text in texts[:1]]
    return texts if name == "tag" else texts[:1]
