"""From what a caller has to items as the learners know them."""

import json
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goldloop.errors import Refusal
from goldloop.formats.files import pictures
from goldloop.formats.rows import MAX_IMAGE_BYTES, MAX_TEXT_CHARACTERS, refusing
from goldloop.models.model_cards import OWN, Card

Span = Sequence[int] | None


def listed(given: Any, card: Card) -> list[Any]:
    """A list, a Series, an array or a DataFrame."""
    if isinstance(given, str | bytes | Mapping | PathLike):
        raise Refusal("Give a list of items, even if there is only one.")
    if not hasattr(given, "columns"):
        return list(given)
    if card.modality == "table":
        return list(given.astype(object).where(given.notna(), None).to_dict("records"))
    if len(given.columns) > 1:
        raise Refusal("Give only the column that holds the items, such as frame['text'].")
    return list(given.iloc[:, 0])


def content(item: Any, number: int, card: Card) -> str | bytes:
    """What an encoder reads. `number` counts the items from 1."""
    if card.modality == "image":
        return _picture(item, number)
    text = _record(item, number, card.columns) if card.modality == "table" else item
    if not isinstance(text, str):
        raise Refusal(f"This model reads texts, and item {number} is a {type(item).__name__}.")
    if len(text) > MAX_TEXT_CHARACTERS:
        raise Refusal(
            f"Item {number} has {len(text):,} characters, and the limit is {MAX_TEXT_CHARACTERS:,}."
        )
    return str(text)


def _record(item: Any, number: int, columns: Sequence[str]) -> str:
    """Without the fields that the pool lacked, whose words an encoder would otherwise read."""
    try:
        record = json.loads(item) if isinstance(item, str) else item
    except ValueError:
        record = None
    known = {
        str(name): value
        for name, value in (record.items() if isinstance(record, Mapping) else ())
        if str(name) in columns or any(each.startswith(f"{name}.") for each in columns)
    }
    if not known:
        raise Refusal(
            f"Item {number} must be a record with some of the columns {', '.join(columns[:20])}."
        )
    return json.dumps(known, ensure_ascii=False, default=_as_json)


def _as_json(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


def _picture(item: Any, number: int) -> bytes:
    """Upright and in eight bits, as an import leaves it."""
    data = Path(item).read_bytes() if isinstance(item, PathLike) else item
    if not isinstance(data, bytes) or len(data) > MAX_IMAGE_BYTES:
        raise Refusal(
            f"Item {number} must be the bytes or the Path of an image file, "
            f"of at most {MAX_IMAGE_BYTES:,} bytes."
        )
    with TemporaryDirectory() as scratch, refusing(name := f"Item {number}"):
        if not pictures.prepare(data, name, target := Path(scratch, "picture")):
            raise Refusal(f"Item {number} is not an image that can be read.")
        return target.read_bytes()


def own_embeddings(given: Any, count: int, card: Card) -> NDArray[np.float32] | None:
    """None for a model that reads none, whatever was given."""
    if not any(each.name == OWN for each in card.encoders):
        return None
    try:
        vectors = np.array(list(given), dtype=np.float32)
    except TypeError, ValueError:
        vectors = np.empty(0, np.float32)
    if vectors.ndim != 2 or len(vectors) != count or not np.isfinite(vectors).all():
        raise Refusal(
            "This model learned from your own embeddings. Give each item's `embedding`: "
            "finite numbers, made as the pool's were."
        )
    return vectors


def checked_predicates(given: Sequence[Span] | None, count: int) -> list[Span]:
    found: list[Span] = [None] * count if given is None else list(given)
    if len(found) != count or any(each is not None and len(each) != 2 for each in found):
        raise Refusal("Give each item's predicate as its start and end, or as None.")
    return [None if each is None else tuple(each) for each in found]
