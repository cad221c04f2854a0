"""The object that predicts, in the service and from an exported folder alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from goldloop.models.model_cards import OWN, UNFAMILIAR_SHARE, Card, EncoderUsed
from goldloop.models.predicted import PredictedSpan, Prediction
from goldloop.tasks import TASKS, Value
from goldloop.words import class_key
from goldloop_workers.learning.features.familiarity import Familiarity
from goldloop_workers.learning.items import Items, predicate_rows, stored_text
from goldloop_workers.learning.learners import Encoder
from goldloop_workers.learning.model import Predictor
from goldloop_workers.portable import inputs
from goldloop_workers.portable.inputs import Span

ITEMS_AT_ONCE = 256
# A token encoder gives a vector for each word, and images are large.
CONTENT_AT_ONCE = 400_000


@dataclass(frozen=True, eq=False)
class Fitted:
    """All that was learned. Classes and slots are places."""

    classes: Predictor
    slots: Predictor | None
    familiarity: Familiarity


@dataclass(frozen=True, eq=False, repr=False)
class PortableModel:
    """Takes a list, Series or DataFrame of texts, of records, or of images as bytes or paths.

    A model that learned from your own embeddings also needs `embeddings`, [N, d].
    """

    card: Card
    fitted: Fitted
    encoders: Sequence[tuple[EncoderUsed, Encoder]]

    def __repr__(self) -> str:
        return f"<Goldloop model of {self.card.project!r}, round {self.card.round}>"

    @cached_property
    def classes_(self) -> NDArray[Any]:
        """Sorted, as scikit-learn's metrics assume of the columns that they are given."""
        return np.array(sorted(self.card.classes), dtype=object)

    def __sklearn_tags__(self) -> Any:
        """What scikit-learn's scorers know a classifier by."""
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    def predict(self, items: Any, **besides: Any) -> Any:
        """Class names [N]; for multi-label 0 or 1 [N, K]; for spans a list of dicts for each."""
        found = self.predictions(items, **besides)
        if self.card.task == "single":
            return np.array([each.label for each in found], dtype=object)
        if self.card.task == "spans":
            return [[span.model_dump() for span in each.spans or ()] for each in found]
        marks = [[name in (each.labels or ()) for name in self.classes_] for each in found]
        return np.array(marks, dtype=np.int64).reshape(-1, len(self.classes_))

    def predict_proba(self, items: Any, **besides: Any) -> NDArray[np.float64]:
        """[N, K], in the order of `classes_`. Rows sum to 1 only for one class an item."""
        found = self.predictions(items, **besides)
        rows = [[each.probabilities[name] for name in self.classes_] for each in found]
        return np.array(rows).reshape(-1, len(self.classes_))

    def predictions(
        self, items: Any, *, embeddings: Any = None, predicates: Sequence[Span] | None = None
    ) -> list[Prediction]:
        """Everything that the model says of each item."""
        parts = self.encoded(items, embeddings=embeddings, predicates=predicates)
        return [each for part in parts for each in self.answer(part)]

    def encoded(
        self, items: Any, *, embeddings: Any = None, predicates: Sequence[Span] | None = None
    ) -> Iterator[Items]:
        """The items in order, some at a time, as `answer` takes them."""
        if not (given := inputs.listed(items, self.card)):
            return
        own = inputs.own_embeddings(embeddings, len(given), self.card)
        marked = inputs.checked_predicates(predicates, len(given))
        contents, size = [], 0
        for end, item in enumerate(given, 1):
            contents.append(inputs.content(item, end, self.card))
            size += min(len(contents[-1]), CONTENT_AT_ONCE // 8)
            if end == len(given) or len(contents) == ITEMS_AT_ONCE or size >= CONTENT_AT_ONCE:
                part = slice(end - len(contents), end)
                yield self._encode(contents, None if own is None else own[part], marked[part])
                contents, size = [], 0

    def _encode(self, contents: list[str | bytes], own: Any, marked: Sequence[Span]) -> Items:
        embeddings, tuned = {} if own is None else {OWN: own}, None
        for used, encoder in self.encoders:
            if used.tuned_from:
                tuned = encoder.encode(contents)
            else:
                embeddings[used.name] = encoder.encode(contents)
        texts = list(map(stored_text, contents))
        return Items(texts, embeddings, self.card.modality, tuned, predicate_rows(marked))

    @torch.no_grad()
    def answer(self, items: Items) -> list[Prediction]:
        """For at least one item whose embeddings are at hand."""
        guesses = self.fitted.classes.guess(items)
        slots = self.fitted.slots.guess(items).values if self.fitted.slots else None
        found = []
        for row, unusual in enumerate(self.fitted.familiarity.unfamiliarity(items).tolist()):
            value, chances = guesses.values[row], guesses.chances[row]
            said = Prediction(
                confidence=float(guesses.confidence[row]),
                probabilities=self._probabilities(chances),
                unfamiliar=unusual > 1 - UNFAMILIAR_SHARE,
                unfamiliarity=unusual,
            )
            if self.card.task == "single":
                value = self._one(said, chances)
            elif self.card.task == "multilabel":
                named = {name for each in value for name in self.card.learned[each].line}
                said.labels = [name for name in self.card.classes if name in named]
            else:
                said.spans = self._spans(value, chances, items.texts[row])
            said.slots = None if slots is None else self._slots(value, slots[row])
            found.append(said)
        return found

    @cached_property
    def _columns(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Pairs of a learned class and a reported class that it counts towards."""
        every = TASKS[self.card.task].HIERARCHICAL
        columns = {name: place for place, name in enumerate(self.card.classes)}
        pairs = [
            (place, columns[name])
            for place, each in enumerate(self.card.learned)
            for name in (each.line if every else each.line[-1:])
        ]
        learned, reported = np.array(pairs).T
        return learned, reported

    def _probabilities(self, chances: NDArray[Any]) -> dict[str, float]:
        (learned, reported), found = self._columns, np.zeros(len(self.card.classes))
        if self.card.task == "spans":
            np.maximum.at(found, reported[chances[:, 2].astype(int)], chances[:, 3])
        else:
            (np.add if self.card.task == "single" else np.maximum).at(
                found, reported, chances[learned]
            )
        return dict(zip(self.card.classes, found.clip(max=1).tolist(), strict=True))

    def _one(self, said: Prediction, chances: NDArray[np.float32]) -> int:
        """Fill in the likeliest class, and return its likeliest member."""
        said.label = max(said.probabilities, key=said.probabilities.__getitem__)
        said.confidence = said.probabilities[said.label]
        members = self._columns[1] == self.card.classes.index(said.label)
        member = int(np.where(members, chances, -1).argmax())
        said.subclass = self._subclass(member)
        return member

    def _subclass(self, place: int) -> str | None:
        line = self.card.learned[place].line
        return line[0] if len(line) > 1 else None

    def _spans(self, value: Value, chances: NDArray[Any], text: str) -> list[PredictedSpan]:
        chance = {(start, end, each): it for start, end, each, it in chances.tolist()}
        return [
            PredictedSpan(
                start=start,
                end=end,
                text=text[start:end],
                label=self.card.learned[each].line[-1],
                subclass=self._subclass(each),
                probability=min(chance[start, end, each], 1),
            )
            for start, end, each in value
        ]

    def _slots(self, value: Value, places: Sequence[int]) -> list[str] | None:
        """Only those that go with the predicted classes."""
        classes = (self.card.learned[each] for each, *_ in TASKS[self.card.task].marks(value))
        offered = {class_key(name): name for each in classes for name in each.slots}
        keys = (class_key(self.card.slots[place]) for place in places)
        return [offered[key] for key in keys if key in offered] if offered else None
