import random
from dataclasses import replace
from importlib.metadata import entry_points

import numpy as np
import pytest
from safetensors.numpy import load, save

from goldloop.plugins import DEFAULT, SPAN_STRATEGIES
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.model import Classes, Labels, Request
from goldloop_workers.learning.round import run_round
from goldloop_workers.learning.spans import learner, light, light_network
from goldloop_workers.learning.spans.tagger import Examples
from goldloop_workers.learning.spans.tags import allowed, to_tags, to_values
from goldloop_workers.learning.spans.units import Units

FILLER = ["we", "saw", "it", "near", "the", "old", "road", "and", "left"]


@pytest.fixture(autouse=True)
def short_training(monkeypatch):
    monkeypatch.setattr(light, "RECIPE", replace(light.RECIPE, steps=30))
    monkeypatch.setattr(light, "STEP_UNITS", 64)


def sentences(count, seed=0, before=3, letters="abcdefgh", kind=0):
    """Each holds one made-up name, which only its spelling gives away."""
    rng, texts, values = random.Random(seed), [], []
    for _ in range(count):
        name = "".join(rng.choices(letters, k=5))
        head = " ".join(rng.choices(FILLER, k=before + rng.randrange(3))) + " "
        texts.append(head + name.title() + " " + rng.choice(FILLER))
        values.append([[len(head), len(head) + 5, kind]])
    return texts, values


def fit(texts, values, classes=1, weights=None, predicates=None, **request):
    items = Items(texts, predicates=predicates)
    units, rows = Units.of(items), np.arange(len(texts))
    weights = np.ones(len(texts)) if weights is None else weights
    examples = Examples(units, to_tags(units, values), weights, rows, classes)
    return light.fit_tagger(items, examples, Request(0, **request))


def guesses(tagger, texts, predicates=None):
    units = Units.of(Items(texts, predicates=predicates))
    return to_values(units, tagger.read(units).tags)


def test_it_finds_names_that_it_has_never_seen_far_into_a_document():
    texts, values = sentences(5, seed=1, before=700)
    assert guesses(fit(*sentences(30)), texts) == values


def test_it_learns_from_an_entity_after_word_600(monkeypatch):
    monkeypatch.setattr(light, "RECIPE", replace(light.RECIPE, steps=100))
    head = " ".join(random.Random(0).choices(FILLER, k=610)) + " "
    texts, values = sentences(20)
    starts = len(head) + np.cumsum([0] + [len(text) + 1 for text in texts[:-1]])
    spans = [[at + s, at + e, 0] for at, [[s, e, _]] in zip(starts, values, strict=True)]
    texts, values = sentences(5, seed=1)
    assert guesses(fit([head + " ".join(sentences(20)[0])], [spans]), texts) == values


def test_japanese_needs_no_spaces():
    places = ["東京", "川崎", "𠮷田", "大阪", "京都", "札幌", "長野", "奈良", "福岡", "仙台"]
    texts = [f"{'きのうは'[: 1 + n]}{place}にいった。" for place in places for n in range(3)]
    values = [[[1 + n, 3 + n, 0]] for _ in places for n in range(3)]
    assert guesses(fit(texts, values), ["きのう横浜にいった。"]) == [[[3, 5, 0]]]


def test_the_same_text_is_tagged_by_its_predicate():
    rng = random.Random(0)
    texts = [" ".join(rng.choices(["cat", "dog", "owl"], k=6)) for _ in range(40)]
    at = np.array([4 * rng.randrange(1, 6) for _ in texts])
    values = [[[start - 4, start - 1, 0]] for start in at.tolist()]
    tagger = fit(texts, values, predicates=np.stack([at, at + 3], 1))
    found = guesses(tagger, ["owl cat cat dog owl"] * 2, np.array([[4, 7], [12, 15]]))
    assert found == [[[0, 3, 0]], [[8, 11, 0]]]


def test_a_reading_is_a_valid_path_whatever_else_is_read_with_it():
    tagger, texts = fit(*sentences(10)), ["", "\ud83d İ", "the Abc road", "we " * 300]
    units = Units.of(Items(texts))
    reading = tagger.read(units)
    assert reading.marginals.sum(1) == pytest.approx(1, abs=1e-5)
    assert allowed(1)[np.append(0, reading.tags[:5]), reading.tags[:6]].all()
    alone = tagger.read(Units.of(Items(texts[2:3])))
    assert reading.marginals[units.owners == 2] == pytest.approx(alone.marginals, abs=1e-5)
    path = np.log(alone.marginals[np.arange(3), alone.tags]).sum()
    assert reading.log_probability[2] == pytest.approx(path, abs=1e-4)


def test_dropout_makes_samples_differ_where_the_labels_do():
    texts = ["we saw it"] * 10
    tagger = fit(texts, [[[7, 9, 0]], []] * 5)
    paths = tagger.read(Units.of(Items(texts[:1]))).sample(30, np.random.default_rng(0))
    assert paths.std(0).astype(bool).tolist() == [False, False, True]


def test_a_label_of_no_weight_teaches_nothing():
    weights = np.array([1, 0, 0, 0] * 3)
    tagger = fit(["we saw it"] * 12, [[[0, 2, 0]], [], [], []] * 3, weights=weights)
    assert guesses(tagger, ["we saw it"]) == [[[0, 2, 0]]]


def test_a_seed_decides_the_weights_and_another_heads_state_is_ignored():
    given = sentences(5)
    first, other = fit(*given).state, fit(*given, seed=1).state
    again = fit(*given, start={"taught": np.zeros(1), "output.weight": np.ones((3, 2))})
    assert not again.record["continued"]
    assert all((first[name] == again.state[name]).all() for name in first)
    assert (first["output.weight"] != other["output.weight"]).all()


def test_it_trains_on_with_new_and_corrected_labels_and_a_new_class():
    texts, values = sentences(30)
    first = fit(texts, values)
    start = load(save(first.state))
    idle = fit(texts, values, start=start, seed=1)
    assert idle.record["steps"] == 0
    units = Units.of(Items(texts))
    assert (idle.read(units).marginals == first.read(units).marginals).all()
    assert fit(texts, [[], *values[1:]], start=start).record["new_labels"] == 1

    numbers = {"letters": "0123456789", "kind": 1}
    more, theirs = sentences(10, seed=1, **numbers)
    second = fit(texts + more, values + theirs, classes=2, start=start)
    assert (second.record["continued"], second.record["new_labels"]) == (True, 10)
    for unseen, right in (sentences(5, seed=2), sentences(5, seed=2, **numbers)):
        assert guesses(second, unseen) == right


def test_words_keep_their_vectors_as_the_bounded_vocabulary_changes(monkeypatch):
    monkeypatch.setattr(light_network, "MOST_WORDS", 3)

    def vector(network, word):
        [key] = light_network.word_keys([word])
        return network.words.weight[1 + network.known.tolist().index(key)].tolist()

    def network(text):
        known = light_network.vocabulary(Units.of(Items([text])))
        return light_network.Network(known, 1, np.random.default_rng(0))

    old, new = network("a b c"), network("rare c c d d e e")
    old.state()["words.weight"][:] = np.arange(4)[:, None]
    assert new.resume(old.state())
    assert len(new.known) == 3
    assert vector(new, "c") == vector(old, "c") != vector(new, "d")


def test_every_strategy_picks_with_it_and_rounds_hand_its_state_on():
    texts, values = sentences(40)
    given = learner.prepare(Items(texts)), Classes(["name"])
    labels, start = Labels(np.arange(20), values[:20], np.ones(20)), None
    for strategy in [DEFAULT, *entry_points(group=SPAN_STRATEGIES).names]:
        request = Request(3, strategy, head="cnn-cnn-lstm", task="spans", start=start)
        outcome = run_round(*given, labels, request)
        assert len(set(outcome.picks.tolist()) - set(range(20))) == 3
        assert outcome.picked.values == [values[row] for row in outcome.picks]
        assert outcome.model["continued"] == (start is not None)
        start = outcome.state
