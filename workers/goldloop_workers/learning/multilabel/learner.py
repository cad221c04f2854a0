"""The learner for any number of classes an item."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from goldloop.tasks import Value
from goldloop_workers.learning.features.pool import Describer
from goldloop_workers.learning.features.views import Blend, Views
from goldloop_workers.learning.items import Items, Rows
from goldloop_workers.learning.model import Classes, Guesses, Labels, Model, Request, Scored, Val
from goldloop_workers.learning.multilabel import evidence
from goldloop_workers.learning.multilabel.evidence import About, Witness
from goldloop_workers.learning.multilabel.head import Head, calibrated, fit_head
from goldloop_workers.learning.multilabel.hierarchy import Hierarchy
from goldloop_workers.learning.multilabel.lesson import Lesson, make_lesson
from goldloop_workers.learning.multilabel.reading import Reading, WordPool, prepare_words
from goldloop_workers.learning.multilabel.selection import select
from goldloop_workers.learning.multilabel.targets import (
    Targets,
    gather_targets,
    marks_of,
    shares,
    values_of,
)
from goldloop_workers.learning.multilabel.thresholds import tune_thresholds
from goldloop_workers.learning.multilabel.words import Vocabulary
from goldloop_workers.learning.plugins import find_head
from goldloop_workers.learning.single import learner as single
from goldloop_workers.learning.strategies.candidates import Candidates
from goldloop_workers.learning.tables.head import FOREST_LABELS

READS: str | None = None

UNTUNED = 0.5  # The threshold until some answer holds a class.

prepare = prepare_words
check = single.check


@dataclass(frozen=True, eq=False)
class Predictor:
    describer: Describer
    vocabulary: Vocabulary
    blend: Blend
    chances: About
    thresholds: torch.Tensor  # [K]
    hierarchy: Hierarchy

    def guess(self, items: Items, views: Views | None = None) -> Guesses:
        views, words = views or self.describer.describe(items), self.vocabulary.find(items.texts)
        chances = self.chances(Reading.of(views, words, self.blend, items.modality))
        return _guesses(chances, self.thresholds, self.hierarchy)


@dataclass(frozen=True, eq=False)
class _Fitted:
    blend: Blend
    labelled: torch.Tensor  # [E, d]
    head: Head
    thresholds: list[float]
    record: dict[str, Any]


def fit(
    pool: WordPool, classes: Classes, labels: Labels, request: Request, val: Val | None
) -> Model:
    hierarchy = Hierarchy(len(classes.texts), classes.parents, request.cascade)
    targets = gather_targets(labels, hierarchy, pool.device)
    fitted = _fit(pool, classes, hierarchy, targets, request, val)
    in_use = [classes.thresholds.get(i, tuned) for i, tuned in enumerate(fitted.thresholds)]
    thresholds = torch.tensor(in_use, dtype=torch.float32, device=pool.device)
    reads = pool.pool.describer.serving(fitted.blend), pool.vocabulary, fitted.blend
    predictor = Predictor(*reads, fitted.head.chances, thresholds, hierarchy)

    def guess(chances: torch.Tensor) -> Guesses | None:
        # Names alone are too weak to pre-tick an answer, and nothing has calibrated them.
        return _guesses(chances, thresholds, hierarchy) if len(labels.rows) else None

    def predict(items: Items) -> Guesses | None:
        return predictor.guess(items, pool.pool.outside_views(items)) if len(labels.rows) else None

    def score(rows: Rows, rng: np.random.Generator) -> Scored:
        reading = pool.read(rows, fitted.blend)
        chances = fitted.head.chances(reading)
        guesses = guess(chances)

        def choose() -> Rows:
            pending = pool.read(np.asarray(request.pending, dtype=np.int64), fitted.blend)
            candidates = Candidates(
                size=min(request.size, len(rows)),
                rng=rng,
                probabilities=chances if guesses else None,
                features=reading.features,
                labelled=fitted.labelled,
                labelled_classes=shares(targets.marks).argmax(1),
                pending=pending.features,
                class_count=hierarchy.class_count,
                texts=[pool.items.texts[row] for row in rows.tolist()],
                sketch=pool.pool.sketcher(rows),
            )
            return select(request.strategy, candidates, thresholds, targets.marks.sum(0))

        def suggest(places: Rows) -> list[list[Value]]:
            return _suggestions(guesses.take(places)) if guesses else [[] for _ in places]

        return Scored(guesses, choose, suggest)

    out_of_fold = guess(fitted.head.out_of_fold[targets.of_label])
    wanted = single.worth_scoring(pool.pool, len(labels.rows))
    record, fit_to_use = fitted.record | {"thresholds": in_use}, predictor if out_of_fold else None
    return Model(record, score, predict, out_of_fold, wanted, predictor=fit_to_use)


def _fit(
    pool: WordPool,
    classes: Classes,
    hierarchy: Hierarchy,
    targets: Targets,
    request: Request,
    val: Val | None,
) -> _Fitted:
    blend, lesson, sample = make_lesson(pool, classes, targets)
    labelled = lesson.reading
    make = find_head(request.head) if len(labelled) else None

    def call(part: Lesson) -> list[Witness]:
        if make:
            return [evidence.classifier_witness(part, make, request.seed)]
        witnesses = [evidence.kernel_witness(part)]
        if part.names:
            witnesses += evidence.text_witnesses(part, part.names, pool.vocabulary)
        if pool.items.modality == "table" and len(part.marks) >= FOREST_LABELS:
            witnesses.append(evidence.forest_witness(part, request.seed))
        return witnesses

    head = fit_head(lesson, hierarchy, call)
    untuned = [UNTUNED] * hierarchy.class_count
    if not len(labelled):
        return _Fitted(blend, labelled.features, head, untuned, {"summary": "No labels yet"})
    checks, calibrated_on = (head.out_of_fold, targets.marks), "out-of-fold scores"
    if val is not None and len(val[0]):
        reading, marks = pool.read_outside(val[0], blend), marks_of(val[1], hierarchy, pool.device)
        head = calibrated(head, hierarchy, reading, marks)
        checks, calibrated_on = (head.chances(reading), marks), "val"
    tuned = tune_thresholds(head.chances(sample), *checks) if targets.marks.any() else untuned
    record = _record(head, blend, hierarchy, own=make is None)
    return _Fitted(blend, labelled.features, head, tuned, record | {"calibrated_on": calibrated_on})


def _record(head: Head, blend: Blend, hierarchy: Hierarchy, *, own: bool) -> dict[str, Any]:
    name = "kernel ridge" if own else next(iter(head.slopes))
    title = "Kernel ridge" if own else f"One-versus-rest {name}"
    if "forest" in head.slopes:
        title = "A forest and kernel ridge"
    cascade = " in a cascade" if len(hierarchy.families()) > 1 else ""
    return {
        "head": name,
        **single.record_views(title + cascade, blend),
        "evidence": {witness: round(slope, 2) for witness, slope in head.slopes.items()},
    }


def _guesses(chances: torch.Tensor, thresholds: torch.Tensor, hierarchy: Hierarchy) -> Guesses:
    marks = hierarchy.raise_parents(chances >= thresholds)
    confidence = torch.where(marks, chances, 1 - chances).prod(1)
    return Guesses(values_of(marks), confidence.cpu().numpy(), chances.cpu().numpy())


def _suggestions(guesses: Guesses) -> list[list[Value]]:
    """The predicted answer, then the likeliest classes that it lacks."""
    count = single.SUGGESTIONS if guesses.chances.shape[1] > single.UNSUGGESTED_CLASSES else 0
    suggestions = []
    for value, order in zip(guesses.values, np.argsort(-guesses.chances), strict=True):
        others = [[each] for each in order[: len(value) + count].tolist() if each not in value]
        suggestions.append([value, *others[:count]])
    return suggestions
