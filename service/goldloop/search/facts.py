"""What filters ask about: for each fact, such as a class or a tag, the items that have it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import chain
from typing import Any

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop.pool.attributes import Name
from goldloop.search.postings import Arrays, Ids, Mask, Row, among, look_up, mask, pack
from goldloop.store.tables import Answer, Attribute, Import, Item, Label, Project, Score
from goldloop.tasks import TASKS

# A name and a value.
Fact = tuple[str, object]
# The value that an item has as well, if it has any.
ANY = "*"
NUMBERS = ("score", "confidence", "label_confidence")


@dataclass(frozen=True)
class Condition:
    """An item has one of these facts; or with `lacking`, may instead not have that one."""

    facts: Sequence[Fact]
    lacking: Fact | None = None


def _key(fact: Fact) -> int:
    return int.from_bytes(blake2b(f"{fact[0]}={fact[1]}".encode(), digest_size=8).digest())


def build(session: Session, project: Project, ids: Ids) -> Arrays:
    def read(column: Any, *others: Any) -> Iterator[Any]:
        for some in among(column, ids):
            yield from session.connection().execute(select(column, *others).where(some)).all()

    holders: dict[Fact, list[int]] = defaultdict(list)
    numbers: dict[str, dict[int, float | None]] = {name: {} for name in NUMBERS}
    for item, name, value in read(Attribute.item_id, Attribute.name, Attribute.value):
        holders[name, value].append(item)
        holders[name, ANY].append(item)
    sourced = set(holders[Name.SOURCE.value, ANY])
    imports = select(Import.id, Import.source).where(Import.project_id == project.id)
    sources = dict(session.execute(imports).all())
    for item, split, state, upload in read(Item.id, Item.split, Item.state, Item.import_id):
        holders["split", split].append(item)
        holders["state", state].append(item)
        if item not in sourced:
            holders["source", sources[upload]].append(item)
    marks = TASKS[project.task].marks
    for item, tier, accepted, confidence in read(
        Label.item_id, Label.tier, Label.accepted, Label.confidence
    ):
        holders["tier", tier].append(item)
        # To a whole percent, so that a small revision of many labels needs no indexing.
        numbers["label_confidence"][item] = int(100 * confidence + 0.5) / 100
        for value in accepted:
            for class_id, _, _ in marks(value):
                holders["class", class_id].append(item)
    answers = read(Answer.item_id, Answer.id, Answer.source_id, Answer.value.is_not(None))
    standing = {(item, source): said for item, _, source, said in sorted(map(tuple, answers))}
    for (item, source), said in standing.items():
        if said:
            holders["annotator", source].append(item)
    for item, score, confidence in read(Score.item_id, Score.c_score, Score.confidence):
        numbers["score"][item], numbers["confidence"][item] = score, confidence
    holders["tier", ANY] = list(numbers["label_confidence"])
    return _arrays(ids, holders, numbers)


def _arrays(
    ids: Ids, holders: Mapping[Fact, list[int]], numbers: Mapping[str, dict[int, float | None]]
) -> Arrays:
    lists = sorted((_key(fact), each) for fact, each in holders.items())
    keys = np.array([key for key, _ in lists], np.uint64).repeat([len(it) for _, it in lists])
    rows = ids.searchsorted(np.fromiter(chain.from_iterable(it for _, it in lists), np.int64))
    arrays = {"ids": ids} | pack("facts", keys, rows.astype(Row))
    for name, values in numbers.items():
        arrays[name] = np.full(len(ids), np.nan, np.float32)
        arrays[name][ids.searchsorted(list(values))] = np.array(list(values.values()), np.float32)
    return arrays


class Matcher:
    """Conditions and ranges of numbers that must all hold."""

    def __init__(
        self, conditions: Sequence[Condition], ranges: Mapping[str, tuple[float, float]]
    ) -> None:
        self._ranges = ranges
        self._keys = [
            (np.array([_key(fact) for fact in each.facts], np.uint64), each.lacking)
            for each in conditions
        ]

    def __call__(self, segment: Arrays, rows: Mask) -> Mask:
        for keys, lacking in self._keys:
            present = keys[np.isin(keys, segment["facts.keys"])] if len(keys) > 20 else keys
            met = mask(len(rows), *(look_up(segment, "facts", key) for key in present))
            if lacking:
                met |= ~mask(len(rows), look_up(segment, "facts", _key(lacking)))
            rows = rows & met
        for name, (low, high) in self._ranges.items():
            rows = rows & (segment[name] >= low) & (segment[name] <= high)
        return rows
