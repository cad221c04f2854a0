import numpy as np
import pytest

from goldloop_workers.learning.crowd import Votes
from goldloop_workers.learning.crowd.routing import MOST_OPINIONS, first_askers, follow_ups
from goldloop_workers.learning.crowd.settling import settle
from goldloop_workers.learning.crowd.teamwork import Team, team_of
from goldloop_workers.learning.model import Guesses
from tests.support.crowds import crowd

TASKS = ["single", "multilabel", "spans"]
SPLIT = [0.5, 0.45, 0.03, 0.02]


def known(accuracy, prices, review_price=None):
    count = len(prices)
    accuracy = np.broadcast_to(np.array(accuracy).reshape(count, -1), (count, 4))
    return Team(np.arange(count), np.array(prices), accuracy, np.full(count, 1e6), review_price)


def shares(team, task="single"):
    askers = first_askers(task, 1000, None, team, np.random.default_rng(0))
    return np.array([(askers == each).mean() for each in team.sources])


def after_one_answer(posterior, team, worth=None, most=10):
    count = len(posterior)
    votes = Votes(np.arange(count), np.zeros(count, int), [0] * count)
    worth = np.ones(count) if worth is None else np.array(worth)
    return follow_ups("single", np.array(posterior), worth, votes, team, most)


def test_the_expert_is_asked_only_where_the_cheap_are_not_worth_their_price():
    assert shares(known([0.9, 0.99], [1, 5])).tolist() == [1, 0]
    assert shares(known([0.5, 0.99], [1, 5])).tolist() == [0, 1]


@pytest.mark.parametrize("task", TASKS)
def test_an_item_goes_to_whoever_knows_its_likely_class(task):
    team = known([[0.95, 0.5, 0.7, 0.7], [0.5, 0.95, 0.7, 0.7]], [1, 1])
    chances = np.array([[0.1, 0.9, 0, 0], [0.9, 0.1, 0, 0], [0, 0, 0, 0]])
    if task == "spans":
        chances = [np.array([[0, 3, 1, 0.9]]), np.array([[0, 3, 0, 0.9]]), np.empty((0, 4))]
    guesses = Guesses([], np.ones(3), chances)
    assert first_askers(task, 3, guesses, team, np.random.default_rng(0))[:2].tolist() == [1, 0]


@pytest.mark.parametrize("task", TASKS)
def test_evidence_moves_work_to_the_better_and_a_newcomer_is_still_tried(task):
    skills = crowd(task, [0.55, 0.93, 0.93], items=300, each=3).judge().skills
    poor, good, new = shares(team_of(task, {0: 1, 1: 1, 7: 1}, skills, 4), task)
    assert poor < 0.01
    assert good > new > 0.1


def test_a_dearer_newcomer_is_presumed_better_and_no_price_is_not_infinitely_cheap():
    cheap, dear = team_of("single", {0: 1, 1: 5}, None, 4).accuracy.mean(1)
    assert cheap < dear < 1
    assert shares(team_of("single", {3: 0, 9: 0}, None, 4, 0)) == pytest.approx(0.5, abs=0.06)


def test_only_doubt_that_is_worth_more_than_a_new_item_is_followed_up():
    team = known([0.8, 0.8], [1, 1])
    posterior = [[0.99, 0.01, 0, 0], SPLIT, SPLIT, SPLIT]
    assert after_one_answer(posterior, team, [1, 1, 2, 0]) == [(2, 1), (1, 1)]
    assert after_one_answer(posterior, team, [1, 1, 2, 0], most=1) == [(2, 1)]
    assert after_one_answer(posterior, known([0.8, 0.8], [1, 10])) == []


def test_a_doubt_goes_to_the_cheapest_way_of_settling_it():
    assert after_one_answer([SPLIT], known([0.8, 0.8, 0.99], [1, 1, 3], 3), [2]) == [(0, 1)]
    assert after_one_answer([SPLIT], known([0.8, 0.3, 0.99], [1, 1, 2], 3), [2]) == [(0, 2)]
    assert after_one_answer([SPLIT], known([0.8, 0.3, 0.99], [1, 1, 3], 2), [2]) == [(0, None)]


def test_opinions_on_one_item_are_bounded():
    votes = Votes(np.zeros(MOST_OPINIONS, int), np.arange(MOST_OPINIONS), [0, 1] * 2)
    for review_price, expected in ((None, []), (2, [(0, None)])):
        team = known([0.8] * 6, [1] * 6, review_price)
        assert follow_ups("single", np.array([SPLIT]), np.ones(1), votes, team, 5) == expected


@pytest.mark.parametrize("task", TASKS)
def test_follow_ups_find_wrong_labels_and_someone_new(task):
    people = crowd(task, [0.8] * 3, items=400, each=1, model=2.5)
    judgement = people.judge()
    team = team_of(task, dict.fromkeys(range(3), 1), judgement.skills, 4)
    found = follow_ups(task, judgement.chances, np.ones(400), people.votes, team, 40)
    values, _ = settle(task, people.votes, judgement)
    wrong = np.array([a != b for a, b in zip(values, people.truth, strict=True)])
    assert len(found) > 20
    assert wrong[[item for item, _ in found]].mean() > 1.5 * wrong.mean()
    assert all(source != people.votes.sources[item] for item, source in found)


def test_nothing_follows_where_nobody_can_be_asked_or_nothing_is_open():
    assert after_one_answer([SPLIT], team_of("single", {}, None, 4)) == []
    votes, team = Votes(np.array([0]), np.array([0]), [[]]), known([0.8, 0.8], [1, 1], 1)
    assert follow_ups("spans", [np.empty((0, 4))], np.ones(1), votes, team, 5) == []
