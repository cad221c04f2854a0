"""The job that erases an item, its copies and what derives from them. Each step can be repeated."""

import hashlib
import time
from collections.abc import Sequence
from contextlib import suppress
from io import BytesIO

import numpy as np
from PIL import Image
from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from goldloop import jobs
from goldloop.chunks import chunked
from goldloop.crowd import certifications
from goldloop.dashboard import testing
from goldloop.errors import Refusal
from goldloop.models import packages, rounds
from goldloop.pool import attributes, items, modalities, moves
from goldloop.pool.attributes import Name
from goldloop.pool.erasure import ERASED
from goldloop.search import segments
from goldloop.store import scratch, scrubbing, upgrading
from goldloop.store.states import UNFINISHED
from goldloop.store.tables import (
    Arrival,
    Attribute,
    Exclusion,
    Finding,
    FindingItem,
    Flag,
    Item,
    Job,
    Label,
    Project,
    Receipt,
    Release,
    Review,
    Score,
)
from goldloop.words import counted
from goldloop.workshop import atlas
from goldloop_workers.jobs.removal import erasing_files
from goldloop_workers.jobs.removal.quotations import Quotations
from goldloop_workers.jobs.running import Run, finish
from goldloop_workers.learning.spans import units
from goldloop_workers.predictor.copies import fingerprint

CHUNK = 200
RECEIPTS_AT_ONCE = 2_000
WITHHELD = "What it said of the file's rows went when an item was erased."


def erase(run: Run) -> None:
    ids: list[int] = run.arguments.get("item_ids") or _find(run)
    with run.read() as (session, project):
        found = [it for some in chunked(ids, CHUNK) for it in _load(session, some)]
    # First what can be found only by the content, which a later attempt would no longer know.
    if whole := [each for each in found if not each.erased_at]:
        _forget_in_jobs(run, {each.key: _new_key(run, each) for each in whole})
        _quotations(run, project, whole).remove(run)
        picture = _replace_pictures(run, ids, whole) if project.modality == "image" else None
        for some in chunked([each.id for each in whole], CHUNK):
            with run.write() as (session, project, _):
                _blank(run, session, project, _load(session, some), picture)
    _forget_replies(run)
    run.report(0.3)
    import_ids = sorted({each.import_id for each in found})
    uploads = erasing_files.remove_uploads(run, import_ids)
    erasing_files.remove_derived(run, import_ids)
    for import_id in import_ids:
        erasing_files.blank_embeddings(run, import_id, np.array(ids))
    run.report(0.6)
    erasing_files.rewrite_releases(run, ids)
    run.report(0.9)
    summary = f"Erased {counted(len(ids), 'item')}, and removed {counted(uploads, 'kept upload')}."
    scratch.sweep(run.store.settings.home)
    traces = scrubbing.scrub(run.store.engine), upgrading.backups_left(run.store.settings)
    with run.write() as (session, project, job):
        _make_again(session, project)
        finish(
            session,
            job,
            " ".join([summary, *filter(None, traces)]),
            items=len(ids),
            uploads=uploads,
        )


def _load(session: Session, ids: Sequence[int]) -> Sequence[Item]:
    return session.scalars(select(Item).where(Item.id.in_(ids))).all()


def _find(run: Run) -> list[int]:
    with run.read() as (session, project):
        item = session.get_one(Item, run.arguments["item_id"])
        keys, mine = {item.id: item.key}, select(Item.id, Item.key).where(items.published(project))
        if run.arguments["copies"] and not item.erased_at:
            same = mine.where(Item.text == item.text, Item.erased_at.is_(None))
            keys.update(session.execute(same).all())
        seeds = list(keys.values())
        while seeds:
            derived = Item.id.in_(attributes.holders(project, Name.SEED, *seeds[:CHUNK]))
            new = {it: key for it, key in session.execute(mine.where(derived)) if it not in keys}
            keys, seeds = keys | new, [*seeds[CHUNK:], *new.values()]
    run.remember(item_ids=sorted(keys))
    return sorted(keys)


def _new_key(run: Run, item: Item) -> str:
    return f"erased-{run.job_id}-{item.id}"


def _quotations(run: Run, project: Project, found: Sequence[Item]) -> Quotations:
    show, ids = modalities.SHOW[project.modality], {each.id for each in found}
    contents = [it for each in found for it in (each.text, show("", each.text)["text"])]
    names = [each.key for each in found]
    with run.read() as (session, _):
        described = attributes.read(session, list(ids)).values()
        # Imports list their items' sources, and one that no other item has may be its address.
        for source in {it for each in described for it in each.get(Name.SOURCE, ())}:
            holders = attributes.holders(project, Name.SOURCE, source).limit(len(ids) + 1)
            names += [source] * ids.issuperset(session.scalars(holders))
    return Quotations(contents, names)


def _forget_in_jobs(run: Run, keys: dict[str, str]) -> None:
    """What jobs were asked and what they refused may quote any part of an item."""
    kinds = (jobs.Kind.GENERATE, jobs.Kind.BULK, jobs.Kind.IMPORT, jobs.Kind.PREDICTIONS)
    with run.write() as (session, project, _):
        mine = select(Job).where(Job.project_id == project.id, Job.kind.in_(kinds))
        for job in session.scalars(mine):
            if job.kind == jobs.Kind.GENERATE:
                if key := keys.get((recipe := job.arguments["recipe"])["item"]):
                    recipe = recipe | {"item": key, "phrase": None}
                    job.arguments = job.arguments | {"recipe": recipe}
                    job.message = f"Generate hard cases from {key}"
                    job.result = job.result and job.result | {"kept": {}}
            elif job.kind == jobs.Kind.BULK:
                job.arguments = job.arguments if job.state in UNFINISHED else {}
            elif job.error and job.error != jobs.CANCELLED:
                job.error = WITHHELD
            elif job.result and job.result.get("faults"):
                job.result = job.result | {"summary": WITHHELD, "faults": [WITHHELD]}


def _replace_pictures(run: Run, ids: Sequence[int], found: Sequence[Item]) -> str:
    """Remove those that no other item shows. Returns the digest of a blank one."""
    Image.new("L", (64, 64), "gray").save(blank := BytesIO(), "PNG")
    digest, unwanted = hashlib.sha256(blank.getvalue()).hexdigest(), {it.text for it in found}
    with run.read() as (session, project):
        for some in chunked(list(unwanted), CHUNK):
            showing = select(Item.id, Item.text).where(
                items.published(project), Item.text.in_(some)
            )
            unwanted -= {text for it, text in session.execute(showing) if it not in ids}
    for small in (False, True):
        for each in unwanted:
            run.store.files.remove(modalities.picture_path(project.id, each, thumbnail=small))
        path = modalities.picture_path(project.id, digest, thumbnail=small)
        run.store.files.put(path, BytesIO(blank.getvalue()))
    return digest


def _stand_in(project: Project, text: str) -> str:
    if project.task == "spans":
        # Answers' offsets must still lie within it, and its shard has a vector for each unit.
        return ("█" * len(units.split(text))).ljust(len(text))
    return "{}" if project.modality == "table" else ERASED


def _blank(
    run: Run, session: Session, project: Project, found: Sequence[Item], picture: str | None
) -> None:
    ids = [each.id for each in found]
    move = moves.Move(session, project, run.arguments["user_id"], "")
    rows = [(each, session.get(Label, each.id)) for each in found]
    if len(move.outside_audit(rows)) < len(rows):
        certifications.cancel(session, project)
    moves.exclude(move, rows)
    session.flush()
    _remove_mentions(session, project, found)
    for table, column in ((Flag, Flag.note), (Flag, Flag.reply), (Review, Review.note)):
        written = update(table).where(table.item_id.in_(ids), column != "")
        session.execute(written.values({column: ERASED}))
    past = update(Exclusion).where(Exclusion.item_id.in_(ids))
    session.execute(past.values(note=ERASED, gold=None))
    project.erased_at = time.time()
    for item in found:
        item.key, item.text = _new_key(run, item), picture or _stand_in(project, item.text)
        item.extra = {"file": f"{item.key}.png"} if picture else None
        item.context, item.erased_at = None, project.erased_at


def _remove_mentions(session: Session, project: Project, found: Sequence[Item]) -> None:
    ids, keys = [each.id for each in found], [each.key for each in found]
    described = attributes.read(session, ids)
    for item in found:
        for pair in described[item.id].get(Name.PAIR, ()):
            if pair.startswith(f"{item.key}+"):
                holders = session.scalars(attributes.holders(project, Name.PAIR, pair)).all()
                attributes.remove(session, project, holders, Name.PAIR, pair)
    about = session.scalars(
        select(FindingItem.finding_id).where(FindingItem.item_id.in_(ids))
    ).all()
    session.execute(delete(FindingItem).where(FindingItem.finding_id.in_(about)))
    session.execute(delete(Finding).where(Finding.id.in_(about)))
    for table in (Attribute, Score):
        session.execute(delete(table).where(table.item_id.in_(ids)))
    prints = [f"{fingerprint(project.modality, it.text, it.predicate):016x}" for it in found]
    arrived = Arrival.key.in_(keys) | Arrival.fingerprint.in_(prints)
    session.execute(delete(Arrival).where(Arrival.project_id == project.id, arrived))


def _forget_replies(run: Run) -> None:
    """Only its caller can read a kept reply, so there is no telling which ones show the item."""
    with run.read() as (session, _):
        kept = session.scalars(select(Receipt.digest).where(Receipt.reply.is_not(None))).all()
    for some in chunked(kept, RECEIPTS_AT_ONCE):
        with run.write() as (session, _, _):
            session.execute(update(Receipt).where(Receipt.digest.in_(some)).values(reply=None))


def _make_again(session: Session, project: Project) -> None:
    testing.reserve(session, project)
    rounds.refresh(session, project)
    segments.start(session, project)
    atlas.start(session, project)
    for card in session.scalars(select(Release.card).filter_by(project_id=project.id)).all():
        if card:
            with suppress(Refusal):
                packages.start(session, project, card["round"])
