"""The labels that one model learned from, kept so that the model can be fitted again."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from goldloop.classes import ClassView
from goldloop.scores import Predictions
from goldloop.store import Store
from goldloop.store.tables import Import, Split
from goldloop_workers.jobs import corpus, features
from goldloop_workers.jobs.corpus import Ids, Part
from goldloop_workers.jobs.evidence import Known
from goldloop_workers.jobs.features import Source
from goldloop_workers.learning.round import Labels, Outcome, Request, run_round


@dataclass(frozen=True)
class Lesson:
    """One entry for each right answer of each item. `classes` are places in `class_ids`."""

    class_ids: Ids
    item_ids: Ids
    classes: Ids
    weights: npt.NDArray[np.float32]

    @classmethod
    def of(cls, classes: Sequence[ClassView], known: Sequence[Known]) -> "Lesson":
        places = {each.id: place for place, each in enumerate(classes)}
        # A class added since `classes` was read waits for the next round.
        pairs = [(each, value) for each in known for value in each.accepted if value in places]
        return cls(
            np.array(list(places), dtype=np.int64),
            np.array([each.item_id for each, _ in pairs], dtype=np.int64),
            np.array([places[value] for _, value in pairs], dtype=np.int64),
            np.array([each.confidence / len(each.accepted) for each, _ in pairs], dtype=np.float32),
        )

    def within(self, part: Part) -> Labels:
        here = part.has(self.item_ids)
        return Labels(part.rows(self.item_ids), self.classes[here], self.weights[here])


def learn(
    store: Store,
    lesson: Lesson,
    classes: Sequence[ClassView],
    imports: Sequence[Import],
    sources: Sequence[Source],
    request: Request,
    test: Part,
) -> tuple[Outcome, Predictions | None]:
    """Run the round function on a project's data, and have its model answer the test items."""
    train, val = (corpus.part(store, imports, split, sources) for split in (Split.TRAIN, Split.VAL))
    checks = lesson.within(val)
    outcome = run_round(
        train.pool,
        features.describe_classes(store, imports[0].project_id, classes, sources),
        lesson.within(train),
        request,
        held_out=test.items if len(test.ids) else None,
        val=(val.items.take(checks.rows), checks.classes) if len(checks.rows) else None,
    )
    if (chances := outcome.held_out_probabilities) is None:
        return outcome, None
    return outcome, Predictions(test.ids, lesson.class_ids[chances.argmax(1)], chances.max(1))
