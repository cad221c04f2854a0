"""The learner for one class an item."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import one_hot

from goldloop.tasks import Value
from goldloop_workers.learning.calibration import OFFSET_LABELS, best_power, calibrate, temper
from goldloop_workers.learning.classifiers import FittedClassifier, fit_classifier
from goldloop_workers.learning.features.pool import REFERENCE_ITEMS, Describer, Pool, prepare_pool
from goldloop_workers.learning.features.readers import GRAPH
from goldloop_workers.learning.features.views import Blend, Seen, Views
from goldloop_workers.learning.finetuning import mixing
from goldloop_workers.learning.finetuning.mixing import TunedHead
from goldloop_workers.learning.items import Embeddings, Items, Rows
from goldloop_workers.learning.model import Classes, Guesses, Labels, Model, Request, Scored, Val
from goldloop_workers.learning.plugins import find_head, find_strategy
from goldloop_workers.learning.ridge import EXACT_LABELS
from goldloop_workers.learning.single.families import Families
from goldloop_workers.learning.single.head import Head, fit_head
from goldloop_workers.learning.single.tuning import Examples
from goldloop_workers.learning.strategies.candidates import Candidates
from goldloop_workers.learning.tables.head import TableBlend, fit_table_head

READS: str | None = None

# More items are scored where that is cheap: where there are few labels to compare with, and the
# pool was described in full when it was prepared.
SCORED_ITEMS = 4000
SCORED_PAIRS = 3_500_000  # Items × labels.
# Where one class is many clusters, as in measurements, its errors lie far from any boundary.
TABLE_BREADTH = 2.0
SUMMARY_WEIGHT = 0.05  # Lighter views go unmentioned.
SUMMARY_VIEWS = 6
SUGGESTIONS = 5
# Up to so many classes each have a key of their own, and a suggestion would only sway people.
UNSUGGESTED_CLASSES = 9


class Judge(Protocol):
    def predict(self, seen: Seen, /) -> torch.Tensor:
        """Probabilities [N, K]."""


@dataclass(frozen=True, eq=False)
class Borrowed:
    """A scikit-learn classifier as the judge."""

    classifier: FittedClassifier

    def predict(self, seen: Seen) -> torch.Tensor:
        return self.classifier.predict(seen.features)


@dataclass(frozen=True, eq=False)
class Tempered:
    judge: Judge
    power: float

    def predict(self, seen: Seen) -> torch.Tensor:
        return temper(self.judge.predict(seen), self.power)


@dataclass(frozen=True, eq=False)
class Predictor:
    describer: Describer
    blend: Blend
    judge: Judge
    families: Families
    tuned: TunedHead | None
    powers: tuple[float, ...]

    def chances(self, seen: Seen, tuned: Embeddings | None) -> torch.Tensor:
        found = self.judge.predict(seen)
        if self.tuned is None or tuned is None or not len(found):
            return found
        opinions = mixing.opinions(found.cpu().numpy(), self.tuned(tuned))
        return torch.from_numpy(mixing.mix(opinions, self.powers)).to(found)

    def guess(self, items: Items, views: Views | None = None) -> Guesses:
        seen = self.blend.see(views or self.describer.describe(items))
        return _guesses(self.chances(seen, items.tuned), self.families)


def prepare(items: Items) -> Pool:
    return prepare_pool(items)


def check(strategy: str, head: str) -> None:
    find_strategy(strategy)
    find_head(head)


def fit(pool: Pool, classes: Classes, labels: Labels, request: Request, val: Val | None) -> Model:
    count = len(classes.texts)
    labels = replace(labels, values=np.array(labels.values, dtype=np.int64))
    frozen = _fit(pool, classes, labels, request, val)
    informed = len(labels.rows) > 0 or pool.items.modality == "text"  # By the names alone.
    families = Families.of(count, classes.parents, pool.device)
    tuned = None
    if request.powers and pool.items.tuned is not None and len(labels.rows):
        tuned = mixing.fit_head(pool.items.tuned, labels, count)
    describer = pool.describer.serving(frozen.blend)
    predictor = Predictor(describer, frozen.blend, frozen.judge, families, tuned, request.powers)

    def predict(items: Items) -> Guesses | None:
        return predictor.guess(items, pool.outside_views(items)) if informed else None

    def score(rows: Rows, rng: np.random.Generator) -> Scored:
        seen = frozen.see(pool, rows)
        vectors = pool.items.tuned
        probabilities = predictor.chances(seen, None if vectors is None else vectors[rows])
        guesses = _guesses(probabilities, families) if informed else None

        def select() -> Rows:
            # Doubt between the subclasses of one class costs no accuracy, so it buys no label.
            candidates = Candidates(
                size=min(request.size, len(rows)),
                rng=rng,
                probabilities=families.pooled(probabilities) if informed else None,
                features=seen.features,
                labelled=frozen.labelled,
                labelled_classes=families.of_class[np.asarray(labels.values)],
                pending=frozen.see(pool, np.asarray(request.pending, dtype=np.int64)).features,
                class_count=len(families.heads),
                texts=[pool.items.texts[row] for row in rows.tolist()],
                names=None if frozen.names is None else frozen.names[families.heads],
                breadth=TABLE_BREADTH if pool.items.modality == "table" else 0,
                sketch=pool.sketcher(rows),
            )
            return find_strategy(request.strategy)(candidates)

        def suggest(places: Rows) -> list[list[Value]]:
            return _suggestions(guesses.chances[places]) if guesses else [[] for _ in places]

        return Scored(guesses, select, suggest)

    wanted = worth_scoring(pool, len(labels.rows))
    if not informed:
        return Model({"summary": "No labels yet"}, score, predict, None, wanted)
    out_of_fold = _guesses(frozen.out_of_fold, families)
    return Model(frozen.record, score, predict, out_of_fold, wanted, predictor=predictor)


def worth_scoring(pool: Pool, label_count: int) -> int:
    if pool.items.modality == "table":  # Each is looked up in the graph of that round's metric.
        return SCORED_ITEMS
    cheap = SCORED_PAIRS // (1 + label_count) if len(pool) <= REFERENCE_ITEMS else 0
    return max(SCORED_ITEMS, cheap)


def _guesses(probabilities: torch.Tensor, families: Families) -> Guesses:
    values, confidence = families.likeliest(probabilities.to(families.heads.device))
    return Guesses(values.tolist(), confidence.cpu().numpy(), probabilities.cpu().numpy())


def _suggestions(chances: NDArray[np.float32]) -> list[list[Value]]:
    count = SUGGESTIONS if chances.shape[1] > UNSUGGESTED_CLASSES else 0
    likeliest: list[list[Value]] = np.argsort(-chances, axis=1)[:, :count].tolist()
    return likeliest


@dataclass(frozen=True, eq=False)
class _Frozen:
    """What a round needs of a head, whichever it is."""

    blend: Blend
    labelled: torch.Tensor  # [L, d]
    judge: Judge
    out_of_fold: torch.Tensor
    record: dict[str, Any]
    names: torch.Tensor | None = None  # [K, d]

    def see(self, pool: Pool, rows: NDArray[np.int64]) -> Seen:
        return self.blend.see(pool.views(rows, graph=GRAPH in self.blend.weights))


def _fit(
    pool: Pool, classes: Classes, labels: Labels, request: Request, val: Val | None
) -> _Frozen:
    make = find_head(request.head)
    count = len(classes.texts)
    examples, example_of_label = _examples(pool, classes, labels)
    is_table = pool.items.modality == "table"
    head = fit_table_head(pool, examples, request.seed) if is_table else fit_head(pool, examples)
    labelled = head.features[example_of_label]
    checks = None
    if val is not None and len(val[0]):
        truth = one_hot(torch.tensor(val[1]).long(), count).to(labelled)
        checks = head.blend.see(pool.outside_views(val[0])), truth
    if make and len(labels.rows):
        other = fit_classifier(
            make,
            labelled,
            labels.rows,
            np.asarray(labels.values),
            labels.weights,
            count,
            request.seed,
        )
        record = {"head": other.name, **record_views(other.name, head.blend)}
        record["calibrated_on"] = "val" if checks else "nothing"
        theirs = _tempered(Borrowed(other), *checks) if checks else Borrowed(other)
        return _Frozen(head.blend, labelled, theirs, other.out_of_fold, record)

    judge: Judge = head
    calibrated_on = "val" if checks else "leave-one-out scores" if len(labels.rows) else "nothing"
    if checks and checks[1].sum(0).min() >= OFFSET_LABELS:
        judge = head = replace(head, calibration=calibrate(head.scores(checks[0]), checks[1]))
    elif checks:
        # A Val set that all but lacks a class says nothing of how common the classes are.
        judge = _tempered(head, *checks)
    record = {
        "head": "forest" if head.forest_share > 0.5 else "kernel ridge",
        **record_views(_title(head) if len(labels.rows) else "Class names alone,", head.blend),
        **({"forest_share": head.forest_share} if is_table else {}),
        "ridge": round(head.settings.ridge, 4),
        "class_name_ridge": round(head.settings.name_ridge, 4),
        "centres": len(head.solution.centres),
        "self_trained": head.trend is not None,
        "sharpness": round(head.calibration.sharpness, 2),
        "calibrated_on": calibrated_on,
    }
    out_of_fold = head.out_of_fold[example_of_label]
    names = head.names if len(head.names) else None
    return _Frozen(head.blend, labelled, judge, out_of_fold, record, names)


def _tempered(judge: Judge, seen: Seen, truth: torch.Tensor) -> Tempered:
    return Tempered(judge, best_power(judge.predict(seen), truth))


def _examples(pool: Pool, classes: Classes, labels: Labels) -> tuple[Examples, NDArray[np.int64]]:
    """One example for each labelled item and each class's name; and each label's example."""
    count = len(classes.texts)
    rows, example_of_label = np.unique(labels.rows, return_inverse=True)
    # The graph is the dearest view to look up, and with many labels it adds nothing.
    graph = len(rows) + count <= EXACT_LABELS
    views = pool.views(rows, graph=graph)
    if names := pool.name_views(classes, graph=graph):
        views = {name: torch.cat([view, names[name]]) for name, view in views.items()}

    targets = np.zeros((len(rows) + (count if names else 0), count), dtype=np.float32)
    np.add.at(targets, (example_of_label, np.asarray(labels.values)), labels.weights)
    np.fill_diagonal(targets[len(rows) :], 1)
    weights = targets.max(1)
    if len(rows):  # Only relative weights count, so all Silver learns as all Gold does.
        weights[: len(rows)] /= weights[: len(rows)].mean()
    targets /= targets.sum(1, keepdims=True)
    examples = Examples(
        views=views,
        targets=torch.from_numpy(targets).to(pool.device),
        weights=torch.from_numpy(weights).to(pool.device),
        is_name=torch.arange(len(targets), device=pool.device) >= len(rows),
    )
    return examples, example_of_label


def _title(head: Head) -> str:
    share = head.forest_share
    if not share:
        return "Kernel ridge"
    return f"A forest ({share:.0%}), and kernel ridge ({1 - share:.0%})"


def record_views(head_name: str, blend: Blend) -> dict[str, Any]:
    shares = blend.relevance if isinstance(blend, TableBlend) else blend.weights
    weights = sorted(shares.items(), key=lambda view: -view[1])
    # An encoder's view goes without its publisher's name; a column's name stays whole.
    main = [
        f"{name.rpartition('/')[2] if name in blend.weights else name} {weight:.0%}"
        for name, weight in weights[:SUMMARY_VIEWS]
        if weight >= SUMMARY_WEIGHT
    ]
    return {
        "summary": f"{head_name} on {', '.join(main) or f'{len(weights)} columns'}",
        "views": {name: round(weight, 3) for name, weight in weights},
    }
