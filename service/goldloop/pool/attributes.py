"""What an item's other columns say of it: its grade, scope, source, weight, tags and pairs.

`Item.extra` holds them, and is what an export writes. The `attributes` table is an index of it.
"""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from enum import StrEnum
from functools import lru_cache
from typing import Any

from sqlalchemy import Select, bindparam, delete, select, update
from sqlalchemy.orm import Session

from goldloop.chunks import chunked
from goldloop.errors import Refusal
from goldloop.formats.fields.context import GROUP
from goldloop.store.inserting import insert_many
from goldloop.store.tables import Attribute, Item, Project
from goldloop.words import class_key


class Name(StrEnum):
    GRADE = "grade"
    SCOPE = "scope"
    SUBCLASS = "subclass"
    SOURCE = "source"
    WEIGHT = "weight"
    TAG = "tag"
    PAIR = "pair"
    GROUP = "group"
    # How a generated item was made, and the id of the item that it, or a paraphrase, came from.
    GENERATED = "generated"
    SEED = "seed"


# The headings that hold each. An edit is kept under the first.
HEADINGS = {
    Name.GRADE: ("grade", "difficulty", "難易度"),
    Name.SCOPE: ("scope", "スコープ"),
    Name.SUBCLASS: ("subclass", "sub class", "サブクラス"),
    Name.SOURCE: ("source", "ソース", "出典"),
    Name.WEIGHT: ("sampling_weight", "sample weight"),
    Name.TAG: ("tags", "tag", "タグ"),
    Name.PAIR: ("pairs", "pair", "pair id", "ペア"),
    Name.GROUP: (GROUP,),
    Name.GENERATED: ("generated_as",),
    Name.SEED: ("seed_id", "paraphrase of"),
}
MANY_VALUED = (Name.TAG, Name.PAIR)
SLICED = (Name.GRADE, Name.SCOPE, Name.SUBCLASS, Name.SOURCE, Name.TAG)
SCOPES = {
    **dict.fromkeys(["in", "in scope", "inscope", "スコープ内"], "in scope"),
    **dict.fromkeys(["out", "oos", "out of scope", "スコープ外"], "out of scope"),
    **dict.fromkeys(["ood", "out of distribution"], "out of distribution"),
}
SEPARATORS = re.compile("[,;|、]")
MAX_CHARACTERS = 200
MAX_WEIGHT = 100
CHUNK = 5_000

Attributes = dict[Name, list[str]]

_GRADE = re.compile(r"(?:grade|g)? ?([1-6])(?:\.0)?")
_EXPECTED = {Name.GRADE: "from 1 to 6", Name.WEIGHT: f"a number from 0 to {MAX_WEIGHT}"}


@lru_cache(maxsize=4_096)
def _key(text: str) -> str:
    return class_key(re.sub(r"[_-]", " ", text))


_BY_HEADING = {_key(heading): name for name, headings in HEADINGS.items() for heading in headings}


@lru_cache(maxsize=256)
def are_among(headings: tuple[str, ...]) -> bool:
    return any(_key(heading) in _BY_HEADING for heading in headings)


def of(fields: Mapping[str, Any]) -> Attributes:
    return {
        name: values
        for heading, value in fields.items()
        if (name := _BY_HEADING.get(_key(heading))) and (values := _values(name, value))
    }


def of_item(modality: str | None, text: str, extra: Mapping[str, Any] | None) -> Attributes:
    """A table's record may hold them too, unless they have been edited since."""
    if modality != "table":
        return of(extra) if extra else {}
    edited = {_BY_HEADING.get(_key(heading)) for heading in extra or ()}
    own = {name: values for name, values in of(json.loads(text)).items() if name not in edited}
    return own | of(extra or {})


def _values(name: Name, value: Any) -> list[str]:
    if name in MANY_VALUED and isinstance(value, str):
        value = [each.strip(" '\"") for each in SEPARATORS.split(value.strip("[]"))]
    parts = value if isinstance(value, list) else [value]
    texts = [str(each).strip()[:MAX_CHARACTERS] for each in parts if each is not None]
    texts = list(dict.fromkeys(filter(None, texts)))[: None if name in MANY_VALUED else 1]
    if name == Name.GRADE:
        return [match[1] for text in texts if (match := _GRADE.fullmatch(_key(text)))]
    if name == Name.SCOPE:
        return [SCOPES.get(_key(text), text) for text in texts]
    if name == Name.WEIGHT:
        return [f"{weight:g}" for weight in map(_number, texts) if 0 <= weight <= MAX_WEIGHT]
    return texts


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan


def require_weight(fields: Mapping[str, Any]) -> None:
    """A grade that cannot be read costs a slice, but such a weight would change the model."""
    for heading, value in fields.items():
        if _BY_HEADING.get(_key(heading)) == Name.WEIGHT and value not in (None, ""):
            checked(Name.WEIGHT, [value])


def faults(fields: Mapping[str, Any]) -> list[str]:
    """A sentence for each grade or weight that cannot be read."""
    return [
        f"A {name} must be {_EXPECTED[name]}, not {str(value)[:MAX_CHARACTERS]!r}."
        for heading, value in fields.items()
        if (name := _BY_HEADING.get(_key(heading))) and name in _EXPECTED
        if value not in (None, "") and not _values(name, value)
    ]


def checked(name: Name, given: Sequence[Any]) -> list[str]:
    if not (values := _values(name, list(given))) and given:
        raise Refusal(f"A {name} must be {_EXPECTED.get(name, 'some text')}, not {given[0]!r}.")
    return values


def index(session: Session, project: Project, found: Mapping[int, Attributes]) -> None:
    """Enter the attributes of new items, which are by item id."""
    rows = [
        (item_id, name.value, value)
        for item_id, each in found.items()
        for name, values in each.items()
        for value in values
    ]
    if rows:
        columns = dict(zip(("item_id", "name", "value"), zip(*rows, strict=True), strict=True))
        insert_many(session, Attribute, columns, project_id=project.id)


def read(session: Session, item_ids: Sequence[int]) -> dict[int, Attributes]:
    """By item id. An item with no source of its own has that of its import, which is not here."""
    found: dict[int, Attributes] = defaultdict(dict)
    for chunk in chunked(item_ids, CHUNK):
        wanted = Attribute.item_id.in_(chunk)
        rows = select(Attribute.item_id, Attribute.name, Attribute.value).where(wanted)
        for item_id, name, value in session.connection().execute(rows):
            found[item_id].setdefault(Name(name), []).append(value)
    return found


def holders(project: Project, name: Name, *values: str) -> Select[int]:
    """The ids of the items with any of these values, or with none given, any value."""
    mine = select(Attribute.item_id).where(Attribute.project_id == project.id)
    return mine.where(Attribute.name == name, *[Attribute.value.in_(values)] * bool(values))


def put(
    session: Session, project: Project, item_ids: Collection[int], name: Name, *given: Any
) -> int:
    """Give a chunk of items these values in place of their own. With none, they lose theirs."""
    values = checked(name, given)
    return _edit(session, project, item_ids, name, lambda *_: values)


def add(
    session: Session, project: Project, item_ids: Collection[int], name: Name, *given: str
) -> int:
    return add_each(session, project, name, dict.fromkeys(item_ids, checked(name, given)))


def add_each(
    session: Session, project: Project, name: Name, values: Mapping[int, list[str]]
) -> int:
    """`values` are by item id."""
    return _edit(
        session, project, values, name, lambda it, old: list(dict.fromkeys(old + values[it]))
    )


def replaced(fields: Mapping[str, Any], values: Mapping[Name, Any]) -> dict[str, Any]:
    """An item's other columns, with these attributes in place of its own. An empty one goes."""
    kept = {k: v for k, v in fields.items() if _BY_HEADING.get(_key(k)) not in values}
    return kept | {HEADINGS[name][0]: value for name, value in values.items() if value}


def remove(
    session: Session, project: Project, item_ids: Collection[int], name: Name, *given: str
) -> int:
    return _edit(
        session, project, item_ids, name, lambda _, old: [it for it in old if it not in given]
    )


def _edit(
    session: Session,
    project: Project,
    item_ids: Collection[int],
    name: Name,
    change: Callable[[int, list[str]], list[str]],
) -> int:
    """Returns how many items changed."""
    run, found, extras = session.connection().execute, {}, []
    for row in run(select(Item.id, Item.text, Item.extra).where(Item.id.in_(item_ids))):
        old = of_item(project.modality, row.text, row.extra).get(name, [])
        if (new := change(row.id, old)) != old:
            extra = replaced(row.extra or {}, {name: None})
            # In a table, an empty value hides the record's own.
            if new or project.modality == "table":
                extra[HEADINGS[name][0]] = new if name in MANY_VALUED else next(iter(new), None)
            found[row.id] = {name: new}
            extras.append({"item": row.id, "extra": extra or None})
    if extras:
        run(update(Item).where(Item.id == bindparam("item")), extras)
        run(delete(Attribute).where(Attribute.item_id.in_(found), Attribute.name == name))
        index(session, project, found)
    return len(extras)
