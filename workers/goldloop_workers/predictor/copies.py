"""Whether a project already has an item, from eight bytes for each that it does have."""

import hashlib
import json
import re
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from goldloop.pool import items
from goldloop.store import Store
from goldloop.store.tables import Item, Project
from goldloop_workers.learning.features.twins import plain_text
from goldloop_workers.predictor.shelf import WARM_MODELS

ROWS_AT_ONCE = 5_000

# Production repeats one message with other dates, amounts and order numbers.
_NOT_LETTERS = re.compile(r"[\s\d_!-/:-@\[-`{-~。、]+")


def fingerprint(modality: str | None, stored: str, predicate: Iterable[int] | None) -> int:
    """The same for texts that differ in case, spacing, punctuation and numbers."""
    if modality == "table":
        cells = json.loads(stored).items()
        stored = repr(sorted((name, _cell(it)) for name, it in cells if it not in (None, "")))
    elif modality == "text":
        stored = _NOT_LETTERS.sub("", plain_text(stored)) or stored
    key = f"{stored}{list(predicate or ())}".encode()
    return int.from_bytes(hashlib.blake2b(key, digest_size=8).digest())


def _cell(value: Any) -> str:
    """A CSV file gives "2" where JSON gives 2.0."""
    try:
        return repr(float(value))
    except TypeError, ValueError, OverflowError:
        return str(value)


@dataclass
class _Seen:
    prints: NDArray[np.uint64] = field(default_factory=lambda: np.empty(0, np.uint64))
    last_item_id: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


@lru_cache(maxsize=WARM_MODELS)
def _seen(store: Store, project_id: int) -> _Seen:
    return _Seen()


def known(store: Store, project_id: int, prints: Sequence[int]) -> list[bool]:
    """Items never change, so only those imported since the last call are read."""
    seen = _seen(store, project_id)
    with seen.lock, store.read() as session:
        project = session.get_one(Project, project_id)
        if project.last_item_id > seen.last_item_id:
            new = select(Item.text, Item.predicate).execution_options(yield_per=ROWS_AT_ONCE)
            rows = session.execute(new.where(items.published(project), Item.id > seen.last_item_id))
            added = np.fromiter((fingerprint(project.modality, *row) for row in rows), np.uint64)
            seen.prints, seen.last_item_id = np.union1d(seen.prints, added), project.last_item_id
        wanted = np.array(prints, np.uint64)
        places = seen.prints.searchsorted(wanted).clip(max=len(seen.prints) - 1)
        found: list[bool] = (seen.prints[places] == wanted).tolist()
    return found
