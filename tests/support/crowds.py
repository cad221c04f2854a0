"""Simulated crowds whose truth is known, for the tests and the benchmark."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit, softmax

from goldloop.tasks import TASKS
from goldloop.tasks.marks import pack
from goldloop.tasks.tally import Truth
from goldloop_workers.learning.crowd import Prior, Votes, judge

SLOTS = 4  # Places for a span in each text.


@dataclass
class Crowd:
    task: str
    classes: int
    truth: list
    votes: Votes
    # The chances of a model that knows what it does not know, then of one trained on the votes.
    ideal: np.ndarray
    prior: Prior | None
    gold: dict = field(default_factory=dict)

    def judge(self, **changes):
        given = {"gold": self.gold, "prior": self.prior, "class_count": self.classes}
        given |= {"item_count": len(self.truth), "source_count": self.votes.sources.max() + 1}
        return judge(self.task, self.votes, **given | changes)

    def review(self, count, batches=3):
        """Make Gold of the items likeliest to be wrong, judging again after each batch."""
        for _ in range(batches):
            for item in np.argsort(self.judge().confidence)[: count // batches].tolist():
                self.gold[item] = [self.truth[item]]

    def score(self, values, items=None):
        items = range(len(values)) if items is None else items
        task = TASKS[self.task]
        return Truth(task, [[self.truth[i]] for i in items]).tally(pack(task, values)).micro_f1()

    def score_of(self, source):
        mine = np.flatnonzero(self.votes.sources == source)
        return self.score([self.votes.values[v] for v in mine], self.votes.items[mine])

    def answering(self, source, answer):
        """With this source's answers replaced by `answer(item, value)`."""
        rows = zip(self.votes.items, self.votes.sources, self.votes.values, strict=True)
        values = [answer(item, value) if each == source else value for item, each, value in rows]
        return replace(self, votes=replace(self.votes, values=values))


def crowd(task, skills, items, each, classes=4, model=None, seed=0):
    """`each` of the sources answer an item. `model` is how far it tells true from false."""
    rng = np.random.default_rng(seed)
    first = rng.integers(len(skills), size=(items, 1))
    stride = rng.integers(1, max(len(skills) // each, 1) + 1, size=(items, 1))
    sources = ((first + stride * np.arange(each)) % len(skills)).ravel()
    owners = np.repeat(np.arange(items), each)
    make = {"single": _single, "multilabel": _multilabel, "spans": _spans}[task]
    skill = np.asarray(skills)[sources]
    truth, values, ideal, chances = make(rng, items, classes, owners, skill, model)
    prior = Prior(np.arange(items), chances) if model else None
    return Crowd(task, classes, truth, Votes(owners, sources, values), ideal, prior)


def _single(rng, items, classes, owners, skill, model):
    truth = rng.integers(classes, size=items)
    # Half of all errors go to one class that looks alike.
    steps = np.where(rng.random(len(owners)) < 0.5, 1, rng.integers(1, classes, len(owners)))
    values = (truth[owners] + steps * (rng.random(len(owners)) > skill)) % classes
    if not model:
        return truth.tolist(), values.tolist(), None, None
    signs = rng.standard_normal((items, classes), np.float32)
    signs[np.arange(items), truth] += model
    ideal = softmax(model * signs, axis=1)
    slips = (1 - skill.mean()) * (np.roll(ideal, 1, axis=1) + (1 - ideal) / (classes - 1)) / 2
    return truth.tolist(), values.tolist(), ideal, skill.mean() * ideal + slips


def _found(rng, true, share, owners, skill, model):
    """Which marks are made, and the chances of each under both models."""
    luck, skill = rng.random(true[owners].shape, np.float32), skill[:, None]
    slips = (1 - skill) * share / (1 - share) / 2
    made = np.where(true[owners], luck < skill, luck < slips)
    if not model:
        return made, None, None
    signs = rng.standard_normal(true.shape) + model * (true - 0.5)
    ideal = expit(model * signs + np.log(share / (1 - share)))
    return made, ideal, skill.mean() * ideal + slips.mean() * (1 - ideal)


def _multilabel(rng, items, classes, owners, skill, model):
    share = min(1.5 / classes, 0.3)
    true = rng.random((items, classes), np.float32) < share
    made, ideal, chances = _found(rng, true, share, owners, skill, model)
    return [*map(_places, true.tolist())], [*map(_places, made.tolist())], ideal, chances


def _places(flags):
    return [place for place, flag in enumerate(flags) if flag]


def _spans(rng, items, classes, owners, skill, model):
    true, kinds = rng.random((items, SLOTS)) < 0.4, rng.integers(classes, size=(items, SLOTS))
    made, ideal, chances = _found(rng, true, 0.4, owners, skill, model)
    slips = rng.random((2, *made.shape)) < (1 - skill[:, None]) / 4
    given = (kinds[owners] + slips[0]) % classes

    def values(flags, kinds, shifts):
        rows = zip(flags.tolist(), kinds.tolist(), shifts.tolist(), strict=True)
        return [[[10 * at + b[at], 10 * at + 8, a[at]] for at in _places(f)] for f, a, b in rows]

    if model:
        starts = np.tile(10 * np.arange(SLOTS), (items, 1))
        chances = list(np.stack([starts, starts + 8, kinds, chances], axis=2))
    said = values(made, given, slips[1] * rng.integers(1, 5, made.shape))
    return values(true, kinds, 0 * kinds), said, ideal, chances
