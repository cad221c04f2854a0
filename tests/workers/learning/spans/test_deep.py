from dataclasses import replace

import numpy as np
import pytest

from goldloop_workers.learning.encoders.sentences import MINILM
from goldloop_workers.learning.finetuning import finetune
from goldloop_workers.learning.items import Items, Ragged
from goldloop_workers.learning.model import Classes, Labels, Request
from goldloop_workers.learning.round import run_round
from goldloop_workers.learning.spans import deep, deep_head, learner
from goldloop_workers.learning.spans.encoder import load_encoder


def test_the_end_of_a_long_document_is_trained_on_and_the_copy_is_read_as_deep(tmp_path):
    start = replace(load_encoder(MINILM), window_tokens=16)
    texts = ["we " * 30 + "saw rain and snow", "it"]
    classes = deep.targets(Items(texts), [[[94, 98, 0]], []]).vectors
    pieces = deep.pieces(start, texts)
    assert pieces.owners.tolist() == [0] * (len(pieces.owners) - 1) + [1]
    assert pieces.counts.sum() == len(classes) == 35
    assert pieces.tokens.max() == 16

    def likeness(encoder):
        vectors = encoder.encode(texts).vectors.astype(np.float32)
        return np.corrcoef(vectors[[31, 33]])[0, 1]

    before = likeness(start)
    examples = finetune.Examples(texts, classes, np.ones(2), np.ones(2, dtype=bool), None, True)
    recipe = replace(deep.RECIPE, learning_rate=1e-3)
    finetune.fine_tune(start, pieces, examples, recipe, tmp_path, lambda share: None)
    tuned = replace(load_encoder(str(tmp_path)), window_tokens=16)
    assert tuned.layers == start.layers
    assert likeness(tuned) < before - 0.1
    assert likeness(start) == before


def test_many_labels_are_thinned_without_losing_a_rare_tag_or_the_balance(monkeypatch):
    monkeypatch.setattr(deep_head, "HEAD_UNITS", 1000)
    items = Items(["a b c d e f g h i j"] * 501)
    labels = Labels(np.arange(1, 501), [[[2, 3, 0]]] * 5 + [[]] * 495, np.ones(500))
    tuned = Ragged(np.zeros((5010, 1)), np.full(501, 10))
    found = deep_head.unit_labels(tuned, learner.examples_of(items, labels, 1))
    assert len(found.rows) < 1000
    assert found.rows[found.values == 1].tolist() == [11, 21, 31, 41, 51]
    assert found.weights.sum() == pytest.approx(5000, rel=0.1)


def test_a_round_blends_the_tuned_vectors_in_but_not_out_of_fold():
    """Only the tuned vectors tell which word is the span."""
    rng = np.random.default_rng(0)
    at = rng.integers(3, size=60)
    vectors = np.eye(2)[np.eye(3, dtype=int)[at].ravel()] + rng.normal(0, 0.05, (180, 2))
    items = Items(["x x x"] * 60, tuned=Ragged(vectors, np.full(60, 3)))
    values = [[[2 * place, 2 * place + 1, 0]] for place in at.tolist()]
    labels = Labels(np.arange(40), values[:40], np.ones(40))
    given = learner.prepare(items), Classes(["a"]), labels
    frozen, mixed = (
        run_round(*given, Request(2, task="spans", powers=powers), items.take(np.arange(40, 60)))
        for powers in [(), (0.5, 1.5)]
    )
    assert mixed.held_out.values == values[40:] != frozen.held_out.values
    assert mixed.sampled.values == [values[row] for row in mixed.sample]
    assert (mixed.out_of_fold.confidence == frozen.out_of_fold.confidence).all()
