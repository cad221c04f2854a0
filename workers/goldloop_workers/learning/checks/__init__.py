"""Checks of a data set: copies, contradictions, leaks, likely label errors and oddities."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from goldloop_workers.learning.checks import copies, errors, oddities
from goldloop_workers.learning.checks.findings import Data, Finding, Kind, Report
from goldloop_workers.learning.model import no_rows

__all__ = ["MAX_FINDINGS", "Data", "Finding", "Kind", "Report", "run_checks"]

MAX_FINDINGS = 20_000  # Of each kind.


def run_checks(
    data: Data, progress: Callable[[float], None] = lambda done: None, limit: int = MAX_FINDINGS
) -> Report:
    """`progress` is told the share that is done, and may raise to stop the checks."""
    if not len(data.items):
        return Report([], dict.fromkeys(Kind, 0), no_rows(), None)
    # A fine-tuned encoder has seen the labels that are being judged.
    data = replace(data, items=replace(data.items, tuned=None))
    best: dict[Kind, list[tuple[float, int, Finding]]] = {kind: [] for kind in Kind}
    counts = Counter[Kind]()

    def keep(done: float, *found: Iterable[Finding]) -> None:
        for finding in (finding for each in found for finding in each):
            counts[finding.kind] += 1
            heap = best[finding.kind]
            push = heapq.heappush if len(heap) < limit else heapq.heappushpop
            push(heap, (finding.score, -counts[finding.kind], finding))
        progress(done)

    members = oddities.class_rows(data)
    keep(0.05, oddities.schema_faults(data, members), oddities.imbalance(data, members))
    like = copies.likeness_of(data, lambda done: progress(0.05 + 0.45 * done))
    keep(0.5, copies.copies(data, like), copies.leaks(data, like))
    keep(0.55, oddities.length_outliers(data), oddities.outliers(data, like))
    rows = np.array(sorted(data.answers), np.int64)
    guesses = errors.out_of_fold(data, rows, lambda done: progress(0.55 + 0.4 * done))
    keep(1.0, errors.label_errors(data, rows, guesses) if guesses else ())
    findings = [entry[2] for kind in Kind for entry in sorted(best[kind], reverse=True)]
    return Report(findings, {k: counts[k] for k in Kind}, rows if guesses else no_rows(), guesses)
