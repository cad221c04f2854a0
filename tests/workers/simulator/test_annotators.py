import numpy as np
import pytest

from goldloop.tasks import TASKS
from goldloop.tasks.marks import pack
from goldloop.tasks.tally import Truth
from goldloop.words import class_key
from goldloop_workers.learning.items import Items
from goldloop_workers.simulator.annotators import Annotator, Simulated, Subject
from tests.support import texts

NAMES = dict(enumerate(texts.CLASSES))
PLACES = {class_key(name): place for place, name in NAMES.items()}


def subject_of(name):
    task, rows = TASKS[name], texts.MAKERS[name](1200)
    truth = [task.parse(row[task.FIELD], PLACES, row["text"]) for row in rows]
    return Subject(name, Items([row["text"] for row in rows]), truth, len(NAMES))


@pytest.mark.parametrize("name", TASKS)
def test_answers_are_valid_and_as_good_as_asked(name):
    task, subject = TASKS[name], subject_of(name)
    person = Simulated(Annotator(0.8, 1), subject, [0])
    answers = [person.answer(row, None) for row in range(len(subject.truth))]
    for answer, text in zip(answers, subject.texts, strict=True):
        assert task.parse(task.render(answer, NAMES), PLACES, text) == answer
    score = Truth(task, [[each] for each in subject.truth]).tally(pack(task, answers)).micro_f1()
    # With three classes, a mark made by mistake is often a right one.
    assert 0.76 < score < 0.87
    assert person.answer(7, answers[8]) == answers[7]


def test_mistakes_are_uneven_and_lean_to_classes_that_look_alike():
    truth = np.arange(4000) % 12
    vectors = np.eye(4)[truth // 3] + 0.1 * np.eye(12)[truth][:, :4]
    subject = Subject("single", Items([""] * 4000, {"own": vectors}), truth.tolist(), 12)
    person = Simulated(Annotator(0.7, 1), subject, [0])
    answers = np.array([person.answer(row, None) for row in range(4000)])
    wrong = answers != truth
    assert np.ptp(np.bincount(truth, wrong) / np.bincount(truth)) > 0.25
    assert (answers // 3 == truth // 3)[wrong].mean() == pytest.approx(0.5 + 0.5 * 2 / 11, abs=0.05)


def test_one_who_accepts_never_uses_the_truth():
    subject = subject_of("single")
    person = Simulated(Annotator.parse("accepts@1"), subject, [0])
    assert {person.answer(row, 2) for row in range(30)} == {2}
    assert np.mean([person.answer(row, None) == subject.truth[row] for row in range(600)]) < 0.4
