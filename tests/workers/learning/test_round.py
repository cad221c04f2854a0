import json
from dataclasses import replace

import numpy as np
import pytest

from goldloop.errors import Refusal
from goldloop_workers.learning import ridge
from goldloop_workers.learning.features import pool as pools
from goldloop_workers.learning.features.pool import prepare_pool
from goldloop_workers.learning.features.readers import GRAPH, OWN
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.model import Classes, Labels, Request, class_text
from goldloop_workers.learning.round import run_round
from goldloop_workers.learning.simulation import simulate
from goldloop_workers.learning.single import learner as single

WIDTH = 32
CENTRES = np.random.default_rng(0).normal(size=(1000, WIDTH))


def gibberish(count, rng):
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz    "))
    return ["".join(row) for row in rng.choice(letters, (count, 30))]


def blobs(truth, seed=0, spread=1.0):
    """Items whose embeddings show their class, and whose texts do not."""
    rng = np.random.default_rng(seed)
    vectors = CENTRES[truth] + spread * rng.normal(size=(len(truth), WIDTH))
    return Items(gibberish(len(truth), rng), {OWN: vectors})


def unnamed(count):
    return Classes([f"C{i}" for i in range(count)])


def gold(rows, truth):
    rows = np.array(rows, dtype=np.int64)
    return Labels(rows, truth[rows], np.ones(len(rows)))


def accuracy(outcome, truth):
    return (outcome.held_out.chances.argmax(1) == truth).mean()


TRUTH = np.arange(600) % 4
CLASSES = unnamed(4)
TEST = blobs(TRUTH, seed=1, spread=2.0)


@pytest.fixture(scope="module")
def pool():
    return prepare_pool(blobs(TRUTH, spread=2.0))


def fit(pool, labels, classes=CLASSES, **options):
    return run_round(pool, classes, labels, Request(0), TEST, **options)


def test_it_learns_and_favours_the_view_that_helps(pool):
    outcome = fit(pool, gold(range(100), TRUTH))
    assert accuracy(outcome, TRUTH) > 0.85
    views = outcome.model["views"]
    assert views[OWN] + views[GRAPH] > 0.8
    assert json.loads(json.dumps(outcome.model, allow_nan=False))["summary"]
    assert set(outcome.seconds) == {"fit", "score", "select"}


@pytest.mark.parametrize("rows", [[], [0], [0, 4, 8], [0, 4, 8, 1]], ids=str)
def test_a_full_batch_comes_from_the_fewest_labels(pool, rows):
    outcome = run_round(pool, CLASSES, gold(rows, TRUTH), Request(20), TEST)
    assert len(set(outcome.picks) - set(rows)) == 20
    assert set(TRUTH[outcome.picks]) == {0, 1, 2, 3}
    assert outcome.out_of_fold.chances.shape == (len(rows), 4)
    assert np.allclose(outcome.picked.chances.sum(1), 1)


@pytest.mark.parametrize(
    "texts",
    [[], [""], [""] * 5, ["a", "", "b", " ", "語"], ["same"] * 50, ["\ud800", "\0", "x" * 10**5]],
    ids=lambda texts: f"{len(texts)} texts",
)
@pytest.mark.parametrize("class_count", [1, 2])
def test_an_odd_pool_is_labelled_to_the_end(texts, class_count):
    pool, truth, rows = prepare_pool(Items(texts)), np.arange(len(texts)) % class_count, []
    while True:
        request = Request(2 + len(rows))
        outcome = run_round(pool, unnamed(class_count), gold(rows, truth), request, Items([""]))
        assert np.isfinite(outcome.held_out.chances).all()
        if not len(outcome.picks):
            break
        rows += outcome.picks.tolist()
    assert sorted(rows) == list(range(len(texts)))


def test_with_no_classes_there_is_nothing_to_learn(pool):
    with pytest.raises(Refusal, match="no classes"):
        run_round(pool, unnamed(0), gold([], TRUTH), Request(5), TEST)


def test_texts_alone_are_enough():
    truth = np.arange(200) % 2
    noise = gibberish(200, np.random.default_rng(0))
    items = Items(
        [f"{text} {('refund', '配達が遅い')[k]}" for text, k in zip(noise, truth, strict=True)]
    )
    outcome = run_round(prepare_pool(items), unnamed(2), gold(range(6), truth), Request(4), items)
    assert accuracy(outcome, truth) > 0.95


def test_a_seed_fixes_the_batch(pool):
    def picks(pool):
        return run_round(pool, CLASSES, gold(range(20), TRUTH), Request(10, seed=3)).picks.tolist()

    assert picks(pool) == picks(prepare_pool(pool.items))


def test_pending_and_barred_rows_are_not_picked_and_pending_ones_are_covered():
    pool = prepare_pool(blobs(TRUTH, spread=0.3))
    pending, barred = np.flatnonzero(TRUTH < 2)[:6], np.flatnonzero(TRUTH == 2)[10:]
    request = Request(2, pending=pending, barred=barred)
    picks = run_round(pool, CLASSES, gold([], TRUTH), request).picks
    assert 3 in TRUTH[picks]
    everything = run_round(pool, CLASSES, gold([3], TRUTH), replace(request, size=10_000)).picks
    assert sorted(everything) == sorted(set(range(600)) - {3, *pending, *barred})


def test_held_out_items_shape_nothing(pool):
    labels = gold(range(40), TRUTH)
    together = run_round(pool, CLASSES, labels, Request(10), TEST)
    alone = run_round(pool, CLASSES, labels, Request(10), TEST.take(np.array([7])))
    assert together.model == alone.model
    assert together.picks.tolist() == alone.picks.tolist()
    assert np.allclose(together.held_out.chances[7], alone.held_out.chances, atol=1e-4)


def test_all_silver_learns_as_all_gold_does(pool):
    labels = gold(range(60), TRUTH)
    silver = replace(labels, weights=np.full(60, 0.85))
    expected = fit(pool, labels).held_out.chances
    assert np.allclose(fit(pool, silver).held_out.chances, expected, atol=1e-3)


@pytest.mark.parametrize("trusted", [0, 1])
def test_gold_outweighs_silver_on_equal_items(trusted):
    items = blobs(np.zeros(1, dtype=int)).take(np.zeros(2, dtype=int))
    labels = Labels(np.arange(2), np.arange(2), np.where(np.arange(2) == trusted, 1.0, 0.85))
    outcome = run_round(prepare_pool(items), Classes(["", ""]), labels, Request(0), items)
    assert outcome.held_out.chances[0].argmax() == trusted


def test_out_of_fold_scores_do_not_see_an_items_own_labels(pool):
    rows = np.array([*range(80, 0, -1), 0, 0])
    classes = np.array([*TRUTH[rows[:-2]], 2, 3])
    out_of_fold = fit(pool, Labels(rows, classes, np.ones(82))).out_of_fold.chances
    assert (out_of_fold[:80].argmax(1) == classes[:80]).mean() > 0.8
    assert np.array_equal(out_of_fold[-1], out_of_fold[-2])
    assert out_of_fold[-1].argmax() == TRUTH[0]


def test_val_calibrates(pool):
    # A third of these labels are random, which nothing in the training labels shows.
    rng = np.random.default_rng(0)
    noisy = np.where(rng.random(600) < 0.33, rng.integers(4, size=600), TRUTH)
    val = (blobs(TRUTH, seed=2, spread=2.0), rng.permuted(noisy.reshape(-1, 4), axis=0).ravel())
    outcome = fit(pool, gold(range(100), TRUTH), val=val)
    assert outcome.model["calibrated_on"] == "val"
    assert outcome.held_out.chances.max(1).mean() == pytest.approx(
        accuracy(outcome, noisy), abs=0.06
    )


def test_names_predict_before_any_label_and_wrong_ones_are_overruled(pool):
    right = Classes(CLASSES.texts, {OWN: CENTRES[:4]})
    wrong = Classes(CLASSES.texts, {OWN: CENTRES[[1, 2, 3, 0]]})
    assert accuracy(fit(pool, gold([], TRUTH), right), TRUTH) > 0.85
    labels = gold(range(24), TRUTH)
    assert accuracy(fit(pool, labels, wrong), TRUTH) > accuracy(fit(pool, labels), TRUTH) - 0.02


def test_a_rare_class_is_found_by_its_name():
    truth = np.array([*np.arange(1500) % 3, 3, 3])
    pool, classes = prepare_pool(blobs(truth)), Classes(CLASSES.texts, {OWN: CENTRES[:4]})
    assert 3 in truth[run_round(pool, classes, gold(range(30), truth), Request(20)).picks]


def test_a_none_class_takes_items_that_are_like_no_other():
    def with_strays(seed):
        truth = np.minimum(np.arange(480) % 12, 10)
        strays = 100 + seed * 400 + np.arange(480)
        return blobs(np.where(truth == 10, strays, truth), seed, spread=0.6), truth

    (items, truth), (test, _) = with_strays(0), with_strays(1)
    outcome = run_round(prepare_pool(items), unnamed(11), gold(range(120), truth), Request(0), test)
    right = outcome.held_out.chances.argmax(1) == truth
    assert right[truth == 10].mean() > 0.7
    assert right[truth < 10].mean() > 0.95


@pytest.mark.parametrize("embedded", [False, True])
def test_at_most_two_near_copies_of_a_hard_item_are_picked(embedded):
    items = blobs(TRUTH)
    copies = [f"I am not sure whether this is one thing or the other, ref {i}" for i in range(200)]
    between = CENTRES[:2].mean(0) + np.random.default_rng(0).normal(0, 0.05, (200, WIDTH))
    vectors = {OWN: np.concatenate([items.embeddings[OWN], between])} if embedded else {}
    pool = prepare_pool(Items([*items.texts, *copies], vectors))
    for rows in ([], range(40)):
        assert (run_round(pool, CLASSES, gold(rows, TRUTH), Request(100)).picks >= 600).sum() <= 2


def test_a_thousand_classes_and_a_batch_in_parts():
    truth = np.arange(3600) % 1000
    pool = prepare_pool(blobs(truth, spread=0.3))
    outcome = run_round(pool, unnamed(1000), gold(range(500), truth), Request(3000))
    assert len(set(outcome.picks)) == 3000
    known = truth[outcome.picks] < 500
    assert (outcome.picked.chances.argmax(1) == truth[outcome.picks])[known].mean() > 0.8


def test_a_large_pool_is_sampled_afresh_each_round(monkeypatch):
    for module in (pools, single):
        monkeypatch.setattr(module, "REFERENCE_ITEMS", 200)
    monkeypatch.setattr(single, "SCORED_ITEMS", 100)
    pool, samples = prepare_pool(blobs(TRUTH, spread=2.0)), []

    for count in (40, 50):
        outcome = run_round(pool, CLASSES, gold(range(count), TRUTH), Request(5), TEST)
        samples.append(set(outcome.sample))
        assert accuracy(outcome, TRUTH) > 0.8
    assert [len(sample) for sample in samples] == [100, 100]
    assert len(samples[0] & samples[1]) < 40


def test_many_labels_take_the_low_rank_path(pool, monkeypatch):
    exact = fit(pool, gold(range(550), TRUTH))
    for module in (ridge, single):
        monkeypatch.setattr(module, "EXACT_LABELS", 100)
    monkeypatch.setattr(ridge, "LOW_RANK_WORK", 0)
    monkeypatch.setattr(ridge, "MIN_CENTRES", 64)
    outcome = run_round(pool, CLASSES, gold(range(550), TRUTH), Request(10), TEST)
    assert outcome.model["centres"] == 64
    assert accuracy(outcome, TRUTH) > accuracy(exact, TRUTH) - 0.03
    assert (outcome.out_of_fold.chances.argmax(1) == TRUTH[:550]).mean() > 0.85


@pytest.mark.parametrize(
    ("row", "label", "weight"), [(600, 0, 1), (-1, 0, 1), (0, 4, 1), (0, 0, np.nan)]
)
def test_an_impossible_label_is_refused(pool, row, label, weight):
    with pytest.raises(Refusal):
        fit(pool, Labels(np.array([row]), np.array([label]), np.array([weight])))


def test_embeddings_that_do_not_fit_are_refused(pool):
    with pytest.raises(Refusal, match="2 items"):
        prepare_pool(Items(["a", "b"], {OWN: np.ones((3, 4))}))
    with pytest.raises(Refusal, match="not as wide"):
        run_round(pool, CLASSES, gold([], TRUTH), Request(0), Items(["a"], {OWN: np.ones((1, 3))}))


def test_a_simulation_reads_only_the_labels_it_asked_for(pool):
    class Watched:
        def __getitem__(self, row):
            asked.append(row)
            return TRUTH[row]

    asked = []
    steps = simulate(pool, Watched(), CLASSES, TEST, TRUTH, Request(10), 3)
    for count, step in zip((10, 20, 30), steps, strict=True):
        assert len(set(asked)) == len(asked) == step.labels == count
    assert step.score > 0.8


def test_class_text_is_plain_words():
    assert class_text("card_not-working") == "card not working"
    assert class_text("BillingIssue", " about money ") == "Billing Issue: about money"
