"""Encoding the files, checking them, and naming what was found as the files do."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from rich.progress import Progress

from goldloop.formats.rows import Row
from goldloop.tasks import TASKS
from goldloop_workers.checker.files import File, Files
from goldloop_workers.learning.checks import Data, Kind, run_checks
from goldloop_workers.learning.features.readers import OWN, PIXELS
from goldloop_workers.learning.gathering import gather
from goldloop_workers.learning.items import Embeddings, Items, Ragged, predicate_rows
from goldloop_workers.learning.learners import encoding, learner
from goldloop_workers.learning.model import Labels
from goldloop_workers.standalone.encoding import advancing, embed, load_encoders
from goldloop_workers.standalone.reading import content_of


def check_files(
    files: Files, encoder_names: Sequence[str] | None, limit: int, progress: Progress
) -> dict[str, Any]:
    """The command's JSON. `encoder_names` None means the file's embeddings, or the defaults."""
    tested = files.test.rows if files.test else []
    rows, count = files.checked.rows + tested, len(files.checked.rows)
    items = Items(
        [row.text for row in rows],
        _embeddings(files, encoder_names, progress),
        files.modality,
        predicates=predicate_rows([row.predicate for row in rows]),
    )
    labelled = np.repeat(np.arange(count), [len(values) for values in files.answers])
    values = [value for each in files.answers for value in each]
    data = Data(
        items,
        files.task,
        files.classes,
        Labels(labelled, values, np.ones(len(values), np.float32)),
        files.splits + ["test"] * len(tested),
        files.sources + [None] * len(tested),
    )
    bar = progress.add_task("Checking", total=100)
    report = run_checks(data, lambda done: progress.update(bar, completed=100 * done), limit)

    faults = [
        _entry(Kind.SCHEMA, [(file, row) for row in each.rows], 1.0, each.message, each.suggested)
        for file in filter(None, (files.checked, files.test))
        for each in file.faults
    ]
    findings, names = faults[:limit], dict(enumerate(files.classes))
    for found in report.findings:
        given = (
            None if found.suggested is None else TASKS[files.task].render(found.suggested, names)
        )
        where = [
            (files.test if files.test and row >= count else files.checked, rows[row])
            for row in found.rows
        ]
        findings.append(_entry(found.kind, where, found.score, found.message, given))
    counts = report.counts | {Kind.SCHEMA: report.counts[Kind.SCHEMA] + len(faults)}
    if values and report.guesses is None:
        files.notes.append("Label errors were not looked for: too few labels, or no features.")
    about = {"modality": files.modality, "task": files.task, "encoders": list(items.embeddings)}
    return {"findings": findings, "counts": counts, "checked": count, **about, "notes": files.notes}


def _entry(
    kind: Kind, rows: list[tuple[File, Row]], score: float, message: str, suggested: Any
) -> dict[str, Any]:
    places = [f"{file.path.name}:{row.line}" for file, row in rows]
    return {
        "kind": kind,
        "items": [row.id or place for (_, row), place in zip(rows, places, strict=True)],
        "places": places,
        "score": score,
        "message": message,
        **({} if suggested is None else {"suggested": suggested}),
    }


def _embeddings(
    files: Files, chosen: Sequence[str] | None, progress: Progress
) -> dict[str, Embeddings]:
    kind, own, test = encoding(files.modality, files.task), files.checked.embeddings, files.test
    texts = [row.text for row in files.checked.rows]
    tested = [row.text for row in test.rows] if test else []
    found: dict[str, Embeddings] = {}
    # Copies of texts are found by their letters, and the test file is read for nothing else.
    unread = files.modality == "text"
    if own is not None:
        theirs = test.embeddings if test else own[:0]
        if theirs is not None and theirs.shape[1] == own.shape[1]:
            found[OWN] = np.vstack([own, theirs])
        elif unread:
            found[OWN] = gather([own, _blank(own, len(tested))])
        else:
            files.notes.append("The files' embeddings are not of one width, and were not used.")
    if found and chosen is None and not learner(files.task).READS:
        chosen = [PIXELS] if files.modality == "image" else []
    for encoder in load_encoders(kind, chosen, texts, files.notes, own=own is not None):
        wanted = [texts] if unread or not tested else [texts, tested]
        advance = advancing(progress, encoder, sum(map(len, wanted)))
        content = partial(content_of, files.options)
        parts = [embed(encoder, each, kind.SHARD_ITEMS, advance, content) for each in wanted]
        found[encoder.name] = gather([*parts, _blank(parts[0], len(tested) if unread else 0)])
    return found


def _blank(like: Embeddings, count: int) -> Embeddings:
    if isinstance(like, Ragged):
        return Ragged(like.vectors[:0], np.zeros(count, np.int64))
    return np.zeros((count, like.shape[1]), like.dtype)
