"""What fine-tuning needs to know of one class for each text. See `trial.Deep`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from goldloop.tasks import Value
from goldloop_workers.learning.encoders.sentences import Encoder, pool_tokens
from goldloop_workers.learning.features.pool import Pool
from goldloop_workers.learning.finetuning import mixing
from goldloop_workers.learning.finetuning.finetune import Pieces
from goldloop_workers.learning.finetuning.mixing import Array
from goldloop_workers.learning.finetuning.schedule import Recipe
from goldloop_workers.learning.items import Items, Ragged, Rows
from goldloop_workers.learning.model import Classes, Labels, Request, Val, Values
from goldloop_workers.learning.single import learner

METRIC = "accuracy"
RECIPE = Recipe()
LOPSIDED = False


def targets(items: Items, values: Values) -> Ragged:
    return Ragged(np.array(values, dtype=np.int64), np.ones(len(items), dtype=np.int64))


def pieces(encoder: Encoder, texts: Sequence[str]) -> Pieces:
    ids = encoder.tokenize(texts)
    lengths = np.array([len(each) for each in ids])

    def read(model: Any, batch: Rows) -> torch.Tensor:
        pad = encoder.tokenizer.pad_token_id or 0
        padded = pad_sequence([torch.tensor(ids[i]) for i in batch], True, pad).to(model.device)
        mask = torch.from_numpy(np.arange(padded.shape[1]) < lengths[batch, None]).to(model.device)
        output = model(input_ids=padded, attention_mask=mask.long(), output_hidden_states=True)
        return pool_tokens(output.hidden_states, mask)

    each = np.ones(len(ids), dtype=np.int64)
    return Pieces(np.arange(len(ids)), lengths, each, read, {"text_prefix": encoder.prefix})


def by_vector(
    items: Items, embeddings: Array, labels: Labels, class_count: int
) -> tuple[Array, Labels]:
    return embeddings, labels


def fit_head(pool: Items, labels: Labels, class_count: int) -> Callable[[Array], Array]:
    assert pool.tuned is not None
    return mixing.fit_head(pool.tuned, labels, class_count)


def frozen_chances(
    pool: Pool, classes: Classes, labels: Labels, request: Request, val: Val | None, items: Items
) -> Array:
    guesses = learner.fit(pool, classes, labels, request, val).predict(items)
    assert guesses  # Any label makes a model.
    chances: Array = guesses.chances
    return chances


def decide(items: Items, chances: Array) -> list[Value]:
    values: list[Value] = chances.argmax(1).tolist()
    return values
