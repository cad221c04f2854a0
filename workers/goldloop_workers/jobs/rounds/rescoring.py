"""The rescoring job: have earlier rounds' models answer test items that came after them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop import jobs
from goldloop.dashboard.evaluation import Predictions
from goldloop.models.finetuning import Tuned
from goldloop.pool import items
from goldloop.scheme.classes import ClassView
from goldloop.store.states import EVALUATION, Split
from goldloop.store.tables import Import, Project, Round
from goldloop_workers.jobs.encoders import features
from goldloop_workers.jobs.encoders.features import Edition
from goldloop_workers.jobs.rounds import leaks, lessons
from goldloop_workers.jobs.rounds.corpus import Corpus
from goldloop_workers.jobs.running import Run
from goldloop_workers.learning.model import Request

# Val is carved from items that earlier models learned from.
RESCORED = (Split.DIAG, Split.CHALLENGE, Split.TEST)


def test_imports(imports: Sequence[Import]) -> list[int]:
    return [each.id for each in imports if any(map(each.counts.get, RESCORED))]


def _behind(session: Session, project: Project) -> list[Round]:
    """Rounds that lack predictions, and whose encoders are ready to make them. Newest first."""
    wanted = set(test_imports(items.imports(session, project)))
    covered = features.coverage(session, project)
    mine = select(Round).where(
        Round.project_id == project.id, Round.predictions.is_not(None) | (Round.labels > 0)
    )
    return [
        each
        for each in session.scalars(mine.where(~Round.pruned).order_by(Round.number.desc()))
        if wanted - set(each.tested)
        and all(
            wanted | set(each.inputs["imports"]) <= covered[Edition(*edition)]
            for edition in each.inputs["encoders"]
        )
    ]


def ensure(session: Session, project: Project) -> None:
    if _behind(session, project):
        jobs.ensure(session, project, jobs.Kind.RESCORE, "Score earlier rounds on new test items")


def rescore_rounds(run: Run) -> None:
    with run.read() as (session, project):
        imports = items.imports(session, project)
        behind = _behind(session, project)
    for done, played in enumerate(behind, 1):
        given, files = played.inputs, run.store.files
        corpus = Corpus(run.store, project, imports, [Edition(*each) for each in given["encoders"]])
        start = files.arrays(given["start"]) if given["start"] else None
        then = replace(corpus, imports=[each for each in imports if each.id in given["imports"]])
        lesson = lessons.Lesson.of_arrays(project.task, files.arrays(given["labels"]))
        held_out = corpus.part(*EVALUATION)
        _, fresh = lessons.learn(
            then,
            leaks.without(lesson, then.part(Split.TRAIN), held_out),
            [ClassView(**each) for each in given["classes"]],
            Request(0, seed=played.seed, head=played.head, cascade=given["cascade"], start=start),
            held_out,
            given["tuned"] and Tuned(**given["tuned"]),
        )
        with run.write() as (session, _, job):
            row = session.get_one(Round, played.id)
            row.tested = test_imports(imports)
            row.predictions = _keeping(row.predictions, fresh).to_bytes() if fresh else None
            job.progress = done / len(behind)
        run.give_way()
    run.finish("Earlier rounds are scored on the new test items.")


def _keeping(stored: bytes | None, fresh: Predictions) -> Predictions:
    """What the model said at the time stands; a refit can differ in its last digits."""
    if not stored:
        return fresh
    old = Predictions.from_bytes(stored)
    places = np.searchsorted(fresh.item_ids, old.item_ids)
    fresh.confidence[places] = old.confidence
    said = np.column_stack([places[old.marks[:, 0]], old.marks[:, 1:]])
    return replace(fresh, marks=np.vstack([said, fresh.marks[~np.isin(fresh.marks[:, 0], places)]]))
