"""Likely label errors: where a model that never saw a label is sure of another."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import torch
from numpy.typing import NDArray

from goldloop.tasks import TASKS, Mark, Value
from goldloop_workers.learning.checks.findings import Data, Finding, Kind
from goldloop_workers.learning.checks.noise import USUAL_NOISE, error_chances
from goldloop_workers.learning.items import Rows
from goldloop_workers.learning.learners import learner
from goldloop_workers.learning.model import Classes, Guesses, Labels, Request, class_text
from goldloop_workers.learning.round import fit_model

MIN_LABELS = 10
# The model is fitted on at most so many of the task's units, and predicts the other items.
FITTED_UNITS = {"item": 30_000, "token": 250_000}
AT_ONCE = {"item": 8_192, "token": 1_024}  # Items.
# Of being wrong, for a label to be listed. It is low: the list is read from the top, and where
# labellers err often, many errors lie in its tail.
LEAST_CHANCE = 0.01
LEAST_DOUBT = 0.25  # Where an answer has several marks.
VERDICTS = ((0.5, "More likely"), (0.1, "Could also be"), (0.0, "Probably right, but close to"))
MIN_CLASS_LABELS = 3  # With fewer, a class cannot be predicted from the others of it.


def out_of_fold(data: Data, rows: Rows, progress: Callable[[float], None]) -> Guesses | None:
    """For labelled rows, from the learner that rounds use."""
    task, items = TASKS[data.task], data.items
    blind = items.modality == "image" and not items.embeddings
    if len(rows) < MIN_LABELS or not data.classes or blind:
        return None
    rng, most = np.random.default_rng(0), FITTED_UNITS[task.UNIT]
    labelled, order = (
        items.take(rows) if len(rows) < len(items) else items,
        rng.permutation(len(rows)),
    )
    units = np.cumsum([task.units(labelled.texts[place]) for place in order[:most].tolist()])
    count = max(MIN_LABELS, int(units.searchsorted(most, "right")))
    fitted, others = np.sort(order[:count]), np.sort(order[count:])

    given = np.flatnonzero(np.isin(data.labels.rows, rows[fitted]))
    places = rows.searchsorted(data.labels.rows[given])
    values = [data.labels.values[each] for each in given.tolist()]
    model = fit_model(
        learner(data.task).prepare(labelled),
        Classes([class_text(name) for name in data.classes]),
        Labels(places, values, data.labels.weights[given]),
        Request(size=0, task=data.task),
    )
    if model.out_of_fold is None:
        return None
    parts = [model.out_of_fold.take(np.unique(places, return_index=True)[1])]
    for start in range(0, len(others), step := AT_ONCE[task.UNIT]):
        progress((count + start) / len(rows))
        predicted = model.score(others[start : start + step], rng).guesses
        assert predicted is not None
        parts.append(predicted)
    return _joined(parts).take(np.argsort(np.concatenate([fitted, others])))


def _joined(parts: list[Guesses]) -> Guesses:
    chances = [part.chances for part in parts]
    dense = isinstance(chances[0], np.ndarray)
    return Guesses(
        [value for part in parts for value in part.values],
        np.concatenate([part.confidence for part in parts]),
        np.concatenate(chances) if dense else [each for part in chances for each in part],
    )


def label_errors(data: Data, rows: Rows, guesses: Guesses) -> Iterator[Finding]:
    answers = [data.answers[row] for row in rows.tolist()]
    doubts = _of_classes if TASKS[data.task].EXACT else _of_marks
    for place, score, suggested in doubts(data, answers, guesses):
        if suggested not in answers[place]:
            row = int(rows[place])
            message = _change(data, row, answers[place][0], suggested, score)
            yield Finding(Kind.LABEL_ERROR, (row,), score, message, suggested)


def _of_classes(
    data: Data, answers: list[list[Value]], guesses: Guesses
) -> Iterator[tuple[int, float, Value]]:
    given = np.array([each[0] for each in answers], np.int64)
    wrong, better = error_chances(torch.from_numpy(guesses.chances), torch.from_numpy(given))
    judged = (wrong >= LEAST_CHANCE) & (np.bincount(given)[given] >= MIN_CLASS_LABELS)
    for place in np.flatnonzero(judged).tolist():
        yield place, float(wrong[place]), int(better[place])


def _of_marks(
    data: Data, answers: list[list[Value]], guesses: Guesses
) -> Iterator[tuple[int, float, Value]]:
    """An answer is as doubtful as its worst mark, given or missing.

    Where the model doubts many of a class's marks as much, the fault is more likely its own.
    """
    task, sizes = TASKS[data.task], Counter[int]()
    disputes = defaultdict[tuple[int, bool], list[tuple[float, int]]](list)
    for place, (given, guess) in enumerate(zip(answers, guesses.values, strict=True)):
        made, guessed = set(task.marks(given[0])), set(task.marks(guess))
        sizes.update(mark[0] for mark in made)
        chances = _mark_chances(guesses.chances[place], made ^ guessed) if made != guessed else {}
        for mark in made ^ guessed:
            doubt = abs((mark in made) - chances.get(mark, 0))
            disputes[mark[0], mark in made].append((doubt, place))
    right = np.ones(len(answers))
    for (each, _), found in disputes.items():
        doubts, places = np.array(found).T
        as_doubtful = len(doubts) - np.sort(doubts).searchsorted(doubts)
        trust = USUAL_NOISE / (USUAL_NOISE + as_doubtful / max(sizes[each], 1))
        np.multiply.at(right, places.astype(np.int64), 1 - doubts * trust)
    scores = 1 - right
    for place in np.flatnonzero(scores >= LEAST_DOUBT).tolist():
        yield place, float(scores[place]), guesses.values[place]


def _mark_chances(chances: NDArray[np.float32], marks: set[Mark]) -> dict[Mark, float]:
    if chances.ndim == 1:
        return {mark: float(chances[mark[0]]) for mark in marks}
    return {(int(each), int(start), int(end)): p for start, end, each, p in chances.tolist()}


def _change(data: Data, row: int, given: Value, suggested: Value, score: float) -> str:
    task, labelled = TASKS[data.task], f"Labelled {data.described(row, given)}."
    if task.EXACT:
        verdict = next(words for least, words in VERDICTS if score >= least)
        return f"{labelled} {verdict}: {data.described(row, suggested)}."
    made, guessed = set(task.marks(given)), set(task.marks(suggested))
    hedge = "Likely" if score >= VERDICTS[0][0] else "Perhaps"
    return labelled + "".join(
        f" {hedge} {fault}: {data.described(row, task.of_marks(sorted(marks)))}."
        for fault, marks in (("wrong", made - guessed), ("missing", guessed - made))
        if marks
    )
