"""What a head learns from: the labelled items and the classes' names, under a tuned blend."""

from dataclasses import dataclass, replace

import torch
from torch.nn.functional import normalize, pad

from goldloop_workers.learning.features.views import Blend, Views, blend_views
from goldloop_workers.learning.items import Rows
from goldloop_workers.learning.model import Classes
from goldloop_workers.learning.multilabel.reading import Reading, WordPool
from goldloop_workers.learning.multilabel.targets import Targets, shares
from goldloop_workers.learning.ridge import EXACT_LABELS, NARROWNESS, Solution
from goldloop_workers.learning.single.head import FEATURE_WIDTH
from goldloop_workers.learning.single.tuning import Examples, tune
from goldloop_workers.learning.tables.head import fit_table_kernel

SAMPLE_ITEMS = 4096  # They stand for the pool.


@dataclass(frozen=True, eq=False)
class Names:
    """The K classes' names, read as items are."""

    reading: Reading
    noise: float  # Their ridge as examples.
    # [K, d] and [K]: an item's likeness to each name, standardised over the pool.
    directions: torch.Tensor
    offsets: torch.Tensor

    def take(self, classes: Rows) -> Names:
        reading = self.reading.take(classes)
        return Names(reading, self.noise, self.directions[classes], self.offsets[classes])


@dataclass(frozen=True, eq=False)
class Lesson:
    """The E labelled items."""

    reading: Reading
    marks: torch.Tensor  # [E, K]
    weights: torch.Tensor  # [E]
    noise: torch.Tensor  # [E], each one's ridge
    names: Names | None
    narrowness: float = NARROWNESS
    # The kernel's fit, where it came with a table's metric.
    solution: Solution | None = None

    def take(self, items: Rows, classes: Rows) -> Lesson:
        if (len(items), len(classes)) == self.marks.shape:
            return self
        solution = None
        if (whole := self.solution) and len(items) == len(self.marks):
            coefficients, left_out = whole.coefficients[:, classes], whole.left_out[:, classes]
            solution = replace(whole, coefficients=coefficients, left_out=left_out)
        return Lesson(
            self.reading.take(items),
            self.marks[items[:, None], classes],
            self.weights[items],
            self.noise[items],
            self.names and self.names.take(classes),
            self.narrowness,
            solution,
        )


def make_lesson(
    pool: WordPool, classes: Classes, targets: Targets
) -> tuple[Blend, Lesson, Reading]:
    """The blend that the labels choose, the lesson, and a random sample of the pool."""
    # The graph is the dearest view to look up, and with many labels it adds nothing.
    graph = len(targets.rows) + len(classes.texts) <= EXACT_LABELS
    views = pool.pool.views(targets.rows, graph=graph)
    name_views = pool.pool.name_views(classes, graph=graph) if len(pool.items) else None
    examples = _examples(views, name_views, targets)
    blend: Blend
    if pool.items.modality == "table":
        table = fit_table_kernel(pool.pool, replace(examples, targets=targets.marks), targets.marks)
        settings, blend, solution = table.settings, table.blend, table.solution
    else:
        settings, solution = tune(examples), None
        blend = blend_views(settings.weights, pool.pool.variances, FEATURE_WIDTH)
    sample = pool.read(pool.reference_rows[:SAMPLE_ITEMS], blend)
    names = None
    if name_views:
        named = pool.reading(name_views, pool.vocabulary.find(classes.texts), blend)
        names = _read_names(named, settings.name_ridge, sample)
    lesson = Lesson(
        reading=pool.reading(views, pool.words(targets.rows), blend),
        marks=targets.marks,
        weights=targets.weights,
        noise=examples.noise(settings.ridge, settings.name_ridge)[~examples.is_name],
        names=names,
        narrowness=solution.narrowness if solution else NARROWNESS,
        solution=solution,
    )
    return blend, lesson, sample


def _examples(views: Views, names: Views | None, targets: Targets) -> Examples:
    """The views are tuned to rank each item's own classes first, as they are for one class."""
    marks, weights = targets.marks, targets.weights
    if names:
        views = {name: torch.cat([view, names[name]]) for name, view in views.items()}
        marks = torch.cat([marks, torch.eye(marks.shape[1], device=marks.device)])
        weights = pad(weights, (0, marks.shape[1]), value=1)
    is_name = torch.arange(len(marks), device=marks.device) >= len(targets.rows)
    return Examples(views, shares(marks), weights, is_name)


def _read_names(reading: Reading, noise: float, sample: Reading) -> Names:
    # Centring takes out what all names share, such as being short.
    shared = reading.features.mean(0) * (len(reading) > 1)
    directions = normalize(reading.features - shared)
    likeness = sample.features @ directions.T
    mean = likeness.mean(0)
    spread = (likeness - mean).square().mean(0).sqrt().clamp(min=1e-2)
    return Names(reading, noise, directions / spread[:, None], -mean / spread)
