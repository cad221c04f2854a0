"""Loading a round's model, and answering with it. Importing this loads torch."""

import json
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from goldloop.errors import Conflict
from goldloop.models import packages
from goldloop.models.inquiries import Likeness, Question, Reply
from goldloop.models.predicted import Baseline, Prediction, classes_of
from goldloop.store import Store
from goldloop.store.tables import Project
from goldloop_workers.jobs.exports import packaging
from goldloop_workers.jobs.rounds import replaying
from goldloop_workers.learning.items import stored_text
from goldloop_workers.portable.model import ITEMS_AT_ONCE, PortableModel
from goldloop_workers.predictor import copies
from goldloop_workers.predictor.shelf import Wanted

SAMPLE = 1_000
# Rounds take the hard items. Past this share of the pool, the rest is too easy to stand for it.
TAUGHT_SHARE = 0.2
FEWEST_HELD_OUT = 100

# Tokenizers are not safe across threads, and torch uses every core anyway.
_turn = threading.Lock()


@dataclass(frozen=True)
class Loaded:
    model: PortableModel
    baseline: Baseline | None


def load(store: Store, wanted: Wanted) -> Loaded:
    with store.read() as session:
        project = session.get_one(Project, wanted.project_id)
        played = packages.find_round(session, project, wanted.round)
    model = packaging.model_of(store, project, played)
    # A packaged model outlives its pool's embeddings.
    with suppress(Conflict):
        return Loaded(model, _baseline(model, replaying.of(store, project, played)))
    return Loaded(model, None)


def _baseline(model: PortableModel, replay: replaying.Replay) -> Baseline:
    part, fair = replay.corpus.train, replay.played.labels <= TAUGHT_SHARE * model.card.pool
    if not fair and len(replay.corpus.held_out.ids) >= FEWEST_HELD_OUT:
        part, fair = replay.corpus.held_out, True
    rows = np.sort(np.random.default_rng(0).permutation(len(part.ids))[:SAMPLE])
    said = [
        each
        for some in np.array_split(rows, 1 + len(rows) // ITEMS_AT_ONCE)
        for each in model.answer(part.items.take(some))
    ]
    taught = np.isin(part.ids[rows], replay.lesson.item_ids)
    unseen = [each.confidence for each, known in zip(said, taught, strict=True) if not known]
    marks = Counter(name for each in said for name in classes_of(each))
    return Baseline(
        n=len(said),
        landmarks=len(model.fitted.familiarity.usual),
        confidence=fmean(unseen) if fair and unseen else None,
        classes={name: count / len(said) for name, count in marks.items()},
    )


def answer(store: Store, loaded: Loaded, question: Question) -> Reply:
    model, given = loaded.model, question.items
    contents = [each.content() for each in given]
    predicates = [(at.start, at.end) if (at := each.predicate) else None for each in given]
    parts = model.encoded(
        contents,
        embeddings=[each.embedding for each in given],
        predicates=predicates,
    )
    said: list[Prediction] = []
    texts: list[str] = []
    # A part at a time, so that a large request lets small ones through.
    while len(said) < len(given):
        with _turn:
            said += model.answer(part := next(parts))
        texts += part.texts
    reply = Reply(round=model.card.round, predictions=said)
    if question.compare:
        modality = model.card.modality
        # An import names an image by the file as it came, and not as it was made upright.
        texts = [
            stored_text(content) if isinstance(content, bytes) else text
            for content, text in zip(contents, texts, strict=True)
        ]
        prints = [
            copies.fingerprint(modality, *each) for each in zip(texts, predicates, strict=True)
        ]
        known = copies.known(store, question.project_id, prints)
        reply.baseline = loaded.baseline
        reply.likenesses = [
            Likeness(
                fingerprint=f"{each:016x}",
                known=copied,
                record=json.loads(text) if modality == "table" else None,
            )
            for each, copied, text in zip(prints, known, texts, strict=True)
        ]
    return reply
