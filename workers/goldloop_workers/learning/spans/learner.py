"""The learner for spans."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch.nn.functional import normalize

from goldloop.errors import Refusal
from goldloop.plugins import DEFAULT, SPAN_HEADS, SPAN_STRATEGIES
from goldloop.tasks import Value
from goldloop_workers.learning.items import Items, Rows
from goldloop_workers.learning.model import (
    Classes,
    Guesses,
    Labels,
    Model,
    Request,
    Scored,
    Val,
    no_rows,
)
from goldloop_workers.learning.plugins import load
from goldloop_workers.learning.spans.cover import cover_doubt
from goldloop_workers.learning.spans.deep_head import blended
from goldloop_workers.learning.spans.features import Pool, prepare_pool
from goldloop_workers.learning.spans.guesses import guesses_of, with_known_phrases
from goldloop_workers.learning.spans.head import fit_head
from goldloop_workers.learning.spans.spelling import hashed, letter_clues
from goldloop_workers.learning.spans.strategies import Candidates, Strategy, random
from goldloop_workers.learning.spans.tagger import Examples, FitTagger, Reading, Tagger
from goldloop_workers.learning.spans.tags import tag_count, to_tags
from goldloop_workers.learning.spans.units import Units
from goldloop_workers.learning.strategies import candidates as whole_items
from goldloop_workers.learning.strategies.selection import without_near_copies

READS: str | None = "tokens"

SCORED_UNITS = 20_000
SCORED_PER_PICKED = 20  # Units, for a round too large for that.
MAX_SCORED_UNITS = 100_000
COPY_WIDTH = 64


@dataclass(frozen=True, eq=False)
class Predictor:
    read: Callable[[Units], Reading]

    def guess(self, items: Items) -> Guesses:
        units = Units.of(items)
        return guesses_of(units, self.read(units))


def prepare(items: Items) -> Pool:
    return prepare_pool(items)


def check(strategy: str, head: str) -> None:
    _find_strategy(strategy)
    if head != DEFAULT:
        load(SPAN_HEADS, head)


def _find_strategy(name: str) -> Strategy:
    return cover_doubt if name == DEFAULT else load(SPAN_STRATEGIES, name)


def examples_of(items: Items, labels: Labels, class_count: int) -> Examples:
    units = Units.of(items.take(labels.rows))
    return Examples(units, to_tags(units, labels.values), labels.weights, labels.rows, class_count)


def fit_frozen(pool: Pool, examples: Examples, request: Request) -> Tagger:
    """The requested head, with no fine-tuned encoder. It always has out-of-fold readings."""
    if request.head == DEFAULT:
        return fit_head(pool, examples, request.seed)
    fit_tagger: FitTagger = load(SPAN_HEADS, request.head)
    tagger = fit_tagger(pool.items, examples, request)
    if tagger.out_of_fold is None:
        return replace(tagger, out_of_fold=fit_head(pool, examples, request.seed).out_of_fold)
    return tagger


def fit(pool: Pool, classes: Classes, labels: Labels, request: Request, val: Val | None) -> Model:
    """`val` is not needed: the head is calibrated on its own held-out folds."""
    examples = examples_of(pool.items, labels, len(classes.texts))
    tagger = fit_frozen(pool, examples, request) if len(labels.rows) else None
    tagger = tagger and blended(tagger, pool.items, examples, request.powers)

    def read(units: Units) -> tuple[Reading, Guesses | None]:
        if tagger is None:
            return _blank_reading(units, examples.class_count), None
        if not len(units):
            return _blank_reading(units, 1), Guesses([], np.empty(0, np.float32), [])
        reading = tagger.read(units)
        return reading, guesses_of(units, reading)

    def score(rows: Rows, rng: np.random.Generator) -> Scored:
        units = Units.of(pool.items.take(rows))
        reading, guesses = read(units)
        # Until there is a span to learn from, labelled texts are only ground that is covered.
        covered = np.concatenate(
            [request.pending, no_rows() if reading.tags.any() else labels.rows]
        )
        size = min(request.size, len(rows))
        candidates = Candidates(size, request.units, rng, units, reading, pool, covered.astype(int))

        def suggest(places: Rows) -> list[list[Value]]:
            if guesses is None:
                return [[] for _ in places]
            values = guesses.take(places).values
            return [[value] for value in with_known_phrases(examples, units.take(places), values)]

        return Scored(guesses, lambda: _select(request.strategy, candidates), suggest)

    def predict(items: Items) -> Guesses | None:
        return None if tagger is None else read(Units.of(items))[1]

    wanted = _worth_scoring(pool, request)
    if tagger is None:
        return Model({"summary": "No labels yet"}, score, predict, None, wanted)
    held_out = tagger.out_of_fold
    out_of_fold = None if held_out is None else guesses_of(examples.units, held_out)
    predictor = Predictor(tagger.read)
    return Model(tagger.record, score, predict, out_of_fold, wanted, tagger.state, predictor)


def _worth_scoring(pool: Pool, request: Request) -> int:
    """In items, however long they are."""
    picked = request.size * pool.mean_units if request.units is None else request.units
    units = max(np.clip(SCORED_PER_PICKED * picked, SCORED_UNITS, MAX_SCORED_UNITS), 3 * picked)
    return max(3, int(units / pool.mean_units))


def _blank_reading(units: Units, class_count: int) -> Reading:
    tags, count = np.zeros(len(units), dtype=np.int64), tag_count(class_count)
    marginals = np.broadcast_to(np.eye(count, dtype=np.float32)[0], (len(units), count))
    return Reading(
        tags, np.zeros(len(units.lengths)), marginals, lambda draws, _: np.tile(tags, (draws, 1))
    )


def _select(name: str, candidates: Candidates) -> Rows:
    """Run a strategy that may be anyone's, and hold it to the rules for every batch."""
    strategy = _find_strategy(name)
    given = strategy(candidates)
    priorities = np.asarray(given.cpu() if isinstance(given, torch.Tensor) else given)
    if not (
        priorities.shape == (len(candidates),)
        and priorities.dtype.kind in "iuf"
        and np.isfinite(priorities).all()
    ):
        raise Refusal(
            f"The strategy {name!r} must return {len(candidates)} finite numbers, one for each "
            f"candidate. It returned {np.array2string(priorities, threshold=8)}."
        )
    order: Rows = np.argsort(-priorities.astype(float), kind="stable")
    if strategy is random:  # A baseline has to stay an unbiased sample.
        return order[: candidates.size]
    size = candidates.size
    if candidates.budget is not None:
        # Twice what fits, as the texts that replace near-copies may be shorter.
        size = min(
            size, 2 + 2 * int((np.cumsum(candidates.costs[order]) <= candidates.budget).sum())
        )
    return order.take(without_near_copies(_first, _in_order(candidates, order, size)))


def _first(ordered: whole_items.Candidates) -> Rows:
    return np.arange(ordered.size)


def _in_order(candidates: Candidates, order: Rows, size: int) -> whole_items.Candidates:
    """As the rule on near-copies sees them: their texts, and their words to search by."""
    units = candidates.units
    types, type_of = units.types
    words = hashed(types, letter_clues, COPY_WIDTH).numpy()
    features = normalize(torch.from_numpy(np.add.reduceat(words[type_of], units.starts)))[order]
    return whole_items.Candidates(
        size=size,
        rng=candidates.rng,
        probabilities=None,
        features=features,
        labelled=features[:0],
        labelled_classes=torch.zeros(0),
        pending=features[:0],
        class_count=0,
        texts=[units.items.texts[place] for place in order.tolist()],
    )
