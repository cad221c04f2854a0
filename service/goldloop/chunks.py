"""Many values, a few at a time."""

from collections.abc import Iterable, Iterator
from itertools import batched


def chunked[Each](values: Iterable[Each], size: int = 1_000) -> Iterator[list[Each]]:
    """By default, few enough for one query."""
    return map(list, batched(values, size, strict=False))
