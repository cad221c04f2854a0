"""The labels that one model learned from, kept so that the model can be fitted again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import numpy.typing as npt
import torch

from goldloop.classes import ClassView
from goldloop.finetuning import Tuned
from goldloop.scores import Predictions
from goldloop.store import Store
from goldloop.store.tables import Import, Split
from goldloop_workers.jobs import corpus, features
from goldloop_workers.jobs.corpus import Ids, Part
from goldloop_workers.jobs.evidence import Known
from goldloop_workers.jobs.features import Source
from goldloop_workers.learning import blend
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

    def only(self, kept: npt.NDArray[np.bool_]) -> "Lesson":
        return Lesson(self.class_ids, self.item_ids[kept], self.classes[kept], self.weights[kept])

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
    tuned: Tuned | None = None,
) -> tuple[Outcome, Predictions | None]:
    """Run the round function on a project's data, and have its model answer the test items."""
    train, val = (corpus.part(store, imports, split, sources) for split in (Split.TRAIN, Split.VAL))
    checks = lesson.within(val)
    blended = _blending(lesson, train, tuned)

    def revise(rows: Ids, chances: torch.Tensor) -> torch.Tensor:
        assert blended
        return torch.from_numpy(blended(train, rows, chances.cpu().numpy())).to(chances)

    outcome = run_round(
        train.pool,
        features.describe_classes(store, imports[0].project_id, classes, sources),
        lesson.within(train),
        request,
        held_out=test.items if len(test.ids) else None,
        val=(val.items.take(checks.rows), checks.classes) if len(checks.rows) else None,
        revise=revise if blended else None,
    )
    if tuned and blended:
        outcome = replace(outcome, model=_described(outcome.model, tuned))
    if (chances := outcome.held_out_probabilities) is None:
        return outcome, None
    if blended:
        chances = blended(test, np.arange(len(test.ids)), chances)
    return outcome, Predictions(test.ids, lesson.class_ids[chances.argmax(1)], chances.max(1))


def _blending(
    lesson: Lesson, train: Part, tuned: Tuned | None
) -> Callable[[Part, Ids, npt.NDArray[Any]], npt.NDArray[np.float32]] | None:
    """What adds the fine-tuned head's opinion to the frozen model's, for some rows of a part."""
    labels = lesson.within(train)
    if tuned is None or train.tuned is None or not len(labels.rows):
        return None
    head = blend.fit_head(train.tuned, labels, len(lesson.class_ids))

    def blended(part: Part, rows: Ids, frozen: npt.NDArray[Any]) -> npt.NDArray[np.float32]:
        assert part.tuned is not None  # All parts are loaded from the same sources.
        return blend.mix(blend.opinions(frozen, head(part.tuned[rows])), tuned.powers)

    return blended


def _described(model: dict[str, Any], tuned: Tuned) -> dict[str, Any]:
    added = f"{tuned.base.rpartition('/')[2]} fine-tuned on {tuned.device} by job {tuned.job}"
    details = tuned.model_dump(include={"base", "job", "device", "powers"})
    summary = f"{model['summary']}, with {added}"
    return model | {"summary": summary, "finetuned": details, "calibrated_on": "the held-out fold"}
