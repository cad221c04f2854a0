"""Python's, NumPy's and pandas' values as JSON, without importing either library."""

import base64
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, time, timedelta
from pathlib import Path
from typing import IO, Any

import orjson

from goldloop.errors import Refusal

# Past this, a float's digits are no longer those of one whole number.
_EXACT = 2**53
# What a processor predicts well within a request's time.
BATCH_ITEMS, BATCH_BYTES = 128, 500_000


def plain(value: Any) -> Any:
    """Anything missing is None, a date is ISO 8601, and whatever JSON lacks is its text."""
    if value is None or type(value) in (str, bool):
        return value
    if isinstance(value, int):
        return value if -(2**63) <= value < 2**64 else str(value)
    if isinstance(value, float):
        # pandas makes floats of whole ids and labels once one of them is missing.
        whole = value.is_integer() and abs(value) < _EXACT
        return int(value) if whole else float(value) if math.isfinite(value) else None
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Mapping):
        return {str(name): plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=str)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if type(value).__name__ == "datetime64":
        return None if str(value) == "NaT" else str(value)
    if hasattr(value, "tolist") and not isinstance(value, timedelta):
        return plain(value.tolist())
    return str(value)


def class_name(value: Any) -> Any:
    """Classes are named by text, even where they are numbers or booleans in a DataFrame."""
    value = plain(value)
    return orjson.dumps(value).decode() if isinstance(value, int | float) else value


def listed(items: Iterable[Any]) -> Iterator[dict[str, Any]]:
    """Texts or mappings as rows."""
    for number, item in enumerate(items, 1):
        if not isinstance(item, str | Mapping):
            raise Refusal(f"Item {number:,} is of type {type(item).__name__}. Give texts or dicts.")
        yield {"text": str(item)} if isinstance(item, str) else plain(item)


def encoded(row: Any) -> bytes:
    try:
        return orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE)
    except orjson.JSONEncodeError as error:
        raise Refusal(f"The row {ascii(row)[:200]} cannot be sent: {error}.") from None


def write(rows: Iterable[dict[str, Any]], target: IO[bytes]) -> None:
    target.writelines(map(encoded, rows))
    if not target.tell():
        raise Refusal("There are no items to send.")
    target.flush()


def asked(item: Any, modality: str) -> dict[str, Any]:
    """An item as a model is asked about it. A dict is a table's record, or else the API's own."""
    if isinstance(item, Mapping):
        return {"record": plain(item)} if modality == "table" else plain(item)
    if modality == "image" and isinstance(item, bytes | str | Path):
        data = item if isinstance(item, bytes) else Path(item).expanduser().read_bytes()
        return {"image": base64.b64encode(data).decode()}
    if modality == "text" and isinstance(item, str):
        return {"text": item}
    wanted = {"text": "a text", "table": "a dict", "image": "a path or bytes"}[modality]
    raise Refusal(f"An item of this project is {wanted}, and {repr(item)[:200]} is not.")


def batches[Each](
    items: Iterable[Each], size_of: Callable[[Each], int] = lambda item: len(encoded(item))
) -> Iterator[list[Each]]:
    batch: list[Each] = []
    size = 0
    for item in items:
        length = size_of(item)
        if batch and (len(batch) == BATCH_ITEMS or size + length > BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(item)
        size += length
    if batch:
        yield batch
