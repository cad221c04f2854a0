"""The model's word on each item: the default learner, trained on a first consensus."""

from collections.abc import Sequence

import numpy as np

from goldloop.errors import Refusal
from goldloop_workers.consensus.ballot import Ballot, Content
from goldloop_workers.learning.crowd import Judgement, Prior
from goldloop_workers.learning.encoders.hub import EncoderUnavailable
from goldloop_workers.learning.features.readers import OWN
from goldloop_workers.learning.items import Items, Rows, predicate_rows
from goldloop_workers.learning.learners import encoding, learner
from goldloop_workers.learning.model import Classes, Labels, Prepared, Request
from goldloop_workers.learning.round import run_round
from goldloop_workers.standalone.encoding import advancing, embed, embed_classes, progress_bars


def model_prior(
    ballot: Ballot, content: Content, first: Judgement, encoder_names: Sequence[str] | None
) -> Prior | None:
    """`encoder_names` None means the defaults for these items."""
    if not ballot.classes:
        return None
    places = np.flatnonzero([item in content.rows for item in ballot.items])
    rows = [content.rows[ballot.items[place]] for place in places.tolist()]
    texts = [row.text for row in rows]
    kind = encoding(content.modality, ballot.task)
    chosen = kind.default_encoders(texts) if encoder_names is None else encoder_names
    try:
        encoders = [kind.load_encoder(name) for name in dict.fromkeys(chosen)]
    except EncoderUnavailable as error:
        raise Refusal(f"{error} To go on without an encoder, add --no-encoder.") from error
    vectors = {}
    if rows[0].embedding:
        vectors[OWN] = np.array([row.embedding for row in rows], np.float32)
    with progress_bars() as progress:
        for each in encoders:
            advance = advancing(progress, each, len(texts))
            vectors[each.name] = embed(each, texts, kind.SHARD_ITEMS, advance, content.read)
    predicates = predicate_rows([row.predicate for row in rows])
    items = Items(texts, vectors, content.modality, predicates=predicates)
    classes = embed_classes(kind, encoders, ballot.classes)
    return out_of_fold(ballot.task, learner(ballot.task).prepare(items), classes, first, places)


def out_of_fold(
    task: str, pool: Prepared, classes: Classes, judgement: Judgement, places: Rows
) -> Prior | None:
    """`places` are the judged items that the pool's rows stand for."""
    values = [judgement.values[place] for place in places.tolist()]
    labels = Labels(np.arange(len(places)), values, judgement.confidence[places])
    guesses = run_round(pool, classes, labels, Request(0, task=task)).out_of_fold
    return Prior(places, guesses.chances) if guesses else None
