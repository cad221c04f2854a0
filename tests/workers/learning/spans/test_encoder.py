from dataclasses import replace

import numpy as np
import pytest
import torch

from goldloop_workers.learning.encoders.hub import EncoderUnavailable, load_model
from goldloop_workers.learning.encoders.sentences import MINILM
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.model import Classes, Labels, Request
from goldloop_workers.learning.spans import learner
from goldloop_workers.learning.spans.encoder import (
    MPNET,
    MULTILINGUAL,
    default_encoders,
    load_encoder,
)
from goldloop_workers.learning.spans.units import split
from goldloop_workers.learning.spans.windows import cut_windows


@pytest.fixture(scope="module")
def encoder():
    try:
        return load_encoder(MINILM)
    except EncoderUnavailable as error:
        pytest.skip(str(error))


def test_a_unit_is_the_mean_of_its_subwords_in_the_whole_model_s_middle_layers(encoder):
    text, model = "😀 Ana\r\nunbelievably Cafe\u0301!", load_model(MINILM, encoder.folder)
    tokens = encoder.tokenizer(text, return_tensors="pt").to(model.device)
    with torch.inference_mode():
        states = model(**tokens, output_hidden_states=True).hidden_states
    middle = ((states[2] + states[3])[0] / 2).float().cpu()
    subwords = [sorted({*map(tokens.char_to_token, range(*u))} - {None}) for u in split(text)]
    expected = torch.stack([middle[each].mean(0) for each in subwords])
    found = encoder.encode(["a longer text that the other is padded to " * 2, text])
    assert max(map(len, subwords)) > 1
    assert np.allclose(found[np.array([1])].vectors, expected, atol=0.1)


def test_any_text_or_none_has_a_vector_for_each_unit(encoder):
    texts = ["", " ", "\ud800", "\0", "\u200b a \u200b", "東京\n川崎𠮷田", "ذَهَبَ إلى", "x" * 5000]
    texts.append("https://example.org/" + "a/" * 400 + "a end")
    found = encoder.encode(texts)
    assert found.lengths.tolist() == [len(split(text)) for text in texts]
    assert found.vectors.dtype == np.float16
    assert np.isfinite(found.vectors).all()
    assert found.vectors.any(1).all()
    assert encoder.encode([]).vectors.shape == (0, 384)


def test_windows_give_every_unit_of_a_long_text_once_and_with_context(encoder):
    words = np.random.default_rng(0).choice(["red", "blue", "green", "one"], 2000).tolist()
    windows, _ = cut_windows(encoder.tokenizer, ["first", " ".join(words)], 34)
    ids = np.concatenate([window.ids[window.pieces[:, 0]] for window in windows])
    assert encoder.tokenizer.convert_ids_to_tokens(ids.tolist()) == ["first", *words]
    assert max(len(window.ids) for window in windows) == 34
    assert all(4 < each.pieces.min() < each.pieces.max() < 30 for each in windows[2:-1])


def test_cities_that_were_never_labelled_are_found_after_word_600(encoder):
    encoder = replace(encoder, window_tokens=32)
    frames = ["we went to {} today", "she said {} was nice", "they like {} a lot"]
    cities = ["paris", "berlin", "tokyo", "madrid", "rome", "london"]
    others = ["school", "dinner", "music", "work", "church", "tennis"]
    texts = [frames[i % 3].format(word) for i, word in enumerate(cities + others)]
    values = [
        [[text.index(word), text.index(word) + len(word), 0]] if word in cities else []
        for text, word in zip(texts, cities + others, strict=True)
    ]
    document = "she said dinner was nice " * 125 + "we went to oslo today"
    pool, new = (Items(each, {MINILM: encoder.encode(each)}) for each in (texts, [document]))
    labels = Labels(np.arange(12), values, np.ones(12))
    model = learner.fit(learner.prepare(pool), Classes(["city"]), labels, Request(0), None)
    assert model.predict(new).values == [[[len(document) - 10, len(document) - 6, 0]]]


def test_the_default_encoder_follows_the_language():
    assert default_encoders(["The ferry from Oslo was late."]) == [MPNET]
    assert default_encoders(["東京から川崎まで歩いた。"]) == [MULTILINGUAL]
