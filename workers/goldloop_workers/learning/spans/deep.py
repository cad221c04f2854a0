"""What fine-tuning needs to know of spans. See `trial.Deep`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from goldloop.tasks import Value
from goldloop_workers.learning.finetuning.finetune import Pieces
from goldloop_workers.learning.finetuning.mixing import Array
from goldloop_workers.learning.finetuning.schedule import Recipe
from goldloop_workers.learning.items import Items, Ragged, Rows
from goldloop_workers.learning.model import Classes, Labels, Request, Val, Values
from goldloop_workers.learning.spans.deep_head import best_paths, fit_unit_head, unit_labels
from goldloop_workers.learning.spans.encoder import TokenEncoder, keep_layers
from goldloop_workers.learning.spans.features import Pool
from goldloop_workers.learning.spans.guesses import guesses_of
from goldloop_workers.learning.spans.learner import examples_of, fit_frozen
from goldloop_workers.learning.spans.tagger import Examples, Reading
from goldloop_workers.learning.spans.tags import to_tags
from goldloop_workers.learning.spans.units import Units

METRIC = "span F1"
RECIPE = Recipe(batch=256, most_epochs=6, learning_rate=3e-4)
LOPSIDED = True


def targets(items: Items, values: Values) -> Ragged:
    units = Units.of(items)
    return Ragged(to_tags(units, list(values)), units.lengths)


def pieces(encoder: TokenEncoder, texts: Sequence[str]) -> Pieces:
    windows, lengths = encoder.cut(texts)
    depth = encoder.layers.stop - 1

    def read(model: Any, batch: Rows) -> torch.Tensor:
        return replace(encoder, model=model).read([windows[i] for i in batch])

    return Pieces(
        owners=np.cumsum(lengths).searchsorted([each.first for each in windows], "right"),
        tokens=np.array([len(each.ids) for each in windows]),
        counts=np.array([len(each.pieces) for each in windows]),
        read=read,
        settings={"token_depth": depth},
        trim=lambda model: keep_layers(model, depth),
    )


def by_vector(
    items: Items, embeddings: Ragged, labels: Labels, class_count: int
) -> tuple[Array, Labels]:
    return embeddings.vectors, unit_labels(embeddings, _examples(items, labels, class_count))


def fit_head(pool: Items, labels: Labels, class_count: int) -> Callable[[Ragged], Array]:
    assert pool.tuned is not None
    return fit_unit_head(pool.tuned, _examples(pool, labels, class_count))


def _examples(items: Items, labels: Labels, class_count: int) -> Examples:
    return examples_of(Items(items.texts), labels, class_count)


def frozen_chances(
    pool: Pool, classes: Classes, labels: Labels, request: Request, val: Val | None, items: Items
) -> Array:
    tagger = fit_frozen(pool, examples_of(pool.items, labels, len(classes.texts)), request)
    return tagger.read(Units.of(items)).marginals


def decide(items: Items, chances: Array) -> list[Value]:
    units = Units.of(items)
    tags, log_probability, marginals = best_paths(units, chances)
    reading = Reading(tags, log_probability, marginals, lambda count, _: np.tile(tags, (count, 1)))
    return guesses_of(units, reading).values
