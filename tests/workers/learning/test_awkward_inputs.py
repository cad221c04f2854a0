import shutil

import numpy as np
import pytest
import transformers

from goldloop_workers.learning.encoders.hub import EncoderUnavailable
from goldloop_workers.learning.encoders.sentences import MINILM, load_encoder
from goldloop_workers.learning.features.pool import prepare_pool
from goldloop_workers.learning.features.readers import OWN
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.model import Classes, Labels, Request
from goldloop_workers.learning.round import run_round


def words(rng, count, length=8):
    def word():
        return "".join(rng.choice(list("abcdefghijklmnop"), 5))

    return [" ".join(word() for _ in range(length)) for _ in range(count)]


def first(count, classes):
    return Labels(np.arange(count), classes[:count], np.ones(count))


@pytest.mark.parametrize("header_words", [60, 200])
def test_texts_that_share_a_long_header_are_not_near_copies(header_words):
    rng = np.random.default_rng(0)
    [header], texts = words(rng, 1, header_words), words(rng, 300)
    pool = prepare_pool(Items([f"{header} {text}" for text in texts[:270]] + texts[270:]))
    labels = first(10, np.arange(10) % 2)
    picks = run_round(pool, Classes(["a", "b"]), labels, Request(40, "core-set")).picks
    assert (picks < 270).sum() >= 10


@pytest.mark.parametrize("head", ["default", "logistic"])
def test_a_val_set_of_one_class_changes_confidence_and_no_prediction(head):
    rng = np.random.default_rng(0)
    truth = np.arange(400) % 2
    items = Items(["x"] * 400, {OWN: rng.normal(size=(400, 8)) + truth[:, None] * 0.6})
    given = (
        prepare_pool(items),
        Classes(["a", "b"]),
        first(60, truth),
        Request(0, head=head),
        items,
    )
    val = items.take(np.arange(100, 160, 2)), np.zeros(30, dtype=np.int64)
    plain, checked = (run_round(*given, val=each).held_out.chances for each in (None, val))
    assert (plain.argmax(1) == checked.argmax(1)).all()
    assert not np.allclose(plain, checked, atol=1e-3)


def test_own_embeddings_that_differ_only_in_length_are_told_apart():
    truth = np.arange(100) % 2
    items = Items(["x"] * 100, {OWN: 1.0 + 4 * truth[:, None]})
    outcome = run_round(
        prepare_pool(items), Classes(["a", "b"]), first(20, truth), Request(0), items
    )
    assert (outcome.held_out.chances.argmax(1) == truth).all()


def test_a_local_encoder_needs_its_tokenizer_and_may_have_few_positions(tmp_path):
    config = transformers.BertConfig(
        hidden_size=12,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=8,
        max_position_embeddings=16,
    )
    transformers.BertModel(config).save_pretrained(tmp_path)
    with pytest.raises(EncoderUnavailable, match="no tokenizer files"):
        load_encoder(str(tmp_path))
    for path in load_encoder(MINILM).folder.glob("tokenizer*"):
        shutil.copy(path, tmp_path)
    assert load_encoder(str(tmp_path)).encode(["word " * 100]).shape == (1, 24)
