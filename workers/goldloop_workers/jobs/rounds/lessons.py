"""The labels that one model learned from, kept so that the model can be fitted again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import numpy.typing as npt

from goldloop.dashboard.evaluation import Predictions
from goldloop.models.finetuning import Tuned
from goldloop.scheme.classes import ClassView, Scheme
from goldloop.store.states import Split
from goldloop.tasks import TASKS, Value
from goldloop.tasks.marks import pack, renumber, unpack
from goldloop_workers.jobs.encoders import features
from goldloop_workers.jobs.rounds.corpus import Corpus, Ids, Part
from goldloop_workers.jobs.rounds.evidence import Known
from goldloop_workers.learning.crowd import settling
from goldloop_workers.learning.items import Arrays
from goldloop_workers.learning.model import Classes, Labels, Model, Prepared, Request, Val
from goldloop_workers.learning.round import Outcome, fit_model, run_round


@dataclass(frozen=True)
class Lesson:
    """One entry for each right answer of each item. In `values`, classes are places."""

    task: str
    class_ids: Ids
    item_ids: Ids
    values: list[Value]
    weights: npt.NDArray[np.float32]

    @classmethod
    def of(cls, scheme: Scheme, known: Sequence[Known]) -> Lesson:
        task = TASKS[scheme.task]
        pairs = [
            (each, value)
            for each in known
            if each.weight
            for value in each.accepted
            # A class added since `scheme` was read waits for the next round.
            if scheme.knows(value) and scheme.stands(value)
        ]
        trust = settling.weights(np.array([each.confidence for each, _ in pairs]))
        return cls(
            scheme.task,
            np.array(list(scheme.places), dtype=np.int64),
            np.array([each.item_id for each, _ in pairs], dtype=np.int64),
            [renumber(task, value, scheme.places) for _, value in pairs],
            np.asarray(
                trust / [len(each.accepted) / each.weight for each, _ in pairs], dtype=np.float32
            ),
        )

    def to_arrays(self) -> Arrays:
        kept = {name: getattr(self, name) for name in ("class_ids", "item_ids", "weights")}
        return kept | {"marks": pack(TASKS[self.task], self.values)}

    @classmethod
    def of_arrays(cls, task: str, arrays: Arrays) -> Lesson:
        values = unpack(TASKS[task], arrays["marks"], len(arrays["item_ids"]))
        return cls(task, arrays["class_ids"], arrays["item_ids"], values, arrays["weights"])

    def only(self, kept: npt.NDArray[np.bool_]) -> Lesson:
        values = list(compress(self.values, kept))
        return replace(
            self, item_ids=self.item_ids[kept], values=values, weights=self.weights[kept]
        )

    def within(self, part: Part) -> Labels:
        here = self.only(part.has(self.item_ids))
        return Labels(part.rows(here.item_ids), here.values, here.weights)

    def stored(self, values: Sequence[Value]) -> list[Value]:
        """A model's answers, with their classes by id."""
        class_ids = self.class_ids.tolist()
        return [renumber(TASKS[self.task], value, class_ids) for value in values]


def _setting(
    corpus: Corpus,
    lesson: Lesson,
    classes: Sequence[ClassView],
    request: Request,
    tuned: Tuned | None,
) -> tuple[tuple[Prepared, Classes, Labels, Request], Val | None]:
    """What a learner is given."""
    train, val = corpus.part(Split.TRAIN), corpus.part(Split.VAL)
    labels, checks = lesson.within(train), lesson.within(val)
    blends = tuned and train.items.tuned is not None and len(labels.rows)
    request = replace(request, task=lesson.task, powers=tuned.powers if tuned and blends else ())
    named = features.describe_classes(corpus.store, corpus.project, classes, corpus.editions)
    checked = (val.items.take(checks.rows), checks.values) if len(checks.rows) else None
    return (train.pool, named, labels, request), checked


def fit(
    corpus: Corpus,
    lesson: Lesson,
    classes: Sequence[ClassView],
    request: Request,
    tuned: Tuned | None,
) -> Model:
    """The model that a round would fit."""
    given, val = _setting(corpus, lesson, classes, request, tuned)
    return fit_model(*given, val)


def learn(
    corpus: Corpus,
    lesson: Lesson,
    classes: Sequence[ClassView],
    request: Request,
    test: Part,
    tuned: Tuned | None = None,
) -> tuple[Outcome, Predictions | None]:
    """Run the round function on a project's data, and have its model answer the test items."""
    given, val = _setting(corpus, lesson, classes, request, tuned)
    outcome = run_round(*given, held_out=test.items if len(test.ids) else None, val=val)
    if tuned and given[-1].powers:
        outcome = replace(outcome, model=_described(outcome.model, tuned))
    if (guesses := outcome.held_out) is None:
        return outcome, None
    marks = pack(TASKS[lesson.task], lesson.stored(guesses.values))
    return outcome, Predictions(test.ids, marks, guesses.confidence.astype(np.float32))


def _described(model: dict[str, Any], tuned: Tuned) -> dict[str, Any]:
    added = f"{tuned.base.rpartition('/')[2]} fine-tuned on {tuned.device} by job {tuned.job}"
    details = tuned.model_dump(include={"base", "job", "device", "powers"})
    summary = f"{model['summary']}, with {added}"
    return model | {"summary": summary, "finetuned": details, "calibrated_on": "the held-out fold"}
