"""Choosing which generated items are worth a person's answer."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import normalize

from goldloop_workers.learning.certification import sureness
from goldloop_workers.learning.features.lexical import count_grams
from goldloop_workers.learning.items import Items, Ragged, Rows
from goldloop_workers.learning.model import Guesses
from goldloop_workers.learning.strategies.herding import SHORTLIST_PER_PICK, herd

# Where the model is sure of them all, they are still told apart by how they differ.
LEAST_DOUBT = 1e-4


def most_informative(
    task: str, items: Items, kinds: Sequence[str], guesses: Guesses | None, count: int
) -> Rows:
    """Up to `count` rows, best first, that cover those which the model is least sure of.

    The kinds take turns on the shortlist. Given one kind alone, a model would learn its look.
    """
    doubt = 1 - sureness(task, guesses) if guesses else np.ones(len(items))
    order = np.argsort(-doubt, kind="stable")
    ranked = np.array(kinds)[order]
    turns = np.tril(ranked[:, None] == ranked).sum(1)
    rows = order[np.argsort(turns, kind="stable")][: SHORTLIST_PER_PICK * count]
    features = _differences(items.take(rows))
    weights = torch.tensor(doubt[rows]).float().clamp(min=LEAST_DOUBT)
    picks: Rows = rows[herd(features, weights, features[:0], min(count, len(rows)))]
    return picks


def _differences(items: Items) -> torch.Tensor:
    """Unit vectors [N, d]. They all come from one seed, so what they share is taken out."""
    views = [each for each in items.embeddings.values() if not isinstance(each, Ragged)]
    if items.modality == "text":
        grams = count_grams(items.texts)
        views.append(grams[:, np.unique(grams.indices)].toarray())
    points = [torch.tensor(each).float() for each in views or [np.eye(len(items))]]
    return normalize(torch.cat([normalize(each - each.mean(0)) for each in points], 1))
