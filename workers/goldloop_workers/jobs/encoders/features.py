"""Embeddings in the store: where they are kept, and which of them a round can use."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy.typing as npt
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop import finetuning, items
from goldloop.classes import ClassView
from goldloop.store import Store
from goldloop.store.states import Split
from goldloop.store.tables import Features, Import, Project
from goldloop_workers.jobs.encoders import weights
from goldloop_workers.learning.encoders.hub import EncoderUnavailable
from goldloop_workers.learning.features import pool
from goldloop_workers.learning.learners import Encoder, Encoding, encoding
from goldloop_workers.learning.model import Classes, class_text


class Source(NamedTuple):
    """An encoder at one revision. Embeddings from different sources never mix."""

    name: str
    revision: str


# Embeddings that came in the user's files.
OWN = Source(pool.OWN, "1")


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def folder(project_id: int, source: Source) -> str:
    return f"projects/{project_id}/features/{_digest(source)}"


def shard_path(project_id: int, import_id: int, source: Source, shard: int) -> str:
    """A shard holds the next items of an import, in the order of their ids."""
    return f"{folder(project_id, source)}/{import_id}-{shard}.safetensors"


def encoding_of(project: Project) -> Encoding:
    return encoding(project.modality or "text", project.task)


def open_encoder(store: Store, project: Project, name: str) -> Encoder:
    folder = str(weights.fetch(store, name)) if weights.is_tuned(name) else name
    return encoding_of(project).load_encoder(folder)


def coverage(session: Session, project: Project) -> dict[Source, set[int]]:
    """The imports that each source has encoded in full."""
    covered = defaultdict(set)
    complete = select(Features).join(Import).where(Import.project_id == project.id)
    for each in session.scalars(complete.where(Features.complete)):
        covered[Source(each.encoder, each.revision)].add(each.import_id)
    return covered


def usable(session: Session, project: Project) -> tuple[list[Source], list[Import]]:
    """The encoders that are ready for the main part of the pool, and the imports they all cover.

    A small addition waits for its embeddings, rather than take the model back to lexical features.
    """
    imports, covered = items.imports(session, project), coverage(session, project)
    main = max(imports, key=lambda each: each.counts.get(Split.TRAIN, 0))
    ready = {source.name: source for source, ids in covered.items() if main.id in ids}
    names = [*project.active_encoders, OWN.name]
    if tuned := finetuning.in_use(project):
        names.append(tuned.name)
    sources = [ready[name] for name in names if name in ready]
    return sources, [each for each in imports if all(each.id in covered[s] for s in sources)]


def tuned_among(project: Project, sources: Sequence[Source]) -> finetuning.Tuned | None:
    tuned = finetuning.in_use(project)
    return tuned if tuned and any(source.name == tuned.name for source in sources) else None


def describe_classes(
    store: Store, project: Project, classes: Sequence[ClassView], sources: Sequence[Source]
) -> Classes:
    """Class names and definitions, embedded once for each wording and encoder."""
    texts = [class_text(each.name, each.definition) for each in classes]
    embeddings: dict[str, npt.NDArray[Any]] = {}
    for source in sources if texts and encoding_of(project).READS_NAMES else ():
        if weights.is_tuned(source.name) or source == OWN:
            continue
        path = f"{folder(project.id, source)}/classes-{_digest(texts)}.safetensors"
        if store.files.exists(path):
            embeddings[source.name] = store.files.arrays(path)["vectors"]
            continue
        # The names only help, so a worker that cannot load the encoder does without.
        with suppress(EncoderUnavailable):
            if (encoder := open_encoder(store, project, source.name)).revision == source.revision:
                embeddings[source.name] = encoder.encode(texts)
                store.files.put_arrays(path, {"vectors": embeddings[source.name]})
    places = {each.name: place for place, each in enumerate(classes)}
    parents = {places[each.name]: places[each.parent] for each in classes if each.parent in places}
    thresholds = {places[each.name]: each.threshold for each in classes if each.threshold}
    return Classes(texts, embeddings, parents, thresholds)
