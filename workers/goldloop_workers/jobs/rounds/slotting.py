"""Learning the slots, as a multi-label task beside the classes."""

from collections.abc import Sequence

import numpy as np

from goldloop.dashboard.evaluation import Predictions
from goldloop.labelling import slots
from goldloop.scheme.classes import Scheme
from goldloop.tasks import multilabel
from goldloop.tasks.marks import pack
from goldloop_workers.jobs.rounds.corpus import Part
from goldloop_workers.jobs.rounds.evidence import Known
from goldloop_workers.jobs.rounds.lessons import Lesson
from goldloop_workers.learning.model import Classes, Model, Request
from goldloop_workers.learning.round import fit_model

TASK = "multilabel"


def lesson_of(scheme: Scheme, known: Sequence[Known], taught: Lesson) -> Lesson:
    """For the items that the classes are learned from. Here a class is a slot's place."""
    names = slots.names(scheme)
    said = {
        each.item_id: slots.within(scheme, each.accepted, each.slots) for each in known if names
    }
    asked = taught.only(np.array([said.get(each) is not None for each in taught.item_ids], bool))
    values = [list(map(names.index, said[each] or ())) for each in asked.item_ids.tolist()]
    return Lesson(TASK, np.arange(len(names)), asked.item_ids, values, asked.weights)


def fit(train: Part, names: Sequence[str], lesson: Lesson, seed: int) -> Model | None:
    """None until some answer has set a slot."""
    if not any((labels := lesson.within(train)).values):
        return None
    return fit_model(train.prepared(TASK), Classes(names), labels, Request(0, seed=seed, task=TASK))


def predict(model: Model | None, held_out: Part) -> Predictions | None:
    if not (model and len(held_out.ids) and (guesses := model.predict(held_out.items))):
        return None
    return Predictions(held_out.ids, pack(multilabel, guesses.values), guesses.confidence)
