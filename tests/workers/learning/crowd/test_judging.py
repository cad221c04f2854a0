import json
import subprocess
import sys
from dataclasses import asdict, replace
from itertools import pairwise

import numpy as np
import pytest

from goldloop.stats import wilson
from goldloop_workers.learning.crowd import Prior, Votes, judge
from tests.support.crowds import crowd

TEAM = [0.9, 0.85, 0.8, 0.75, 0.7]
every_task = pytest.mark.parametrize("task", ["single", "multilabel", "spans"])


def exact(made, found):
    return np.array([a == b for a, b in zip(found.values, made.truth, strict=True)])


def model_guesses(made):
    if made.task == "single":
        return made.ideal.argmax(1).tolist()
    if made.task == "multilabel":
        return [np.flatnonzero(each > 0.5).tolist() for each in made.ideal]
    rows = zip(made.prior.chances, made.ideal, strict=True)
    return [spans[ideal > 0.5, :3].astype(int).tolist() for spans, ideal in rows]


@every_task
def test_several_votes_beat_one_and_confidence_is_calibrated(task):
    made = crowd(task, TEAM, 800, 3)
    found = made.judge()
    assert made.score(found.values) > made.score(made.votes.values, made.votes.items) + 0.05
    assert found.confidence.mean() == pytest.approx(exact(made, found).mean(), abs=0.08)
    wrong = np.array(
        [made.truth[i] != v for i, v in zip(made.votes.items, made.votes.values, strict=True)]
    )
    assert found.wrong[wrong].mean() > 0.7 > 0.2 > found.wrong[~wrong].mean()
    for source, skill in enumerate(found.skills):
        assert skill.accuracy.score == pytest.approx(made.score_of(source), abs=0.04)
        assert not skill.guessing
    assert json.loads(json.dumps(asdict(found.skills[0])))["assisted"] is None


@every_task
def test_the_model_is_witness_enough_for_one_answer_an_item(task):
    made = crowd(task, [0.92, 0.8, 0.6], 1200, 1, model=3)
    found = made.judge()
    assert made.score(found.values) > made.score(made.votes.values) + 0.07
    for source, skill in enumerate(found.skills):
        assert skill.accuracy.score == pytest.approx(made.score_of(source), abs=0.07)


@every_task
def test_a_useless_model_changes_next_to_nothing(task):
    made = crowd(task, [0.9] * 3, 600, 1, model=3)
    chances = made.prior.chances[::-1]
    found = made.judge(prior=Prior(made.prior.items, chances))
    assert made.score(found.values) > made.score(made.votes.values) - 0.02
    assert not any(skill.guessing for skill in found.skills)


@pytest.mark.parametrize("reviews", [0, 120])
def test_intervals_cover_the_truth_although_reviews_seek_errors(reviews):
    covered = []
    for seed in range(8):
        made = crowd("single", TEAM, 800, 1, model=2, seed=seed)
        made.review(reviews, batches=2)
        estimates = [skill.accuracy for skill in made.judge().skills]
        covered += [each.low < true < each.high for each, true in zip(estimates, TEAM, strict=True)]
        if reviews:
            assert made.score([made.votes.values[i] for i in made.gold], made.gold) < 0.65
            assert np.mean([each.score for each in estimates]) == pytest.approx(0.8, abs=0.05)
            assert max(each.high - each.low for each in estimates) < 0.25
    assert np.mean(covered) >= 0.9


def test_with_everything_reviewed_the_interval_is_wilsons():
    made = crowd("single", [0.8], 60, 1)
    made.gold = {item: [value] for item, value in enumerate(made.truth)}
    expected = wilson(round(60 * made.score_of(0)), 60)
    assert asdict(made.judge().skills[0].accuracy) == pytest.approx(asdict(expected), abs=1e-4)


@every_task
def test_gold_stands_against_everyone_and_any_right_answer_counts(task):
    made = crowd(task, [0.99] * 3, 60, 3, model=4)
    said = made.votes.values[0]
    other = next(value for value in made.truth if value != said)
    found = made.judge(gold={0: [other]})
    assert (found.values[0], found.confidence[0]) == (other, 1)
    assert found.wrong[0] == pytest.approx(1)
    found = made.judge(gold={0: [other, said]})
    assert found.values[0] == other
    assert found.wrong[0] == pytest.approx(0, abs=1e-6)


@every_task
@pytest.mark.parametrize("each", [1, 2])
def test_always_accepting_is_found_out_and_adds_nothing_to_the_model(task, each):
    made = crowd(task, [0.88] * 4, 1000, each, model=2)
    guesses = model_guesses(made)
    made = made.answering(0, lambda item, _: guesses[item])
    made.votes = replace(made.votes, shown=[guesses[item] for item in made.votes.items])
    found = made.judge()
    copier, *others = found.skills
    assert (copier.accepts, copier.guessing, copier.blind) == (1, True, None)
    assert copier.copying > 0.9
    assert copier.merit < 0.45
    assert all(not each.guessing and each.copying < 0.3 and each.merit > 0.7 for each in others)
    if each == 1:
        theirs = made.votes.items[made.votes.sources == 0]
        right = exact(made, found)[theirs].mean()
        assert found.confidence[theirs].mean() < min(
            right + 0.15, np.delete(found.confidence, theirs).mean()
        )


def test_agreeing_with_a_good_model_is_not_copying():
    made = crowd("single", [0.99] * 2, 400, 1, model=5)
    made.votes = replace(made.votes, shown=model_guesses(made))
    assert not any(skill.guessing for skill in made.judge().skills)


@every_task
def test_a_small_project_is_left_as_its_one_annotator_made_it(task):
    for seed in range(5):
        made = crowd(task, [0.8], 10, 1, model=2, seed=seed)
        for found in (made.judge(), made.judge(prior=None)):
            assert found.values == made.votes.values
            assert not found.skills[0].guessing
            assert found.skills[0].accuracy.high - found.skills[0].accuracy.low > 0.3


def test_lone_answers_stand_however_the_classes_are_shared_out():
    values = [0] * 500 + [1] * 5 + [2] * 40 + [1]
    votes = Votes(np.arange(546), np.array([0] * 505 + [1] * 41), values)
    found = judge("single", votes, item_count=546, source_count=2, class_count=3)
    assert found.values == values
    assert not any(skill.guessing for skill in found.skills)


@pytest.mark.parametrize("task", ["single", "multilabel"])
@pytest.mark.parametrize("kind", ["constant", "random", "contrary"])
def test_bad_voters_are_flagged_and_do_no_harm(task, kind):
    made = crowd(task, [0.85] * 5, 400, 5)
    rng = np.random.default_rng(1)

    def answer(item, _):
        if kind == "random":
            return made.truth[rng.integers(400)]
        if task == "single":
            return 0 if kind == "constant" else (made.truth[item] + 1) % 4
        return [0] if kind == "constant" else sorted({0, 1, 2, 3} - set(made.truth[item]))

    found = made.answering(0, answer).answering(1, answer).judge()
    assert [skill.guessing for skill in found.skills] == [True, True, False, False, False]
    assert made.score(found.values) > 0.9


@pytest.mark.parametrize(("task", "fired"), [("single", 2), ("multilabel", [2])])
def test_a_rule_that_names_one_class_is_worth_its_precision(task, fired):
    made = crowd(task, [0.7] * 3, 1200, 2)
    hits = np.flatnonzero([each == fired for each in made.truth])[:120]
    votes = made.votes
    alone = exact(made, made.judge())[hits].mean()
    made.votes = Votes(
        np.r_[votes.items, hits],
        np.r_[votes.sources, [3] * len(hits)],
        votes.values + [fired] * len(hits),
    )
    found = made.judge()
    assert exact(made, found)[hits].mean() > alone
    assert found.skills[3].accuracy.score > 0.65
    assert not found.skills[3].guessing


def test_a_weakness_shows_by_class_and_among_the_confusions():
    made = crowd("single", [0.95] * 4, 400, 4)
    skill = made.answering(0, lambda _, value: 1 if value == 3 else value).judge().skills[0]
    assert skill.confusions[0][:2] == (3, 1)
    assert skill.confusions[0][2] == pytest.approx(made.truth.count(3), rel=0.15)
    assert skill.by_class[3].high < 0.2 < 0.8 < skill.by_class[0].low


def test_each_way_of_getting_a_span_wrong_is_told_apart():
    made = crowd("spans", [0.98] * 8, 200, 8, classes=2)
    habits = [
        lambda _, spans: [span for span in spans if span[2] != 1],
        lambda _, spans: [*spans, [50, 55, 0]],
        lambda _, spans: [[start, end, 1] for start, end, _ in spans],
        lambda _, spans: [[start, end - 3 * each, each] for start, end, each in spans],
    ]
    for source, habit in enumerate(habits):
        made = made.answering(source, habit)
    found = made.judge()
    worst = [skill.confusions[0][:2] for skill in found.skills[:4]]
    assert worst == [(1, -1), (-1, 0), (0, 1), (1, 1)]
    assert made.score(found.values) > 0.98


def test_spans_never_overlap_even_in_a_tie():
    made = crowd("spans", [0.5] * 4, 300, 2)
    assert all(a[1] <= b[0] for value in made.judge().values for a, b in pairwise(value))
    votes = Votes(np.zeros(4, int), np.arange(4), [[[0, 5, 0]], [[2, 7, 0]]] * 2)
    found = judge("spans", votes, item_count=1, source_count=4, class_count=1)
    assert found.values[0] in votes.values
    assert found.confidence[0] <= 0.5


@pytest.mark.parametrize("task", ["single", "multilabel"])
def test_a_thousand_classes_and_sources(task):
    made = crowd(task, [0.8] * 1000, 1000, 3, classes=1000)
    found = made.judge(source_count=1000)
    assert made.score(found.values) > 0.87
    assert found.chances.shape == (1000, 1000)
    assert np.mean([s.accuracy.score for s in found.skills if s.answers]) == pytest.approx(
        0.82, abs=0.06
    )


@every_task
def test_chances_agree_with_the_values(task):
    made = crowd(task, TEAM, 100, 3, classes=20)
    found = made.judge()
    if task == "single":
        assert found.chances.sum(1) == pytest.approx(1, abs=1e-4)
        assert found.chances.argmax(1).tolist() == found.values
    elif task == "multilabel":
        assert [np.flatnonzero(each > 0.5).tolist() for each in found.chances] == found.values
    else:
        for spans, value in zip(found.chances, found.values, strict=True):
            assert all(span in value for span in spans[spans[:, 3] > 0.6, :3].tolist())


@pytest.mark.parametrize(("task", "value"), [("single", 0), ("multilabel", []), ("spans", [])])
@pytest.mark.parametrize("count", [0, 1, 8])
def test_next_to_nothing_to_judge(task, value, count):
    votes = Votes(np.arange(count), np.zeros(count, int), [value] * count, [value] * count)
    found = judge(task, votes, item_count=10, source_count=2, class_count=1, gold={9: [value]})
    assert found.values == [value] * count + [None] * (9 - count) + [value]
    assert np.isfinite(found.confidence).all()
    assert len(found.chances) == 10
    idle = found.skills[1]
    assert (idle.answers, idle.accuracy.low, round(idle.accuracy.high, 6)) == (0, 0, 1)
    json.dumps([asdict(skill) for skill in found.skills], allow_nan=False)
    nothing = Votes(np.arange(0), np.arange(0), [])
    assert judge(task, nothing, item_count=0, source_count=0, class_count=3).skills == []


def test_judging_needs_no_torch():
    code = "import sys, goldloop_workers.consensus.report; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
