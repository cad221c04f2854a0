"""The learner for any number of classes an item."""

from collections.abc import Callable

import numpy as np
import torch
from torch.nn.functional import normalize, pad

from goldloop.tasks import Value
from goldloop_workers.learning import single
from goldloop_workers.learning.candidates import Candidates
from goldloop_workers.learning.classifiers import fit_one_versus_rest
from goldloop_workers.learning.head import FEATURE_WIDTH
from goldloop_workers.learning.items import Items, Rows
from goldloop_workers.learning.model import Classes, Guesses, Labels, Model, Request, Scored, Val
from goldloop_workers.learning.multilabel.hierarchy import Hierarchy
from goldloop_workers.learning.multilabel.selection import select
from goldloop_workers.learning.multilabel.stacking import Prior, fit_slopes, weigh
from goldloop_workers.learning.multilabel.targets import gather_targets, marks_of, values_of
from goldloop_workers.learning.multilabel.thresholds import tune_thresholds
from goldloop_workers.learning.plugins import find_head
from goldloop_workers.learning.pool import Pool
from goldloop_workers.learning.ridge import solve
from goldloop_workers.learning.tuning import Examples, tune
from goldloop_workers.learning.views import blend_views

READS: str | None = None

prepare = single.prepare
check = single.check


def fit(pool: Pool, classes: Classes, labels: Labels, request: Request, val: Val | None) -> Model:
    count = len(classes.texts)
    hierarchy = Hierarchy(count, classes.parents, request.cascade)
    targets = gather_targets(labels, hierarchy, pool.device)
    views = pool.views(targets.rows)
    shares = pad(targets.marks, (0, 1), value=1e-3)
    nameless = torch.zeros_like(targets.weights, dtype=torch.bool)
    examples = Examples(views, normalize(shares, p=1), targets.weights, nameless)
    settings = tune(examples)
    blend = blend_views(settings.weights, pool.variances, FEATURE_WIDTH)
    labelled = blend.join(views)
    thresholds = labelled.new_full((count,), 0.5)
    record = {"head": "kernel ridge", "summary": "No labels yet"}
    chances: Callable[[torch.Tensor], torch.Tensor] | None = None
    out_of_fold = None
    if len(labelled):
        weights = targets.weights[:, None] * hierarchy.teaches(targets.marks)
        if make := find_head(request.head):
            other = fit_one_versus_rest(make, labelled, targets.marks, weights, request.seed)
            record = {"head": other.name, "summary": other.name}
            left_out, priors = other.out_of_fold.logit(1e-4), [Prior(0, 1, 0.5), Prior(1, 0.3, 0.1)]

            def scores(features: torch.Tensor) -> torch.Tensor:
                return other.predict(features).logit(1e-4)
        else:
            solution = solve(labelled, targets.marks, examples.noise(settings.ridge, 1.0))
            record["summary"] = "Kernel ridge"
            left_out, priors = solution.left_out, [Prior(-4, 2, 0.5), Prior(8, 3, 1)]
            scores = solution.scores  # type: ignore[assignment]

        def evidence(found: torch.Tensor) -> torch.Tensor:
            return torch.stack([torch.ones_like(found.T), found.T], 1)

        slopes = fit_slopes(evidence(left_out), targets.marks, weights, priors)

        def chances(features: torch.Tensor) -> torch.Tensor:
            return hierarchy.chances(weigh(evidence(scores(features)), slopes).sigmoid())

        out_of_fold = hierarchy.chances(weigh(evidence(left_out), slopes).sigmoid())
        checks = out_of_fold, targets.marks
        if val is not None and len(val[0]):
            found = chances(blend.join(pool.outside_views(val[0])))
            checks = found, marks_of(val[1], hierarchy, pool.device)
        sample = blend.join({name: view[:4096] for name, view in pool.reference.items()})
        thresholds = tune_thresholds(chances(sample), *checks)
    in_use = [classes.thresholds.get(i, round(t, 4)) for i, t in enumerate(thresholds.tolist())]
    thresholds = thresholds.new_tensor(in_use)

    def guess(found: torch.Tensor) -> Guesses:
        marks = hierarchy.raise_parents(found >= thresholds)
        confidence = torch.where(marks, found, 1 - found).prod(1)
        return Guesses(values_of(marks), confidence.cpu().numpy(), found.cpu().numpy())

    def predict(items: Items) -> Guesses | None:
        return None if chances is None else guess(chances(blend.join(pool.outside_views(items))))

    def score(rows: Rows, rng: np.random.Generator) -> Scored:
        features = blend.join(pool.views(rows))
        found = None if chances is None else chances(features)
        guesses = None if found is None else guess(found)
        candidates = Candidates(
            size=min(request.size, len(rows)),
            rng=rng,
            probabilities=found,
            features=features,
            labelled=labelled,
            labelled_classes=shares.argmax(1),
            pending=blend.join(pool.views(np.asarray(request.pending, dtype=np.int64))),
            class_count=count,
            texts=[pool.items.texts[row] for row in rows.tolist()],
        )

        def suggest(places: Rows) -> list[list[Value]]:
            if guesses is None:
                return [[] for _ in places]
            return _suggestions(guesses.take(places))

        return Scored(guesses, lambda: select(request.strategy, candidates, thresholds), suggest)

    return Model(
        record | {"thresholds": in_use},
        score,
        predict,
        None if out_of_fold is None else guess(out_of_fold).take(targets.of_label),
        single.worth_scoring(pool, len(labels.rows)),
    )


def _suggestions(guesses: Guesses) -> list[list[Value]]:
    """The predicted answer, then the likeliest classes that it lacks."""
    count = single.SUGGESTIONS if guesses.chances.shape[1] > single.UNSUGGESTED_CLASSES else 0
    suggestions = []
    for value, order in zip(guesses.values, np.argsort(-guesses.chances), strict=True):
        others = [[each] for each in order[: len(value) + count].tolist() if each not in value]
        suggestions.append([value, *others[:count]])
    return suggestions
