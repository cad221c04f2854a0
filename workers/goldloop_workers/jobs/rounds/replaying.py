"""What an earlier round learned from, put together again exactly as it was."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from goldloop.dashboard.evaluation import Predictions
from goldloop.errors import Conflict
from goldloop.models.finetuning import Tuned
from goldloop.pool import items
from goldloop.scheme.classes import ClassView
from goldloop.store import Store
from goldloop.store.states import EVALUATION, Split
from goldloop.store.tables import Project, Round
from goldloop_workers.jobs.encoders import features, weights
from goldloop_workers.jobs.encoders.features import Edition
from goldloop_workers.jobs.rounds import lessons
from goldloop_workers.jobs.rounds.corpus import Corpus, Ids, Part
from goldloop_workers.jobs.rounds.lessons import Lesson
from goldloop_workers.learning.items import Arrays
from goldloop_workers.learning.model import Model, Request


@dataclass(frozen=True)
class EarlierCorpus(Corpus):
    """Items move between splits, and even an unlabelled one shapes the pool's axes."""

    outside: Ids  # The items that were not in Train.

    @cached_property
    def _parts(self) -> tuple[Part, Part]:
        if np.array_equal((held_out := super().part(*EVALUATION)).ids, self.outside):
            return super().part(Split.TRAIN), held_out
        whole = self.whole()
        held = np.isin(whole.ids, self.outside)
        return whole.take(np.flatnonzero(~held)), whole.take(np.flatnonzero(held))

    @property
    def train(self) -> Part:
        return self._parts[0]

    @property
    def held_out(self) -> Part:
        return self._parts[1]

    def part(self, *splits: Split) -> Part:
        """All that was held out may stand for Val, since a lesson has no labels for the rest."""
        return self.train if splits == (Split.TRAIN,) else self.held_out


@dataclass(frozen=True)
class Replay:
    played: Round
    corpus: EarlierCorpus
    lesson: Lesson

    def _setting(self, start: Arrays | None) -> tuple[list[ClassView], Request]:
        played, given = self.played, self.played.inputs
        request = Request(
            0, seed=played.seed, head=played.head, cascade=given["cascade"], start=start
        )
        return [ClassView(**each) for each in given["classes"]], request

    def fit(self) -> Model:
        given = self.played.inputs
        # A head that trains on starts where this round ended, and so has nothing left to learn.
        state = self.corpus.store.files.arrays(given["state"]) if given["state"] else None
        tuned = given["tuned"] and Tuned(**given["tuned"])
        return lessons.fit(self.corpus, self.lesson, *self._setting(state), tuned)

    def answer(self, lesson: Lesson) -> Predictions | None:
        """What it would have said of the held-out items, had it learned only that, from scratch."""
        return lessons.learn(self.corpus, lesson, *self._setting(None), self.corpus.held_out)[1]


def of(store: Store, project: Project, played: Round) -> Replay:
    given = played.inputs
    with store.read() as session:
        imports = items.imports(session, project)
        covered = features.coverage(session, project)
    editions = [Edition(*each) for each in given["encoders"]]
    for edition in editions:
        if not covered[edition] >= set(given["imports"]):
            name = "a fine-tuned encoder" if weights.is_tuned(edition.name) else edition.name
            raise Conflict(
                f"Round {played.number} learned from {name}, whose embeddings have since been "
                "replaced or pruned. Start a round, and use its model."
            )
    arrays = store.files.arrays(given["labels"])
    then = [each for each in imports if each.id in given["imports"]]
    corpus = EarlierCorpus(store, project, then, editions, arrays["outside"])
    return Replay(played, corpus, Lesson.of_arrays(project.task, arrays))
