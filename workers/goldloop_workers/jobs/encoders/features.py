"""Embeddings in the store: where they are kept, and which of them a round can use."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop.models import finetuning
from goldloop.pool import items
from goldloop.scheme.classes import ClassView
from goldloop.store import Store
from goldloop.store.states import Split
from goldloop.store.tables import Features, Import, Item, Project
from goldloop_workers.jobs.encoders import weights
from goldloop_workers.learning.encoders.hub import EncoderUnavailable
from goldloop_workers.learning.features import readers
from goldloop_workers.learning.items import Rows
from goldloop_workers.learning.learners import Encoder, Encoding, encoding
from goldloop_workers.learning.model import Classes, class_text


class Edition(NamedTuple):
    """An encoder at one revision. The embeddings of two editions never mix."""

    name: str
    revision: str


# Embeddings that came in the user's files.
OWN = Edition(readers.OWN, "1")


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def folder(project_id: int, edition: Edition) -> str:
    return f"projects/{project_id}/features/{_digest(edition)}"


def shard_path(project_id: int, import_id: int, edition: Edition, shard: int) -> str:
    """A shard holds the next items of an import, in the order of their ids."""
    return f"{folder(project_id, edition)}/{import_id}-{shard}.safetensors"


def import_of(path: str) -> int | None:
    """The import that a file is a shard of, if it is one."""
    found = re.search(r"/features/\w+/(\d+)-[^/]*$", path)
    return int(found[1]) if found else None


def size_of(upload: Import) -> int:
    return int(sum(upload.counts.values()))


def item_ids(session: Session, import_id: int) -> Rows:
    """In the order that its shards hold them."""
    its = select(Item.id).where(Item.import_id == import_id).order_by(Item.id)
    return np.fromiter(session.connection().scalars(its), np.int64)


def encoding_of(project: Project) -> Encoding:
    return encoding(project.modality or "text", project.task)


def open_encoder(store: Store, project: Project, name: str) -> Encoder:
    folder = str(weights.fetch(store, name)) if weights.is_tuned(name) else name
    return encoding_of(project).load_encoder(folder)


def coverage(session: Session, project: Project) -> dict[Edition, set[int]]:
    """The imports that each edition has encoded in full."""
    covered = defaultdict(set)
    complete = select(Features).join(Import).where(Import.project_id == project.id)
    for each in session.scalars(complete.where(Features.complete)):
        covered[Edition(each.encoder, each.revision)].add(each.import_id)
    return covered


def usable(session: Session, project: Project) -> tuple[list[Edition], list[Import]]:
    """The encoders that are ready for the main part of the pool, and the imports they all cover.

    A small addition waits for its embeddings, rather than take the model back to lexical features.
    """
    imports, covered = items.imports(session, project), coverage(session, project)
    main = max(imports, key=lambda each: each.counts.get(Split.TRAIN, 0))
    ready = {edition.name: edition for edition, ids in covered.items() if main.id in ids}
    names = [*project.active_encoders, OWN.name]
    if tuned := finetuning.in_use(project):
        names.append(tuned.name)
    editions = [ready[name] for name in names if name in ready]
    return editions, [each for each in imports if all(each.id in covered[s] for s in editions)]


def describe_classes(
    store: Store, project: Project, classes: Sequence[ClassView], editions: Sequence[Edition]
) -> Classes:
    """Class names and definitions, embedded once for each wording and encoder."""
    texts = [class_text(each.name, each.definition) for each in classes]
    embeddings: dict[str, npt.NDArray[Any]] = {}
    for edition in editions if texts and encoding_of(project).READS_NAMES else ():
        if weights.is_tuned(edition.name) or edition == OWN:
            continue
        path = f"{folder(project.id, edition)}/classes-{_digest(texts)}.safetensors"
        if store.files.exists(path):
            embeddings[edition.name] = store.files.arrays(path)["vectors"]
            continue
        # The names only help, so a worker that cannot load the encoder does without.
        with suppress(EncoderUnavailable):
            if (encoder := open_encoder(store, project, edition.name)).revision == edition.revision:
                embeddings[edition.name] = encoder.encode(texts)
                store.files.put_arrays(path, {"vectors": embeddings[edition.name]})
    places = {each.name: place for place, each in enumerate(classes)}
    parents = {places[each.name]: places[each.parent] for each in classes if each.parent in places}
    thresholds = {places[each.name]: each.threshold for each in classes if each.threshold}
    return Classes(texts, embeddings, parents, thresholds)
