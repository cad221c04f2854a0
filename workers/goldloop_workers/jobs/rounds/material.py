"""What a round would learn from now. Every job that needs today's model starts here."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sqlalchemy.orm import Session

from goldloop.models import finetuning
from goldloop.scheme import classes
from goldloop.store import Store
from goldloop.store.states import EVALUATION, Split
from goldloop.store.tables import Project
from goldloop_workers.jobs.encoders import features
from goldloop_workers.jobs.rounds import evidence, leaks, lessons
from goldloop_workers.jobs.rounds.corpus import Corpus, Part
from goldloop_workers.jobs.rounds.lessons import Lesson
from goldloop_workers.learning.model import Model, Request


@dataclass(frozen=True)
class Material:
    """The items are loaded on first use, which should come after the session has closed."""

    scheme: classes.Scheme
    corpus: Corpus
    known: list[evidence.Known]

    @classmethod
    def read(cls, store: Store, session: Session, project: Project) -> Material:
        scheme = classes.scheme(session, project)
        editions, imports = features.usable(session, project)
        corpus = Corpus(store, project, imports, editions)
        return cls(scheme, corpus, evidence.gather(session, project))

    @property
    def tuned(self) -> finetuning.Tuned | None:
        """The fine-tuned encoder in use, if its embeddings are ready."""
        tuned = finetuning.in_use(self.corpus.project)
        return tuned if tuned and tuned.name in dict(self.corpus.editions) else None

    @cached_property
    def train(self) -> Part:
        return self.corpus.part(Split.TRAIN)

    @cached_property
    def held_out(self) -> Part:
        return self.corpus.part(*EVALUATION)

    @cached_property
    def with_leaks(self) -> Lesson:
        return Lesson.of(self.scheme, self.known)

    @cached_property
    def lesson(self) -> Lesson:
        return leaks.without(self.with_leaks, self.train, self.held_out)

    @cached_property
    def leaked(self) -> list[int]:
        """The ids of labelled items that copy an evaluation item, and so are not learned from."""
        return list(np.setdiff1d(self.with_leaks.item_ids, self.lesson.item_ids).tolist())

    def fit(self, lesson: Lesson) -> Model:
        project = self.corpus.project
        request = Request(0, head=project.head, cascade=project.cascade)
        return lessons.fit(self.corpus, lesson, self.scheme.classes, request, self.tuned)
