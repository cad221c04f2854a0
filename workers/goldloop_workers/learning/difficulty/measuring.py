"""How hard labelled items are: their C-scores, beside a model that has not seen each label."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import entr

from goldloop.tasks import TASKS
from goldloop.tasks.marks import pack
from goldloop_workers.learning.difficulty.cscore import Scores, both_forms, on_unit_scale
from goldloop_workers.learning.features.pool import Pool
from goldloop_workers.learning.features.readers import usual_weights
from goldloop_workers.learning.items import Rows
from goldloop_workers.learning.model import Classes, Guesses, Labels, Model, Prepared, Request
from goldloop_workers.learning.multilabel.reading import WordPool
from goldloop_workers.learning.round import fit_model


@dataclass(frozen=True, eq=False)
class Difficulty:
    """For each labelled row, in their order. Both C-scores run from 0 to 1."""

    signed: Scores
    same_class: Scores
    guesses: Guesses
    entropy: NDArray[np.floating[Any]]  # In bits.


def measure(pool: Prepared, classes: Classes, labels: Labels, request: Request) -> Difficulty:
    """An item with several right answers is scored on the first."""
    model, task = fit_model(pool, classes, labels, request), TASKS[request.task]
    rows, first = np.unique(labels.rows, return_index=True)
    vectors = features(pool, model, rows)
    assert model.out_of_fold and vectors is not None
    guesses = model.out_of_fold.take(first)
    marks = pack(task, [labels.values[place] for place in first.tolist()])
    entropy, given = entr(guesses.chances).sum(1), marks[:, 1]
    if not task.EXACT:
        entropy += entr((1 - guesses.chances).clip(min=0)).sum(1)
        given = np.zeros(guesses.chances.shape, bool)
        given[marks[:, 0], marks[:, 1]] = True
    return Difficulty(*on_unit_scale(*both_forms(vectors, given)), guesses, entropy / np.log(2))


def features(pool: Prepared, model: Model, rows: Rows) -> NDArray[np.float32] | None:
    """Unit rows, with the views weighed as the model weighs them. Spans have none."""
    pool = pool.pool if isinstance(pool, WordPool) else pool
    if not isinstance(pool, Pool):
        return None
    views = pool.views(rows, graph=False)
    chosen = {name: share for name, share in model.record["views"].items() if name in views}
    weights = chosen if any(chosen.values()) else usual_weights(views)
    joined = torch.cat([views[name] * weight**0.5 for name, weight in weights.items()], 1)
    return torch.nn.functional.normalize(joined).cpu().numpy()
