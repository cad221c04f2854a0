"""Rows kept on disk between an import's passes, so that its file is parsed once."""

import marshal
from collections.abc import Iterator, Sequence
from dataclasses import fields
from itertools import starmap
from operator import attrgetter
from typing import IO

from goldloop.formats.rows import Opinion, Row

_VALUES = attrgetter(*(each.name for each in fields(Row)))


class Spool:
    """Marshal holds only plain values, and nobody else writes to the file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._sizes: list[int] = []

    def add(self, rows: Sequence[Row]) -> None:
        for row in rows:
            row.classes = ()
            if row.opinions:
                row.opinions = tuple(map(tuple, row.opinions))  # type: ignore[arg-type]
        # Version 2 does not look for values that it has written before, which takes longer.
        self._sizes.append(self._file.write(marshal.dumps(list(map(_VALUES, rows)), 2)))

    def __iter__(self) -> Iterator[list[Row]]:
        self._file.seek(0)
        for size in self._sizes:
            rows = list(starmap(Row, marshal.loads(self._file.read(size))))
            for row in rows:
                if row.opinions:
                    row.opinions = tuple(starmap(Opinion, row.opinions))
            yield rows
