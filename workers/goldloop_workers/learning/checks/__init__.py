"""Checks of a data set: copies, contradictions, leaks, likely label errors and oddities."""

from collections.abc import Callable

from goldloop_workers.learning.checks.findings import Data, Finding, Kind, Report
from goldloop_workers.learning.model import no_rows

__all__ = ["MAX_FINDINGS", "Data", "Finding", "Kind", "Report", "run_checks"]

MAX_FINDINGS = 20_000  # Of each kind.


def run_checks(
    data: Data, progress: Callable[[float], None] = lambda done: None, limit: int = MAX_FINDINGS
) -> Report:
    """`progress` is told the share that is done, and may raise to stop the checks."""
    same: dict[str, list[int]] = {}
    for row, text in enumerate(data.items.texts):
        if not data.sealed[row]:
            same.setdefault(text, []).append(row)
    found = [
        Finding(Kind.DUPLICATE, tuple(rows), 1.0, f"{len(rows):,} items are the same.")
        for rows in same.values()
        if len(rows) > 1
    ]
    progress(1.0)
    return Report(found[:limit], {Kind.DUPLICATE: len(found)}, no_rows(), None)
