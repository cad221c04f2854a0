"""The encoding job: embed whatever has no embeddings yet, one shard at a time."""

from collections.abc import Callable

from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop import checkups, classes, imports, items, jobs, modalities, rounds
from goldloop.errors import Refusal
from goldloop.store.states import Split
from goldloop.store.tables import Features, Import, Item, Project
from goldloop_workers.jobs import features, rescoring, weights
from goldloop_workers.jobs.features import Source
from goldloop_workers.jobs.running import Run, finish
from goldloop_workers.learning.hub import EncoderUnavailable
from goldloop_workers.learning.items import to_arrays
from goldloop_workers.learning.learners import Encoder

LANGUAGE_SAMPLE = 1_000


def encode_project(run: Run) -> None:
    """Encoders go one after the other, so that rounds can use the first while the next runs."""
    with run.read() as (session, project):
        slight = _only_slight_news(session, project)
        names = project.active_encoders if slight else _wanted(session, project)
    with run.write() as (_, project, _):
        project.active_encoders = names
        # Also while another head is chosen, so that it is ready when its own head comes back.
        if project.tuned and project.tuned["base"] in names:
            names = [*names, project.tuned["name"]]
    faults = []
    for place, name in enumerate(names):

        def report(share: float, place: int = place) -> None:
            run.report((place + share) / len(names))
            run.give_way()

        try:
            encoder = features.open_encoder(run.store, project, name)
        except EncoderUnavailable as error:
            faults.append(str(error))
            continue
        if encode_all(run, name, encoder, report) and not slight:
            with run.write() as (session, project, _):
                rounds.refresh(session, project)
    with run.write() as (session, project, job):
        rescoring.ensure(session, project)
        checkups.ensure(session, project)
        jobs.ensure(session, project, jobs.Kind.MAP, "Map the pool")
        if not faults:
            used = ["the fine-tuned encoder" if weights.is_tuned(each) else each for each in names]
            finish(session, job, f"Encoded with {', '.join(used)}." if used else "No encoder.")
    if faults:
        raise Refusal(" ".join(faults))


def _only_slight_news(session: Session, project: Project) -> bool:
    """Whether the encoders in use have read all but a small addition, which changes no choice."""
    names, covered = project.active_encoders, features.coverage(session, project)
    if not names or project.encoders not in (None, names):
        return False
    read = {source.name: ids for source, ids in covered.items()}
    published = features.published_imports(session, project)
    new = [each for each in published if any(each.id not in read.get(name, ()) for name in names)]
    return bool(new) and imports.is_slight(session, project, new)


def _wanted(session: Session, project: Project) -> list[str]:
    if project.encoders is not None:
        return project.encoders
    if not (size := items.split_sizes(session, project)[Split.TRAIN]):
        return []
    # Positions are uniform, so this is a random sample, and the same one each time.
    share = LANGUAGE_SAMPLE / size
    # The drawn test sample took the lowest positions.
    wanted = (items.published(project), Item.split == Split.TRAIN, Item.position >= 1 - share)
    sample = select(Item.text).where(*wanted)
    texts = session.scalars(sample.order_by(Item.id)).all()
    return features.encoding_of(project).default_encoders(texts)


def encode_all(run: Run, name: str, encoder: Encoder, report: Callable[[float], None]) -> bool:
    """Bring one encoder's embeddings up to date, and say whether any were missing."""
    source = Source(name, encoder.revision)
    with run.read() as (session, project):
        done = features.coverage(session, project)[source]
        todo = [
            each for each in features.published_imports(session, project) if each.id not in done
        ]
        scheme = classes.scheme(session, project)
    features.describe_classes(run.store, project, scheme.classes, [source])
    total, before = sum(map(_size, todo)), 0
    for upload in sorted(todo, key=_size):
        while (encoded := _encode_shard(run, upload, source, encoder)) < _size(upload):
            report((before + encoded) / total)
        before += _size(upload)
    return bool(todo)


def _size(upload: Import) -> int:
    return int(sum(upload.counts.values()))


def _encode_shard(run: Run, upload: Import, source: Source, encoder: Encoder) -> int:
    """Encode an import's next shard, and return how many of its items are then done."""
    with run.read() as (session, project):
        size = features.encoding_of(project).SHARD_ITEMS
        state = session.get(Features, (upload.id, source.name))
        resumes = state is not None and state.revision == source.revision
        shard, after = (state.shards, state.last_item_id) if state and resumes else (0, 0)
        rows = session.execute(
            select(Item.id, Item.text)
            .where(Item.import_id == upload.id, Item.id > after)
            .order_by(Item.id)
            .limit(size)
        ).all()
    vectors = encoder.encode([modalities.content(run.store, project, row.text) for row in rows])
    path = features.shard_path(run.project_id, upload.id, source, shard)
    run.store.files.put_arrays(path, to_arrays(vectors))
    encoded = shard * size + len(rows)
    with run.write() as (session, _, _):
        session.merge(
            Features(
                import_id=upload.id,
                encoder=source.name,
                revision=source.revision,
                shards=shard + 1,
                last_item_id=rows[-1].id,
                complete=encoded == _size(upload),
            )
        )
    return encoded
