"""Many values, a few at a time."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

Each = TypeVar("Each")


def chunked(values: Iterable[Each], size: int = 1_000) -> Iterator[list[Each]]:
    """By default, few enough for one query. From Python 3.12 on, this is `itertools.batched`."""
    source = iter(values)
    while chunk := list(islice(source, size)):
        yield chunk
