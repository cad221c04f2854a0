"""Rounds on spelling alone, as they run before an encoder is ready."""

import json
import random
from itertools import pairwise

import numpy as np
import pytest

from goldloop.errors import Refusal
from goldloop.plugins import SPAN_STRATEGIES, installed
from goldloop.tasks import spans
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.model import Classes, Labels, Request
from goldloop_workers.learning.round import run_round
from goldloop_workers.learning.spans import evidence, learner, strategies
from goldloop_workers.learning.spans.guesses import with_known_phrases
from goldloop_workers.learning.spans.tagger import Reading
from goldloop_workers.learning.spans.units import Units

FILLER = ["we", "saw", "it", "near", "the", "old", "road", "and", "left", "late"]


def marked(*pieces, gap=" "):
    """A text and its value, from plain pieces and pairs of a piece and its class."""
    text, value = "", []
    for piece in pieces:
        text += gap if text else ""
        if isinstance(piece, tuple):
            value.append([len(text), len(text) + len(piece[0]), piece[1]])
        text += piece[0] if isinstance(piece, tuple) else piece
    return text, value


def sentences(count, seed=0, before=2):
    """Each has a made-up name of two words (class 0), and most have a number (class 1)."""
    rng, made = random.Random(seed), []
    for number in range(count):
        name = " ".join("".join(rng.choices("abcdefgh", k=5)).title() for _ in range(2))
        more = [(str(rng.randrange(100, 999)), 1)] if number % 3 else []
        head, tail = rng.choices(FILLER, k=before), rng.choices(FILLER, k=1 + number % 4)
        made.append(marked(*head, (name, 0), *tail, *more))
    return made


def run(made, rows, size=0, *, test=None, classes=2, weights=None, values=None, **request):
    pool = learner.prepare(Items([text for text, _ in made]))
    rows = np.array(rows, dtype=np.int64)
    values = [made[row][1] for row in rows] if values is None else values
    labels = Labels(rows, values, np.ones(len(rows)) if weights is None else np.array(weights))
    held_out = None if test is None else Items([text for text, _ in test])
    request = Request(size, task="spans", **request)
    return run_round(pool, Classes(list("abcdefgh"[:classes])), labels, request, held_out)


def truth(made):
    return [value for _, value in made]


def test_it_finds_new_spans_and_offers_them():
    made, test = sentences(40), sentences(10, seed=1)
    outcome = run(made, range(20), 5, test=test)
    assert outcome.held_out.values == truth(test)
    assert outcome.held_out.confidence.min() > 0.5
    assert outcome.out_of_fold.values == truth(made[:20])
    assert outcome.suggestions == [[made[row][1]] for row in outcome.picks]
    assert "spelling" in json.loads(json.dumps(outcome.model))["summary"]


def test_spans_after_word_600_are_learned_from_and_found():
    test = sentences(3, seed=1, before=700)
    assert run(sentences(6, before=610), range(6), test=test).held_out.values == truth(test)


def test_few_centres_and_a_sample_of_the_units_still_learn(monkeypatch):
    monkeypatch.setattr(evidence, "MAX_CENTRES", 60)
    monkeypatch.setattr(evidence, "MAX_FITTED", 300)
    test = sentences(10, seed=1)
    outcome = run(sentences(80), range(80), test=test)
    assert outcome.model["centres"] == 60
    assert outcome.held_out.values == truth(test)


def test_japanese_needs_no_word_breaks():
    def made(names):
        return [marked("きのう", (name, 0), "に行った。", gap="") for name in names]

    test = made(["札幌", "北九州"])
    outcome = run(made(["東京", "川崎", "名古屋", "大阪", "神戸", "鹿児島"]), range(6), test=test)
    assert outcome.held_out.values == truth(test)


def test_every_word_may_be_a_span():
    def made(count, seed):
        rng, kinds = random.Random(seed), [["the", "a"], ["old", "red"], ["road", "ferry", "cat"]]
        orders = [rng.choice([[0, 2], [0, 1, 2], [0, 1, 1, 2, 2]]) for _ in range(count)]
        return [marked(*((rng.choice(kinds[k]), k) for k in order)) for order in orders]

    assert run(made(20, 0), range(20), test=made(8, 1), classes=3).held_out.values == truth(
        made(8, 1)
    )


def test_roles_follow_the_marked_predicate():
    rng, texts, values, predicates = random.Random(0), [], [], []
    for _ in range(25):
        words = rng.choices(["cats", "dogs", "bees", "owls"], k=7)
        words[1], words[5] = rng.choices(["sees", "eats"], k=2)
        for verb in (1, 5):  # The same text has other roles for its other verb.
            texts.append(" ".join(words))
            values.append([[5 * verb - 5, 5 * verb - 1, 0], [5 * verb + 5, 5 * verb + 9, 1]])
            predicates.append([5 * verb, 5 * verb + 4])
    items = Items([*texts, "no predicate"], predicates=np.array([*predicates, [0, 0]]))
    labels = Labels(np.arange(40), values[:40], np.ones(40))
    model = learner.fit(learner.prepare(items), Classes(["a", "b"]), labels, Request(0), None)
    assert model.predict(items.take(np.arange(40, 51))).values[:10] == values[40:]


def test_a_wrong_label_does_not_vouch_for_itself_even_if_it_is_given_twice():
    made = sentences(30)
    wrong = [[start, end, 1 - each] for start, end, each in made[0][1]]
    outcome = run(made, [*range(30), 0], values=[wrong, *truth(made[1:]), wrong])
    assert outcome.out_of_fold.values[0] == outcome.out_of_fold.values[30] == made[0][1]


@pytest.mark.parametrize("trusted", [0, 1])
def test_the_heavier_of_two_answers_wins(trusted):
    answers = [marked("we", "saw", ("Oslo", each), "late") for each in (0, 1)]
    made = [*sentences(20), *answers]
    weights = [1.0] * 20 + [1.0 if each == trusted else 0.05 for each in (0, 1)]
    outcome = run(made, range(22), test=answers[:1], weights=weights)
    assert outcome.held_out.values == [answers[trusted][1]]


def test_chances_follow_how_often_a_span_is_right():
    rng = random.Random(0)
    made = [(text, [s for s in value if rng.random() < 0.7]) for text, value in sentences(120)]
    test = sentences(40, seed=1)
    chances = run(made, range(120), test=test).held_out.chances
    found = [
        next(row[3] for row in rows.tolist() if row[:3] == span)
        for rows, value in zip(chances, truth(test), strict=True)
        for span in value
    ]
    assert np.mean(found) == pytest.approx(0.7, abs=0.1)


def test_with_no_labels_it_guesses_nothing_and_starts_with_unlike_texts():
    kinds = ["the ferry left {} late", "{} SHARES ROSE SHARPLY", "きのう{}に行った"]
    made = [(kinds[i % 3].format(FILLER[i // 3]), []) for i in range(30)]
    outcome = run(made, [], 3, test=made)
    assert outcome.held_out is outcome.picked is outcome.out_of_fold is None
    assert outcome.suggestions == [[], [], []]
    assert set(outcome.picks % 3) == {0, 1, 2}


@pytest.mark.parametrize(
    "made",
    [
        [("nothing here", []), ("nor here", []), ("Oslo", [])],
        [("Oslo", [[0, 4, 0]]), ("Oslo", [[0, 4, 0]]), ("Rome", [])],
        [("", []), (" ", []), ("\ud800\0", [])],
        [("BerlinOslo", [[0, 6, 0], [6, 10, 0]]), ("unOsloed", [[2, 6, 0]]), ("😀", [])],
    ],
)
@pytest.mark.parametrize("labelled", [1, 2, 3])
def test_awkward_pools_give_valid_guesses(made, labelled):
    outcome = run(made, range(labelled), 5, test=made, classes=1)
    assert sorted(outcome.picks.tolist()) == list(range(labelled, 3))
    assert len(outcome.out_of_fold.values) == labelled
    assert ((outcome.held_out.confidence >= 0) & (outcome.held_out.confidence <= 1)).all()
    for (text, _), value in zip(made, outcome.held_out.values, strict=True):
        assert spans.parse(spans.render(value, {0: "a"}), {"a": 0}, text) == value
    assert any(outcome.held_out.values) == any(truth(made))


def test_no_items_and_vectors_of_whole_texts_do_no_harm():
    made = sentences(10)
    assert run(made, range(10), test=[]).held_out.values == []
    assert len(run([], [], 5).picks) == 0
    assert not learner.prepare(Items(["a", "b"], {"own": np.ones((2, 3))})).scales


def test_phrases_labelled_consistently_fill_the_gaps_in_a_suggestion():
    made = [
        marked("in", ("New York", 0), "with", ("Apple", 1)),
        marked(("York", 0), "Apple pie", ("Lee", 1)),
    ]
    labels = Labels(np.arange(2), truth(made), np.ones(2))
    examples = learner.examples_of(Items([text for text, _ in made]), labels, 2)
    text, expected = marked("Apple", ("New  York", 0), "Leeds", ("Ana Lee", 0), ("Lee", 1))
    found = with_known_phrases(examples, Units.of(Items([text])), [[expected[1]]])
    assert found == [expected]


@pytest.mark.parametrize("strategy", installed(SPAN_STRATEGIES))
@pytest.mark.parametrize("labelled", [0, 8])
def test_every_strategy_keeps_the_contract(strategy, labelled):
    made = sentences(30)
    taken = {"pending": np.array([10, 11]), "barred": np.array([12])}
    first, again = (run(made, range(labelled), 6, strategy=strategy, **taken) for _ in range(2))
    assert first.picks.tolist() == again.picks.tolist()
    assert len(set(first.picks.tolist()) - {*range(labelled), 10, 11, 12}) == 6
    picks = run(made, range(labelled), 40, strategy=strategy, units=40).picks
    assert 30 < sum(spans.units(made[row][0]) for row in picks) <= 40


@pytest.mark.parametrize("strategy", sorted(set(installed(SPAN_STRATEGIES)) - {"random"}))
def test_a_hard_text_is_picked_but_at_most_twice(strategy):
    copies = [(f"Qx9 ZZ-top Mc 7b Orr X1 of lot{number}", []) for number in range(200)]
    picks = run([*sentences(40), *copies], range(15), 10, strategy=strategy).picks
    assert len(picks) == 10
    assert 1 <= (picks >= 40).sum() <= 2


def test_the_default_pays_for_doubt_and_not_for_what_is_pending_or_known():
    hard = ["Qx9 ZZ Mc", "Qx9 ZZ Mc", "7b X1 3rd", "7b X1 3rd " + "we saw the road " * 9]
    made = [*sentences(20), *((text, []) for text in hard)]
    assert run(made, range(20), 1, pending=np.array([20])).picks.tolist() == [22]


def test_the_plain_strategies_follow_their_formulas():
    units = Units.of(Items(["a b c d", "e"]))
    sure = np.array([0.9, 0.5, 0.8, 0.7, 0.6], dtype=np.float32)
    paths = np.array([[0, 0, 0, 0, 0], [0, 1, 0, 0, 0], [0, 1, 2, 0, 0], [0, 1, 0, 0, 1]])
    marginals = np.stack([sure, 1 - sure, 0 * sure], 1)
    reading = Reading(paths[0], np.array([-2.0, -0.6]), marginals, lambda *_: paths)
    candidates = strategies.Candidates(1, None, None, units, reading, None, None)
    assert strategies.least_confidence(candidates) == pytest.approx([2, 0.6])
    assert strategies.mnlp(candidates) == pytest.approx([0.5, 0.6])
    assert strategies.lowest_token(candidates) == pytest.approx([0.5, 0.4])
    assert strategies.modified_least_confidence(candidates) == pytest.approx([1 / 3, 0.4])
    assert strategies.bald(candidates) == pytest.approx([0.5 / 4, 0.25])


@pytest.mark.parametrize("given", [[1.0], [np.nan] * 5, ["a"] * 5, None])
def test_a_strategy_that_breaks_the_contract_is_refused(monkeypatch, given):
    monkeypatch.setattr(strategies, "mnlp", lambda _: given)
    with pytest.raises(Refusal, match="'mnlp' must return 5 finite numbers"):
        run(sentences(5), [], 2, strategy="mnlp")


def test_plug_ins_of_other_tasks_are_refused():
    for strategy, head in [("badge", "default"), ("default", "logistic")]:
        with pytest.raises(Refusal, match="not among the installed span"):
            learner.check(strategy, head)


def test_fewer_items_are_scored_as_they_grow_longer():
    pools = [learner.prepare(Items(["word " * length])) for length in (10, 100, 1000)]
    nothing = Labels(np.arange(0), [], np.ones(0))
    counts = [
        learner.fit(pool, Classes(["a"]), nothing, Request(1), None).candidates for pool in pools
    ]
    assert all(more == 10 * fewer for more, fewer in pairwise(counts))
