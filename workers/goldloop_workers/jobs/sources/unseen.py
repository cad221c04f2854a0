"""The last round's out-of-fold guesses, kept so that sources can be judged between rounds."""

from dataclasses import dataclass

import numpy as np

from goldloop.store import Store
from goldloop.tasks import TASKS, Value
from goldloop.tasks.marks import pack, unpack
from goldloop_workers.jobs.rounds.corpus import Ids
from goldloop_workers.jobs.rounds.lessons import Lesson
from goldloop_workers.jobs.sources.hearing import Hearing
from goldloop_workers.learning.crowd import Prior
from goldloop_workers.learning.items import Ragged, of_arrays, to_arrays
from goldloop_workers.learning.model import Guesses


@dataclass(frozen=True, eq=False)
class Unseen:
    prior: Prior | None
    guesses: dict[int, Value]  # By the item's place in the hearing.


def path(project_id: int) -> str:
    return f"projects/{project_id}/rounds/unseen.safetensors"


def keep(
    store: Store, project_id: int, lesson: Lesson, item_ids: Ids, found: Guesses | None
) -> None:
    """`found` has a guess for each of `item_ids`, in which an item may come twice."""
    if found is None or not len(item_ids):
        store.files.remove(path(project_id))
        return
    item_ids, first = np.unique(item_ids, return_index=True)
    found = found.take(first)
    chances = found.chances
    if isinstance(chances, list):
        chances = Ragged(np.concatenate(chances), np.array(list(map(len, chances)), np.int64))
    arrays = {"item_ids": item_ids, "class_ids": lesson.class_ids}
    arrays["marks"] = pack(TASKS[lesson.task], found.values)
    store.files.put_arrays(path(project_id), arrays | to_arrays(chances))


def recall(store: Store, project_id: int, hearing: Hearing) -> Unseen:
    """Nothing, if the classes have changed since."""
    arrays = store.files.arrays(file) if store.files.exists(file := path(project_id)) else None
    if arrays is None or arrays["class_ids"].tolist() != list(hearing.scheme.places):
        return Unseen(None, {})
    item_ids = np.array([each.item_id for each in hearing.known], np.int64)
    _, places, kept = np.intersect1d(item_ids, arrays["item_ids"], True, return_indices=True)
    values = unpack(TASKS[hearing.scheme.task], arrays["marks"], len(arrays["item_ids"]))
    guesses = {place: values[each] for place, each in zip(places.tolist(), kept, strict=True)}
    # The model is no witness against an answer that could not know of its classes.
    fair = np.array([hearing.foreseeable(*each) for each in guesses.items()], bool)
    if not fair.any():
        return Unseen(None, guesses)
    chances = of_arrays(arrays)[kept[fair]]
    if isinstance(chances, Ragged):
        chances = np.split(chances.vectors, chances.starts[1:])
    return Unseen(Prior(places[fair], chances), guesses)
