"""The packaging job: fit a round's model again, check it, and keep it as files."""

from contextlib import suppress
from io import BytesIO
from pathlib import Path

import numpy as np

from goldloop.dashboard.evaluation import Predictions
from goldloop.errors import Refusal
from goldloop.models import packages
from goldloop.models.model_cards import EncoderUsed, Refit
from goldloop.store import Store
from goldloop.store.tables import Project, Round
from goldloop.tasks import TASKS
from goldloop.tasks.marks import unpack
from goldloop_workers.jobs.encoders import weights
from goldloop_workers.jobs.encoders.features import Edition
from goldloop_workers.jobs.rounds import replaying, slotting
from goldloop_workers.jobs.rounds.lessons import Lesson
from goldloop_workers.jobs.rounds.replaying import Replay
from goldloop_workers.jobs.running import Run
from goldloop_workers.learning.encoders import hub
from goldloop_workers.learning.features.familiarity import find_familiarity
from goldloop_workers.learning.features.readers import OWN, PIXELS
from goldloop_workers.portable import folder, trees
from goldloop_workers.portable.model import Fitted, PortableModel

CHECKED_ITEMS = 2000
# Another device or thread count changes the last digits, and so a few near ties.
DIFFERING_SHARE = 0.05


def package_model(run: Run) -> None:
    with run.read() as (session, project):
        played = packages.find_round(session, project, run.arguments["round"])
    refit = keep(run.store, project, played).refit
    summary = f"The model of round {played.number} is packaged."
    if refit.checked:
        summary += f" It gives the round's answer for {refit.agreed:,} of {refit.checked:,} items."
    run.finish(summary, round=played.number)


def keep(store: Store, project: Project, played: Round) -> packages.Kept:
    """The round's package, which is made if the store lacks it."""
    if kept := packages.kept(store, played):
        return kept
    replay = replaying.of(store, project, played)
    fitted, refit = _refit(replay)
    contents = trees.write(fitted)
    # What is checked is what the files hold.
    refit = _checked(replay, trees.read(contents), refit)
    paths = {name: f"{packages.folder(played)}/{name}" for name in contents}
    for name, content in contents.items():
        store.files.put(paths[name], BytesIO(content))
    for used in refit.encoders:
        paths |= _carry(store, project, used) if used.folder else {}
    kept = packages.Kept(refit=refit, files=paths, played_at=played.created_at)
    listing = BytesIO(kept.model_dump_json().encode())
    store.files.put(f"{packages.folder(played)}/{packages.LISTING}", listing)
    return kept


def model_of(store: Store, project: Project, played: Round) -> PortableModel:
    """The round's model under today's class names. Nothing is added to the store."""
    if kept := packages.kept(store, played):
        own = {name: path for name, path in kept.files.items() if "/" not in name}
        fitted = trees.read({name: store.files.read(path) for name, path in own.items()})
        refit = kept.refit
    else:
        fitted, refit = _refit(replaying.of(store, project, played))
        # A plug-in head that cannot leave the server can still predict on it.
        with suppress(trees.Unstorable):
            fitted = trees.read(trees.write(fitted))
    with store.read() as session:
        card = packages.card(session, session.get_one(Project, project.id), played, refit)
    return folder.assemble(card, fitted, lambda used: _located(store, used))


def _refit(replay: Replay) -> tuple[Fitted, Refit]:
    store, played = replay.corpus.store, replay.played
    if (predictor := replay.fit().predictor) is None:
        raise Refusal(f"Round {played.number} had no labels to learn from, and so has no model.")
    given, train, slots = played.inputs, replay.corpus.train, None
    if given["slot_labels"]:
        lesson = Lesson.of_arrays(slotting.TASK, store.files.arrays(given["slot_labels"]))
        slots = slotting.fit(train, given["slots"], lesson, played.seed)
    familiarity = find_familiarity(train.items)
    encoders = [
        _described(place, Edition(*it), played) for place, it in enumerate(given["encoders"])
    ]
    columns = familiarity.placer.columns
    refit = Refit(
        encoders=encoders,
        pool=len(train.ids),
        columns=list(columns.kinds) if columns else [],
        checked=0,
        agreed=0,
    )
    return Fitted(predictor, slots.predictor if slots else None, familiarity), refit


def _described(place: int, edition: Edition, played: Round) -> EncoderUsed:
    used = EncoderUsed(name=edition.name, revision=edition.revision)
    if weights.is_tuned(edition.name):
        used.tuned_from = played.inputs["tuned"]["base"]
    if used.tuned_from or Path(edition.name).is_dir():
        used.folder = f"encoders/{place}"
    elif edition.name not in (OWN, PIXELS):
        used.commit = hub.model_folder(edition.name).name
    return used


def _checked(replay: Replay, fitted: Fitted, refit: Refit) -> Refit:
    played, held_out = replay.played, replay.corpus.held_out
    with replay.corpus.store.read() as session:
        stored = session.get_one(Round, played.id).predictions
    if not (stored and len(held_out.ids)):
        return refit
    some = held_out.take(np.arange(0, len(held_out.ids), 1 + len(held_out.ids) // CHECKED_ITEMS))
    predictions = Predictions.from_bytes(stored)
    marks = predictions.at(predictions.item_ids.searchsorted(some.ids))
    then = unpack(TASKS[replay.lesson.task], marks, len(some.ids))
    now = replay.lesson.stored(fitted.classes.guess(some.items).values)
    differing = sum(a != b for a, b in zip(then, now, strict=True))
    if differing > 1 + DIFFERING_SHARE * len(now):
        raise Refusal(
            f"Fitted again, the model of round {played.number} answers {differing:,} of "
            f"{len(now):,} items otherwise than it did. Start a round, and export that one."
        )
    return refit.model_copy(update={"checked": len(now), "agreed": len(now) - differing})


def _located(store: Store, used: EncoderUsed) -> str:
    return str(weights.fetch(store, used.name)) if used.tuned_from else used.pinned


def _carry(store: Store, project: Project, used: EncoderUsed) -> dict[str, str]:
    """Copy an encoder that no hub has into the store. Rounds that use it share the copy."""
    source, paths = Path(_located(store, used)), {}
    for file in sorted(each for each in source.iterdir() if each.suffix in hub.MODEL_SUFFIXES):
        path = f"projects/{project.id}/packages/encoders/{used.revision}/{file.name}"
        if not store.files.exists(path):
            with file.open("rb") as content:
                store.files.put(path, content)
        paths[f"{used.folder}/{file.name}"] = path
    return paths
