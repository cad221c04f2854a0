"""The encoding job: embed whatever has no embeddings yet, one shard at a time."""

import time
from collections.abc import Callable

from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop.errors import Refusal
from goldloop.models import rounds
from goldloop.pool import imports, items, modalities
from goldloop.scheme import classes
from goldloop.store.states import Split
from goldloop.store.tables import Import, Item, Project
from goldloop.words import counted
from goldloop.workshop import atlas, checkups
from goldloop_workers.jobs.encoders import features, offloading, shards, weights
from goldloop_workers.jobs.encoders.features import Edition, size_of
from goldloop_workers.jobs.rounds import rescoring
from goldloop_workers.jobs.running import Run, finish
from goldloop_workers.learning.encoders.hub import EncoderUnavailable
from goldloop_workers.learning.items import to_arrays
from goldloop_workers.learning.learners import Encoder

LANGUAGE_SAMPLE = 1_000
# So few items are encoded too soon for a round between two encoders to be of use.
SMALL_POOL = 2_000
# Between looks at the last shards, which other workers have.
WAIT_SECONDS = 0.2


def encode_project(run: Run) -> None:
    """Encoders go one after the other, so that rounds can use the first while the next runs."""
    with run.read() as (session, project):
        slight = _only_slight_news(session, project)
        small = items.count_real(session, project) <= SMALL_POOL
        names = project.active_encoders if slight else _wanted(session, project)
    with run.write() as (_, project, _):
        project.active_encoders = names
        # Also while another head is chosen, so that it is ready when its own head comes back.
        if project.tuned and project.tuned["base"] in names:
            names = [*names, project.tuned["name"]]
    faults, news = [], False
    for place, name in enumerate(names):

        def report(share: float, place: int = place) -> None:
            run.report((place + share) / len(names))
            run.give_way()

        try:
            encoder = features.open_encoder(run.store, project, name)
        except EncoderUnavailable as error:
            faults.append(str(error))
            continue
        news |= encode_all(run, name, encoder, report) and not slight
        if news and not small:
            news = False
            with run.write() as (session, project, _):
                rounds.refresh(session, project)
    with run.write() as (session, project, job):
        if news:
            rounds.refresh(session, project)
        rescoring.ensure(session, project)
        checkups.ensure(session, project)
        atlas.start(session, project)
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
    read = {edition.name: ids for edition, ids in covered.items()}
    published = items.imports(session, project)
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
    edition = Edition(name, encoder.revision)
    with run.read() as (session, project):
        done = features.coverage(session, project)[edition]
        todo = [each for each in items.imports(session, project) if each.id not in done]
        scheme = classes.scheme(session, project)
    features.describe_classes(run.store, project, scheme.classes, [edition])
    total, before = sum(map(size_of, todo)), 0
    for upload in sorted(todo, key=size_of):
        while True:
            if not _encode_shard(run, upload, edition, encoder):
                time.sleep(WAIT_SECONDS)
            if (encoded := shards.count_done(run, upload, edition)) == size_of(upload):
                break
            report((before + encoded) / total)
        before += size_of(upload)
    # Assistants may have done the rest while this job stood in the queue.
    return bool(todo) or shards.had_begun(run, edition)


def assist(run: Run) -> None:
    """Encode shards beside the job that asked for it, until this worker has anything else to do."""
    edition = Edition(*run.arguments["source"])
    with run.read() as (session, project):
        upload = session.get_one(Import, run.arguments["import_id"])
    encoder = features.open_encoder(run.store, project, edition.name)
    if encoder.revision != edition.revision:
        raise Refusal(
            f"Two workers have different revisions of {edition.name}, so one works alone."
        )
    count = 0
    while not run.others_wait() and _encode_shard(run, upload, edition, encoder):
        count += 1
    run.finish(f"Encoded {counted(count, 'shard')}.", shards=count)


def _encode_shard(run: Run, upload: Import, edition: Edition, encoder: Encoder) -> bool:
    """Encode the first shard that nobody else has, and say whether there was one."""
    if (shard := shards.take(run, upload, edition)) is None:
        return False
    contents = [modalities.content(run.store, shard.project, text) for text in shard.texts]
    if offloading.suits(run, encoder, size_of(upload)):
        vectors = offloading.encode(run, shard.project, encoder, contents, shard.path)
    else:
        vectors = encoder.encode(contents)
    run.store.files.put_arrays(shard.path, to_arrays(vectors))
    shards.hand_in(run, upload, edition, shard.number)
    return True
