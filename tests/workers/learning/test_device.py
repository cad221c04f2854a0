"""These run on a GPU where there is one, and otherwise on the CPU."""

import numpy as np
import pytest
import torch
from torch.nn.modules.module import register_module_forward_pre_hook

from goldloop.errors import Refusal
from goldloop_workers.learning.encoders import images, sentences
from goldloop_workers.learning.spans import encoder as tokens
from tests.support import texts
from tests.workers.learning.encoders.test_images import GREYS, VIT, files, local_model

TEXTS = [each["text"] * (1 + number % 3) for number, each in enumerate(texts.rows(7))]


@pytest.fixture(params=["sentences", "tokens", "images"])
def encode(request, tmp_path):
    if request.param == "images":
        encoder = images.load_encoder(local_model(tmp_path, "vit", VIT, 32))
        return lambda: encoder.encode(files(GREYS[:7]))
    if request.param == "tokens":
        return lambda: tokens.load_encoder(sentences.MINILM).encode(TEXTS).vectors
    return lambda: sentences.load_encoder(sentences.MINILM).encode(TEXTS)


def room_for(count):
    def check(module, inputs):
        if isinstance(module, torch.nn.Linear) and len(inputs[0]) > count:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    return register_module_forward_pre_hook(check)


def test_an_encoder_that_is_short_of_memory_takes_smaller_batches(encode):
    whole = torch.tensor(encode()).float()
    with room_for(2):
        assert np.allclose(torch.cosine_similarity(torch.tensor(encode()).float(), whole), 1, 1e-3)
    with room_for(0), pytest.raises(Refusal, match="out of memory on a single item"):
        encode()
