import json

import numpy as np
import pytest

from goldloop_workers.learning.crowd import Judgement, Votes
from goldloop_workers.learning.crowd.settling import settle, weights, worth
from tests.support.crowds import crowd


def settled(task, said, wrong, consensus, **options):
    votes = Votes(np.zeros(len(said), int), np.arange(len(said)), said)
    judgement = Judgement([consensus], np.array([0.6]), np.array(wrong), None, None)
    values, confidence = settle(task, votes, judgement, **options)
    return values[0], round(float(confidence[0]), 6)


@pytest.mark.parametrize("task", ["single", "multilabel", "spans"])
def test_a_lone_answer_stands_however_much_the_model_doubts_it(task):
    people = crowd(task, [0.7, 0.8], items=300, each=1, model=4)
    judgement = people.judge()
    values, confidence = settle(task, people.votes, judgement)
    assert values == people.votes.values
    doubted = np.array([a != b for a, b in zip(values, judgement.values, strict=True)])
    assert confidence[doubted].max() < 0.5
    assert confidence[doubted] == pytest.approx(1 - judgement.wrong[doubted])


def test_the_model_may_choose_between_answers_but_not_add_its_own():
    assert settled("single", [1, 2], [0.9, 0.4], 2) == (2, 0.6)
    assert settled("single", [1, 2], [0.9, 0.7], 3) == (2, 0.3)
    assert json.dumps(settled("single", np.array([1, 2]), [0.9, 0.7], 3)[0]) == "2"


def test_a_consensus_may_join_answers_but_not_drop_what_all_said():
    said = [[0, 1], [0, 2]]
    assert settled("multilabel", said, [0.8, 0.9], [0, 1, 2]) == ([0, 1, 2], 0.6)
    assert settled("multilabel", said, [0.8, 0.9], [1]) == ([0, 1], 0.2)


def test_gold_stands_against_every_answer():
    assert settled("single", [1, 1], [1, 1], 3, gold={0})[0] == 3


def test_weights_keep_the_order_of_confidence_and_its_ends():
    found = weights(np.array([0, 0.01, 0.3, 0.9, 1]))
    assert (found[0], found[-1]) == (0, 1)
    assert (np.diff(found) > 0).all()
    assert found[1] < 0.1 < 0.5 < found[2]


def test_a_fix_is_worth_more_in_a_rare_class_or_of_more_marks():
    found = worth("single", [0] * 50 + [1], [0] * 49 + [2, 1], 3)
    assert found.mean() == pytest.approx(1)
    assert min(found[-2:]) > 2 * found[0]
    spans = [[0, 2, 0], [3, 5, 0], [6, 8, 0], [9, 11, 0]]
    same, empty, missed = worth("spans", [spans, [], []], [spans, [], spans], 1)
    assert missed == pytest.approx(2 * same) == 2 * empty
    assert len(worth("single", [], None, 3)) == 0
