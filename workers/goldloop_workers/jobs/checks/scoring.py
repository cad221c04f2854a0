"""Measuring the C-scores, and summing them up for the Difficulty page."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import spearmanr
from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from goldloop.chunks import chunked
from goldloop.labelling import labels
from goldloop.scheme import classes
from goldloop.store.states import Split
from goldloop.store.tables import Label, Project, Score
from goldloop.tasks import TASKS
from goldloop.tasks.marks import pack
from goldloop.workshop import difficulty
from goldloop.workshop.difficulty import AMBIGUOUS, BINS, SURE, TYPICAL, Band, Form
from goldloop_workers.jobs.encoders import features
from goldloop_workers.jobs.rounds import evidence
from goldloop_workers.jobs.rounds.corpus import Corpus, Ids, Part
from goldloop_workers.jobs.rounds.evidence import Known
from goldloop_workers.jobs.rounds.lessons import Lesson
from goldloop_workers.jobs.running import Run
from goldloop_workers.learning.difficulty.measuring import measure
from goldloop_workers.learning.model import Request

# More labels are scored in random parts, each among itself, so the work is linear and can pause.
PART_LABELS = 20_000
EXEMPLARS = 8
GOLDEN = (5**0.5 - 1) / 2

Numbers = NDArray[np.float64]


def outside_test(session: Session, project: Project) -> list[Known]:
    return evidence.read(session, project, Label.split != Split.TEST, labels.teaching(project))


def score(run: Run, corpus: Corpus, whole: Part, done: float, progress: float) -> None:
    """Each item has a fixed place from 0 to 1, and those below `done` have been scored."""
    read_at = time.time()
    with run.read() as (session, project):
        scheme = classes.scheme(session, project)
        lesson = Lesson.of(scheme, outside_test(session, project) * difficulty.applies(project))
    lesson = lesson.only(whole.has(lesson.item_ids))
    count = len(np.unique(lesson.item_ids))
    if count < difficulty.MIN_LABELS or (project.modality == "image" and not corpus.editions):
        lesson, done = lesson.only(np.zeros(len(lesson.item_ids), bool)), 1
    places, parts = lesson.item_ids * GOLDEN % 1, -(-round((1 - done) * count) // PART_LABELS)
    edges = np.linspace(done, 1, parts + 1).tolist()
    for low, high in pairwise(edges):
        # Never before the first, or a busy queue would have it load the items and do nothing.
        if low > done:
            run.give_way()
        _score_part(
            run, corpus, whole, scheme, lesson.only((low <= places) & (places < high)), read_at
        )
        with run.write() as (_, _, job):
            job.arguments, job.progress = {"scored": high}, progress + (1 - progress) * high
    _sum_up(run, lesson)


def _score_part(
    run: Run, corpus: Corpus, whole: Part, scheme: classes.Scheme, lesson: Lesson, read_at: float
) -> None:
    part, project = whole.take(whole.rows(np.unique(lesson.item_ids))), corpus.project
    named = features.describe_classes(run.store, project, scheme.classes, corpus.editions)
    request = Request(0, task=project.task, cascade=project.cascade)
    found = measure(part.pool, named, lesson.within(part), request)
    columns = {
        "item_id": part.ids.tolist(),
        "c_score": found.signed.tolist(),
        "same_class": found.same_class.tolist(),
        "confidence": found.guesses.confidence.tolist(),
        "entropy": found.entropy.tolist(),
        "guess": lesson.stored(found.guesses.values),
    }
    rows: list[dict[str, Any]] = [
        dict(zip(columns, each, strict=True), project_id=project.id, created_at=read_at)
        for each in zip(*columns.values(), strict=True)
    ]
    for some in chunked(rows):
        with run.write() as (session, _, _):
            _remove(session, [row["item_id"] for row in some])
            session.connection().execute(insert(Score), some)


def _remove(session: Session, item_ids: Sequence[int]) -> None:
    session.connection().execute(delete(Score).where(Score.item_id.in_(item_ids)))


@dataclass(frozen=True, eq=False)
class _Scores:
    ids: Ids
    forms: dict[Form, Numbers]
    confidence: Numbers
    entropy: Numbers
    agrees: NDArray[np.bool_]

    @cached_property
    def bands(self) -> dict[Band, tuple[NDArray[np.bool_], Numbers]]:
        """Which items are in each, and what puts the clearest of them first."""
        signed, (low, high) = self.forms["signed"], AMBIGUOUS
        return {
            "typical": (signed >= TYPICAL, -signed),
            "ambiguous": ((low <= signed) & (signed < high), self.confidence),
            "wrong": ((signed < low) & ~self.agrees & (self.confidence >= SURE), -self.confidence),
        }

    def group(self, rows: Ids) -> difficulty.Group:
        forms = {
            form: difficulty.Spread(
                median=float(np.median(scores[rows])),
                histogram=np.bincount(_bins(scores[rows]), minlength=BINS).tolist(),
            )
            for form, scores in self.forms.items()
        }
        bands = {band: int(inside[rows].sum()) for band, (inside, _) in self.bands.items()}
        return difficulty.Group(items=len(rows), forms=forms, bands=bands)

    def exemplars(self, rows: Ids) -> dict[Band, list[int]]:
        chosen = {band: (rows[inside[rows]], order) for band, (inside, order) in self.bands.items()}
        return {
            band: self.ids[inside[np.argsort(order[inside], kind="stable")[:EXEMPLARS]]].tolist()
            for band, (inside, order) in chosen.items()
        }

    def relation(self, scores: Numbers) -> difficulty.Relation:
        def correlation(other: Numbers) -> float | None:
            return spearmanr(scores, other)[0] if np.ptp(scores) and np.ptp(other) else None

        places = _bins(scores)
        means: dict[str, NDArray[Any]] = {"confidence": self.confidence, "entropy": self.entropy}
        bins = [
            difficulty.Bin(
                low=place / BINS,
                items=int((places == place).sum()),
                agreement=self.agrees[places == place].mean(),
                **{name: values[places == place].mean() for name, values in means.items()},
            )
            for place in np.unique(places).tolist()
        ]
        return difficulty.Relation(bins=bins, **{k: correlation(v) for k, v in means.items()})


def _bins(scores: Numbers) -> Ids:
    return (scores * BINS).astype(np.int64).clip(0, BINS - 1)


def _sum_up(run: Run, lesson: Lesson) -> None:
    """Drop the scores of items that have lost their label, and describe the rest."""
    accepted = defaultdict(list)
    for item_id, value in zip(lesson.item_ids.tolist(), lesson.stored(lesson.values), strict=True):
        accepted[item_id].append(value)
    with run.read() as (session, project):
        numbers = (Score.c_score, Score.same_class, Score.confidence, Score.entropy)
        mine = select(Score.item_id, Score.guess, *numbers).where(Score.project_id == project.id)
        rows = session.connection().execute(mine.order_by(Score.item_id)).all()
    for stale in chunked(row[0] for row in rows if row[0] not in accepted):
        with run.write() as (session, _, _):
            _remove(session, stale)
    if not (rows := [row for row in rows if row[0] in accepted]):
        with run.write() as (session, project, _):
            difficulty.Distribution.forget(session, project)
        return
    signed, same_class, confidence, entropy = np.array([row[2:] for row in rows], float).T
    scores = _Scores(
        np.array([row[0] for row in rows]),
        {"signed": signed, "same_class": same_class},
        confidence,
        entropy,
        np.array([row[1] in accepted[row[0]] for row in rows]),
    )
    marks = pack(TASKS[lesson.task], (accepted[row[0]][0] for row in rows))
    members = {each: marks[marks[:, 1] == each, 0] for each in np.unique(marks[:, 1]).tolist()}
    hardest = sorted(members, key=lambda each: float(np.median(signed[members[each]])))
    grades, everything = (
        Counter(map(difficulty.suggested_grade, signed.tolist())),
        np.arange(len(rows)),
    )
    distribution = difficulty.Distribution(
        overall=scores.group(everything),
        classes={each: scores.group(members[each]) for each in hardest},
        relations={form: scores.relation(values) for form, values in scores.forms.items()},
        grades=[grades[grade] for grade in range(1, len(difficulty.GRADE_FLOORS) + 2)],
    )
    ids = {each: scores.exemplars(some) for each, some in ({0: everything} | members).items()}
    with run.write() as (session, project, _):
        distribution.keep(session, project)
        difficulty.Exemplars(ids=ids).keep(session, project)
