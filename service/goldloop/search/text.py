"""Substring search, which needs no words and so suits Japanese.

A segment holds its items' folded text, where each pair of characters occurs, and which items have
each character. A term is looked up by its rarest pair, and the rest of it is compared in place.
"""

import json
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop.search.postings import Arrays, Ids, Mask, Row, among, firsts, look_up, mask, pack
from goldloop.store.tables import Item, Project
from goldloop.words import class_key as fold

# Each text is padded with zeros to whole blocks, so that a position's block names its item.
BLOCK = 8


def terms(query: str) -> list[str]:
    """Words, and phrases in double quotes."""
    found = re.findall(r'["“]([^"“”]+)["”]|(\S+)', fold(query))
    return list(dict.fromkeys(filter(None, (phrase.strip() or word for phrase, word in found))))


def _searched(modality: str | None, stored: str) -> str:
    if modality == "table":
        return " | ".join(str(cell) for cell in json.loads(stored).values() if cell is not None)
    return stored


def _encoded(text: str) -> bytes:
    return text.encode("utf-16-le", "surrogatepass")


def build(session: Session, project: Project, ids: Ids) -> Arrays:
    """An image is found by its id, which is usually its file's name."""
    column = Item.key if project.modality == "image" else Item.text
    stored: dict[int, str] = {}
    for some in among(Item.id, ids):
        stored.update(session.connection().execute(select(Item.id, column).where(some)).all())
    texts = (_searched(project.modality, stored[it]) if it in stored else "" for it in ids.tolist())
    return {"ids": ids} | index([fold(text) for text in texts])


def index(texts: Sequence[str]) -> dict[str, NDArray[Any]]:
    parts = [_encoded(f"\0{text}\0") for text in texts]
    blocks = [-(-len(part) // (2 * BLOCK)) for part in parts]
    padded = (part.ljust(2 * BLOCK * n, b"\0") for part, n in zip(parts, blocks, strict=True))
    units = np.frombuffer(b"".join(padded), dtype=np.uint16)
    owners = np.arange(len(texts), dtype=Row).repeat(blocks)

    singles = units.astype(np.uint32) << 16 | owners.repeat(BLOCK)
    singles = np.sort(singles[units > 0])
    singles = singles[firsts(singles)]
    at = np.flatnonzero((units[:-1] > 0) & (units[1:] > 0))
    pairs = units[at].astype(np.uint64) << 48 | units[at + 1].astype(np.uint64) << 32
    pairs |= at.astype(np.uint64)
    pairs.sort()
    return (
        {"units": units, "owners": owners}
        | pack("singles", singles >> 16, singles.astype(Row))
        | pack("pairs", pairs >> 32, pairs.astype(np.uint32))
    )


def match(segment: Arrays, wanted: Sequence[str], rows: Mask) -> Mask:
    """Those of `rows` that have every term."""
    for term in sorted(wanted, key=len, reverse=True):
        if rows.any():
            rows = rows & mask(len(rows), _holders(segment, term, rows))
    return rows


def _holders(segment: Arrays, term: str, rows: Mask) -> NDArray[Any]:
    units = np.frombuffer(_encoded(term), dtype=np.uint16).tolist()
    if len(units) == 1:
        return look_up(segment, "singles", units[0])
    lists = [look_up(segment, "pairs", first << 16 | second) for first, second in pairwise(units)]
    rarest, *others = sorted(range(len(lists)), key=lambda place: len(lists[place]))
    owners = segment["owners"]
    if np.count_nonzero(rows) * len(segment["units"]) < len(lists[rarest]) * len(rows):
        # So few items are left that trying each of their positions is quicker.
        at, known = _positions(owners, np.flatnonzero(rows).astype(Row)), set()
    else:
        at, known = lists[rarest].astype(np.intp), {rarest, rarest + 1}
    for place in (each + step for each in (rarest, *others) for step in (0, 1)):
        if len(at) and place not in known:
            known.add(place)
            same = segment["units"].take(at + (place - rarest), mode="clip") == units[place]
            at = at.compress(same)
    return owners.take(at // BLOCK)


def _positions(owners: NDArray[Any], rows: NDArray[Any]) -> Ids:
    starts, ends = (BLOCK * owners.searchsorted(rows, side) for side in ("left", "right"))
    sizes = ends - starts
    return np.asarray(np.arange(sizes.sum()) + (ends - sizes.cumsum()).repeat(sizes))
