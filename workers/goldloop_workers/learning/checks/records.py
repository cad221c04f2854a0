"""A table's records: when two are the same, and cells that do not suit their column."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import isnan

import numpy as np
from numpy.typing import NDArray

from goldloop.formats.rows import shown
from goldloop.words import counted
from goldloop_workers.learning.checks.edits import BUDGET, bare, edit_share
from goldloop_workers.learning.checks.findings import Finding, Kind
from goldloop_workers.learning.items import Rows
from goldloop_workers.learning.tables.cells import Cell, as_text, read_record
from goldloop_workers.learning.tables.kinds import Reading, by_column, judge

SAMPLE = 4_096
REMEMBERED = 2**18  # Distinct cells.
MEASURES = ("number", "date")
# Two measurements are near within this share of their column's standard deviation.
NEAR_DEVIATIONS = 0.1
# A spelling of a level is a slip if the usual one is so many times as common.
SLIP_RATIO = 10


def _readings(texts: Sequence[str]) -> tuple[dict[str, Reading], dict[str, list[Cell]]]:
    rows = np.random.default_rng(0).permutation(len(texts))[:SAMPLE]
    columns = by_column([read_record(texts[row]) for row in rows.tolist()])
    return {name: judge(name, cells) for name, cells in columns.items()}, columns


def bare_records(texts: Sequence[str]) -> list[str]:
    """The same for records that differ only in ids, the order of columns and cells' spelling."""
    readings = _readings(texts)[0]
    ids = {name for name, reading in readings.items() if reading.kind == "id"}

    @lru_cache(REMEMBERED)
    def spelt(name: str, cell: Cell) -> str:
        reading = readings.get(name)
        number = reading.parser(cell) if reading and reading.kind in MEASURES else np.nan
        return f"{name}\0{bare(as_text(cell)) if isnan(number) else number}"

    keys = []
    for text in texts:
        cells = (spelt(name, cell) for name, cell in read_record(text).items() if name not in ids)
        keys.append("\0".join(sorted(cells)) or text)
    return keys


def alike(texts: Sequence[str], pairs: Rows) -> NDArray[np.bool_]:
    """Whether every cell of each pair is the same, a near number or a small edit away."""
    readings, columns = _readings(texts)
    spreads = {
        name: float(np.nanstd([reading.parser(cell) for cell in columns[name]]))
        for name, reading in readings.items()
        if reading.kind in MEASURES
    }

    def near(name: str, one: Cell | None, other: Cell | None) -> bool:
        reading = readings.get(name, Reading("text"))
        if one == other or reading.kind == "id":
            return True
        if one is None or other is None:
            return False
        if name in spreads:
            a, b = reading.parser(one), reading.parser(other)
            return abs(a - b) <= NEAR_DEVIATIONS * spreads[name]
        one, other = as_text(one), as_text(other)
        return edit_share(one, other, max(len(one), len(other))) <= 2 * BUDGET

    records = ((read_record(texts[a]), read_record(texts[b])) for a, b in pairs.tolist())
    return np.array([all(near(n, a.get(n), b.get(n)) for n in a | b) for a, b in records], bool)


def cell_faults(texts: Sequence[str], rows: Rows) -> Iterator[Finding]:
    """Words among numbers or dates, and rare spellings of a common level."""
    readings, columns = _readings([texts[row] for row in rows.tolist()])
    usual = {
        (name, bare(level)): (level, count)
        for name, reading in readings.items()
        if reading.kind == "category"
        for level, count in reversed(Counter(map(as_text, columns[name])).most_common())
    }
    counts = {name: Counter(cells) for name, cells in columns.items()}

    def fault(name: str, cell: Cell) -> str | None:
        if (reading := readings.get(name)) and reading.kind in MEASURES:
            return f"is not a {reading.kind}" if isnan(reading.parser(cell)) else None
        level, count = usual.get((name, bare(as_text(cell))), ("", 0))
        slip = level != as_text(cell) and count >= SLIP_RATIO * max(counts[name][cell], 1)
        return f"is elsewhere spelt {shown(level)}" if slip else None

    judged = {name for name, each in readings.items() if each.kind in (*MEASURES, "category")}
    remembered, found = lru_cache(REMEMBERED)(fault), defaultdict(list)
    for row in rows.tolist():
        for name, cell in read_record(texts[row]).items():
            if name in judged and (problem := remembered(name, cell)):
                found[f"{shown(as_text(cell))} in the column {shown(name)} {problem}"].append(row)
    for problem, where in found.items():
        message = f"{problem} ({counted(len(where), 'item')})."
        yield Finding(Kind.SCHEMA, tuple(where), 0.8, message)
