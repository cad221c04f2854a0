import json
from dataclasses import replace
from importlib.metadata import entry_points

import numpy as np
import pytest

from goldloop.errors import Refusal
from goldloop.plugins import STRATEGIES
from goldloop_workers.learning import ridge
from goldloop_workers.learning.features import pool as pools
from goldloop_workers.learning.features.readers import OWN
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.model import Classes, Labels, Request
from goldloop_workers.learning.multilabel import evidence, head
from goldloop_workers.learning.multilabel.learner import check, prepare
from goldloop_workers.learning.round import run_round

TOPICS = ["refund", "parcel", "password", "invoice"]
FILLER = [f"{a}{b}{c}" for a in "bdgkmt" for b in "aeiou" for c in "lnrx"]
CLASSES = Classes(TOPICS)


def draw(count, seed, shares=(0.4, 0.3, 0.2, 0.2)):
    return np.random.default_rng(seed).random((count, len(shares))) < shares


def values(marks):
    return [np.flatnonzero(row).tolist() for row in marks]


def texts(marks):
    rng = np.random.default_rng(len(marks))
    words = ([*rng.choice(FILLER, 5), *(TOPICS[i] for i in value)] for value in values(marks))
    return Items([" ".join(rng.permutation(each)) for each in words])


def images(marks, noise=0.2):
    rng = np.random.default_rng(len(marks))
    vectors = np.pad(marks, ((0, 0), (0, 4))) + rng.normal(
        0, noise, (len(marks), marks.shape[1] + 4)
    )
    return Items([rng.bytes(32).hex() for _ in marks], {OWN: vectors}, "image")


def records(marks):
    rng = np.random.default_rng(len(marks))
    cells = (marks + rng.normal(0, 0.15, marks.shape)).round(2).tolist()
    return Items([json.dumps(dict(zip("abcd", row, strict=True))) for row in cells], {}, "table")


def gold(marks, count):
    return Labels(np.arange(count), values(marks[:count]), np.ones(count))


def run(pool, labels, classes=CLASSES, test=None, val=None, size=0, **options):
    return run_round(pool, classes, labels, Request(size, task="multilabel", **options), test, val)


def exact(guesses, marks):
    return np.mean([a == b for a, b in zip(guesses.values, values(marks), strict=True)])


MARKS, TEST_MARKS = draw(300, 0), draw(200, 1)
TEST = images(TEST_MARKS)


@pytest.fixture(scope="module")
def pool():
    return prepare(images(MARKS))


@pytest.fixture(scope="module")
def text_pool():
    return prepare(texts(MARKS))


@pytest.mark.parametrize("make", [texts, images, records])
def test_it_learns_sets_of_classes_and_the_empty_one_in_each_modality(make):
    outcome = run(prepare(make(MARKS)), gold(MARKS, 100), test=make(TEST_MARKS), size=10)
    assert exact(outcome.held_out, TEST_MARKS) > 0.85
    assert [] in outcome.held_out.values
    assert outcome.held_out.chances.shape == TEST_MARKS.shape
    assert outcome.held_out.confidence.mean() == pytest.approx(0.9, abs=0.1)
    assert len(set(outcome.picks.tolist()) - set(range(100))) == 10
    assert len(json.loads(json.dumps(outcome.model, allow_nan=False))["thresholds"]) == 4


def test_a_scikit_learn_head_is_fitted_for_each_class(pool):
    classes = Classes([*TOPICS, "never given"])
    outcome = run(pool, gold(MARKS, 100), classes, TEST, head="logistic")
    assert exact(outcome.held_out, TEST_MARKS) > 0.85
    assert outcome.model["summary"].startswith("One-versus-rest LogisticRegression")
    assert outcome.held_out.chances[:, 4].max() < 0.05


def test_a_name_finds_a_class_that_has_no_label(text_pool):
    rows = np.flatnonzero(~MARKS[:, 3])[:40]
    labels = Labels(rows, values(MARKS[rows]), np.ones(40))
    outcome = run(text_pool, labels, test=texts(TEST_MARKS), size=10)
    chances = outcome.held_out.chances[:, 3]
    assert np.median(chances[TEST_MARKS[:, 3]]) > chances[~TEST_MARKS[:, 3]].max()
    assert MARKS[outcome.picks[0], 3]


def test_keywords_are_learned_where_names_mean_nothing(text_pool):
    outcome = run(text_pool, gold(MARKS, 60), Classes(list("ABCD")), texts(TEST_MARKS))
    assert exact(outcome.held_out, TEST_MARKS) > 0.95


def test_an_items_own_label_has_no_say_in_its_out_of_fold_guess(text_pool):
    noise = draw(300, 5, [0.5] * 4)
    chances = run(text_pool, gold(noise, 300)).out_of_fold.chances
    assert chances[noise].mean() - chances[~noise].mean() < 0.05


def test_the_engineers_thresholds_are_used_and_recorded(pool):
    tuned = run(pool, gold(MARKS, 60)).model["thresholds"]
    outcome = run(pool, gold(MARKS, 60), replace(CLASSES, thresholds={1: 0.999}), TEST)
    assert outcome.model["thresholds"] == [tuned[0], 0.999, *tuned[2:]]
    guesses = outcome.held_out
    assert guesses.values == values(guesses.chances >= outcome.model["thresholds"])


def test_val_corrects_the_chances_and_the_thresholds(pool):
    labels, stricter = gold(MARKS, 100), TEST_MARKS & draw(200, 2, [0.0, 1, 1, 1])
    plain = run(pool, labels, test=TEST)
    outcome = run(pool, labels, test=TEST, val=(TEST, values(stricter)))
    assert outcome.model["calibrated_on"] == "val"
    assert outcome.held_out.chances[:, 0].mean() < plain.held_out.chances[:, 0].mean() / 2
    assert exact(outcome.held_out, stricter) > exact(plain.held_out, stricter) + 0.1


@pytest.mark.parametrize("name", ["default", "logistic"])
@pytest.mark.parametrize("cascade", [False, True])
def test_a_child_implies_its_ancestors(pool, cascade, name):
    # No answer names 4 or 5, and 6 and its child are never given at all.
    classes = Classes(list("ABCDEFGH"), parents={0: 4, 1: 4, 4: 5, 7: 6}, thresholds={5: 1.0})
    outcome = run(pool, gold(MARKS, 100), classes, TEST, cascade=cascade, head=name)
    parent = TEST_MARKS[:, :2].any(1, keepdims=True)
    assert exact(outcome.held_out, np.hstack([TEST_MARKS, parent, parent])) > 0.8
    for guesses in (outcome.held_out, outcome.out_of_fold):
        for child, above in classes.parents.items():
            assert all(above in value for value in guesses.values if child in value)
            assert (guesses.chances[:, child] <= guesses.chances[:, above]).all()
    assert ("cascade" in outcome.model["summary"]) == cascade


@pytest.mark.parametrize("name", ["default", *sorted(entry_points(group=STRATEGIES).names)])
def test_every_strategy_fills_a_batch_and_all_but_two_seek_doubt(pool, name):
    assert len(set(run(pool, gold(MARKS, 0), size=8, strategy=name).picks.tolist())) == 8
    outcome = run(pool, gold(MARKS, 40), size=8, strategy=name)
    assert len(set(outcome.picks.tolist()) - set(range(40))) == 8
    if name not in ("random", "core-set"):
        assert outcome.picked.confidence.mean() < outcome.sampled.confidence.mean()


def test_an_unknown_plug_in_is_refused():
    with pytest.raises(Refusal, match="nonsense"):
        check("nonsense", "default")


def test_the_default_finds_more_of_a_rare_class_than_chance_would():
    marks = draw(1000, 3, [0.4, 0.3, 0.2, 0.01])
    marks[:40, 3] = np.arange(40) == 0
    outcome = run(prepare(images(marks, noise=0.15)), gold(marks, 40), size=20)
    assert marks[outcome.picks, 3].sum() >= 2  # Chance would find 0.2.


def test_suggestions_are_the_predicted_set_and_with_many_classes_the_next_likeliest(pool):
    few = run(pool, gold(MARKS, 60), size=5)
    assert few.suggestions == [[value] for value in few.picked.values]
    many = run(pool, gold(MARKS, 60), Classes(list("ABCDEFGHIJ")), size=5)
    picked = zip(many.suggestions, many.picked.values, many.picked.chances, strict=True)
    for (first, *others), value, chances in picked:
        assert first == value
        likeliest = np.sort(np.delete(chances, value))[::-1][:5]
        assert [chances[each] for (each,) in others] == likeliest.tolist()


def test_with_no_label_there_is_a_batch_and_no_guess(text_pool):
    outcome = run(text_pool, gold(MARKS, 0), test=texts(TEST_MARKS), size=5)
    assert (outcome.picked, outcome.held_out, outcome.out_of_fold) == (None, None, None)
    assert outcome.suggestions == [[]] * 5
    assert outcome.model["thresholds"] == [0.5] * 4


@pytest.mark.parametrize("name", ["default", "logistic"])
@pytest.mark.parametrize("answer", [[], [0], [0, 1, 2, 3]])
def test_answers_that_never_vary_are_predicted(pool, answer, name):
    labels = Labels(np.arange(30), [answer] * 30, np.ones(30))
    outcome = run(pool, labels, test=TEST, size=5, head=name)
    assert outcome.held_out.values == [answer] * 200
    assert len(outcome.picks) == 5


def test_one_class_is_a_yes_or_no_question(text_pool):
    outcome = run(text_pool, gold(MARKS[:, :1], 40), Classes(["A"]), texts(TEST_MARKS), size=5)
    assert exact(outcome.held_out, TEST_MARKS[:, :1]) > 0.95


@pytest.mark.parametrize("given", [[], [""], ["", " ", "7"], ["same"] * 5])
def test_tiny_and_blank_pools_are_used_up(given):
    count = min(1, len(given))
    outcome = run(prepare(Items(given)), gold(np.ones((1, 1)), count), test=Items([""]), size=9)
    assert sorted(outcome.picks) == list(range(count, len(given)))
    assert not count or np.isfinite(outcome.held_out.chances).all()


def test_a_row_labelled_twice_has_one_guess_for_each_label(pool):
    labels = Labels(np.r_[0:30, 0], [*values(MARKS[:30]), [3]], np.ones(31))
    guesses = run(pool, labels).out_of_fold
    assert len(guesses.values) == 31
    assert (guesses.chances[0] == guesses.chances[30]).all()


def test_doubtful_silver_labels_yield_to_gold(pool):
    mixed = np.vstack([MARKS[:60], ~MARKS[60:120]])
    weighted = replace(gold(mixed, 120), weights=np.repeat([1, 0.02], 60))
    assert exact(run(pool, weighted, test=TEST).held_out, TEST_MARKS) > 0.75
    assert exact(run(pool, gold(mixed, 120), test=TEST).held_out, TEST_MARKS) < 0.4


def test_the_bounds_for_large_projects_keep_what_is_learned(monkeypatch):
    monkeypatch.setattr(pools, "REFERENCE_ITEMS", 150)
    monkeypatch.setattr(ridge, "EXACT_LABELS", 50)
    monkeypatch.setattr(ridge, "LOW_RANK_WORK", 0)
    monkeypatch.setattr(ridge, "MIN_CENTRES", 60)
    monkeypatch.setattr(head, "MAX_MARKS", 300)
    outcome = run(prepare(texts(MARKS)), gold(MARKS, 250), size=5)
    assert exact(outcome.out_of_fold, MARKS[:250]) > 0.95
    assert exact(outcome.sampled, MARKS[outcome.sample]) > 0.95


def test_a_thousand_classes(text_pool):
    classes = Classes([*TOPICS, *(f"C{i}" for i in range(996))])
    outcome = run(text_pool, gold(MARKS, 100), classes, size=5)
    assert exact(outcome.sampled, MARKS[outcome.sample]) > 0.9


def test_the_same_seed_gives_the_same_batch(text_pool):
    first, second = (run(text_pool, gold(MARKS, 20), size=10, seed=3) for _ in range(2))
    assert first.picks.tolist() == second.picks.tolist()


@pytest.mark.parametrize("cascade", [False, True])
def test_a_tables_trees_count_where_classes_are_cuts_in_single_columns(cascade):
    cells = np.random.default_rng(0).random((500, 6)).round(3)
    marks = np.c_[cells[:, 0] > 0.5, (cells[:, 0] > 0.5) & (cells[:, 1] > 0.5), cells[:, 2] < 0.3]
    rows = [json.dumps(dict(zip("abcdef", row, strict=True))) for row in cells.tolist()]
    pool, classes = prepare(Items(rows, {}, "table")), Classes(list("ABC"), parents={1: 0})
    assert len(run(pool, gold(marks, 0), classes, size=5, cascade=cascade).picks) == 5
    outcome = run(pool, gold(marks, 200), classes, size=5, cascade=cascade)
    assert exact(outcome.sampled, marks[outcome.sample]) > 0.9
    slopes = outcome.model["evidence"]
    assert slopes["forest"] - evidence.FOREST.mean > 1 > slopes["kernel"] - evidence.KERNEL.mean
