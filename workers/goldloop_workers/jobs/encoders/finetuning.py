"""The fine-tuning job: train a challenger, try it on the fold, encode the pool, and hand over."""

import json
import math
import time
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from goldloop import jobs
from goldloop.errors import Refusal
from goldloop.models import finetuning, rounds
from goldloop.models.finetuning import Tuned
from goldloop.pool import items
from goldloop.store import scratch
from goldloop.store.states import Split
from goldloop.store.tables import Project
from goldloop_workers.jobs.encoders import encoding, features, offloading, weights
from goldloop_workers.jobs.encoders.features import Edition
from goldloop_workers.jobs.rounds.corpus import Ids
from goldloop_workers.jobs.rounds.lessons import Lesson
from goldloop_workers.jobs.rounds.material import Material
from goldloop_workers.jobs.running import Run, Superseded, finish
from goldloop_workers.learning.device import best_device
from goldloop_workers.learning.finetuning import mixing
from goldloop_workers.learning.finetuning.finetune import Report
from goldloop_workers.learning.finetuning.trial import Trial, train
from goldloop_workers.learning.model import Request

REPORT_SECONDS = 0.5
HAND_OVER_SECONDS = 1.0
# Where the stages end on the progress bar. Encoding the pool takes the rest.
TRAINED, TRIED = 0.8, 0.88
# Beside the weights: each item and answer that they have been trained on.
TAUGHT = "taught.safetensors"


@dataclass(frozen=True)
class Ground:
    """The project as the job found it."""

    project: Project
    current: Tuned | None
    trial: Trial
    codes: Ids  # One for each of the trial's labels.


def fine_tune_project(run: Run) -> None:
    # A job that was interrupted after its contest only has the pool left to encode.
    if winner := run.arguments.get("winner"):
        _take_over(run, Tuned(**winner), run.arguments["report"])
    elif _belongs_here(run):
        _compete(run, _survey(run))


def _belongs_here(run: Run) -> bool:
    """A CPU leaves the job to a GPU if there is one, and never takes on one nobody asked for."""
    if run.store.settings.modal_app or best_device().type in finetuning.GPUS:
        return True
    with run.write() as (session, _, job):
        elsewhere = finetuning.gpu_available(session)
        if elsewhere:
            jobs.requeue(session, job)
        elif run.arguments["automatic"]:
            finish(session, job, "Not started: the worker with a GPU has gone.", took_over=False)
    if elsewhere:
        time.sleep(HAND_OVER_SECONDS)
        raise Superseded
    return not run.arguments["automatic"]


def _survey(run: Run) -> Ground:
    with run.read() as (session, project):
        material = Material.read(run.store, session, project)
    corpus, editions = material.corpus, material.corpus.editions
    if not any(each.name in project.active_encoders for each in editions):
        raise Refusal("The items are not encoded, so there is no encoder to fine-tune.")
    pool, lesson = material.train, material.lesson
    held = pool.has(lesson.item_ids)
    held[held] = mixing.in_fold([pool.items.texts[row] for row in pool.rows(lesson.item_ids)])
    outside, val = lesson.only(pool.has(lesson.item_ids) & ~held), corpus.part(Split.VAL)
    checks = lesson.within(val)
    trial = Trial(
        pool.pool,
        features.describe_classes(run.store, project, material.scheme.classes, editions),
        Request(size=0, head=project.head, task=project.task),
        (val.items.take(checks.rows), checks.values) if len(checks.rows) else None,
        outside.within(pool),
        lesson.only(held).within(pool),
    )
    return Ground(project, material.tuned, trial, _codes(outside))


def _codes(lesson: Lesson) -> Ids:
    """One number for each label, so that a corrected label is a new one."""
    digests = [zlib.crc32(json.dumps(value).encode()) for value in lesson.stored(lesson.values)]
    codes: Ids = (lesson.item_ids << 32) | np.array(digests, dtype=np.int64)
    return codes


def _compete(run: Run, ground: Ground) -> None:
    project, trial, taught = ground.project, ground.trial, ground.codes
    trial.check()
    parent = None if run.arguments["restart"] else ground.current
    frozen = [name for name in trial.pool.items.embeddings if name != features.OWN.name]
    base = parent.base if parent else trial.most_promising(frozen)

    new = np.ones(len(taught), dtype=bool)
    if parent:
        new = ~np.isin(taught, run.store.files.arrays(weights.path(parent.name, TAUGHT))["codes"])
    if not new.any():
        summary = "The fine-tuned model has learned every label already, and stays."
        run.finish(summary, took_over=False)
        return
    easiness = trial.easiness(base) if run.arguments["curriculum"] else None
    examples = trial.examples(new, easiness)
    report: dict[str, Any] = {
        "base": base,
        "continued": parent is not None,
        "labels": len(np.unique(trial.labels.rows)),
        "new_labels": len(np.unique(trial.labels.rows[new])),
    }

    with scratch.folder(run.store.settings.home) as folder:
        start = features.open_encoder(run.store, project, parent.name if parent else base)
        if run.store.settings.modal_app:
            # After a crash the labels may have moved on from those that the call was made with.
            note = {"report": report, "taught": taught.tolist()}
            training, note = offloading.fine_tune(run, project, start, examples, folder, note)
            report, taught = note["report"], np.array(note["taught"], dtype=np.int64)
        else:
            training = train(project.task, start, examples, folder, _reporter(run, 0, TRAINED))
        challenger = features.open_encoder(run.store, project, str(folder))
        verdict = trial.contest(challenger, _reporter(run, TRAINED, TRIED))
        report |= {
            "metric": trial.deep.METRIC,
            **vars(training),
            **{name: getattr(verdict, name) for name in ("n", "current", "challenger", "lead")},
        }
        if not verdict.wins:
            run.finish(_summary(report, False), took_over=False, **report)
            return
        winner = Tuned(
            name=weights.new_name(run.project_id),
            revision=challenger.revision,
            base=report["base"],
            head=project.head,
            powers=verdict.powers,
            job=run.job_id,
            device=training.device,
        )
        try:
            weights.upload(run.store, winner.name, folder)
            run.store.files.put_arrays(weights.path(winner.name, TAUGHT), {"codes": taught})
            run.remember(winner=winner.model_dump(), report=report)
        except Exception:
            weights.remove(run.store, winner.name)
            raise
    _take_over(run, winner, report)


def _take_over(run: Run, winner: Tuned, report: dict[str, Any]) -> None:
    with run.read() as (_, project):
        encoder = features.open_encoder(run.store, project, winner.name)
    edition = Edition(winner.name, encoder.revision)

    def progress(share: float) -> None:
        run.report(TRIED + (1 - TRIED) * share)
        run.give_way()

    while True:
        encoding.encode_all(run, winner.name, encoder, progress)
        with run.write() as (session, project, job):
            # An import may have come in meanwhile. The encoding job sees to those after this.
            imports = {each.id for each in items.imports(session, project)}
            if imports <= features.coverage(session, project)[edition]:
                project.tuned = winner.model_dump()
                finish(session, job, _summary(report, True), took_over=True, **report)
                rounds.refresh(session, project)
                return


def _summary(report: dict[str, Any], took_over: bool) -> str:
    ending = "It takes over from the next round."
    if not took_over:
        close = report["challenger"] > report["current"]
        ending = ("That could be luck, so the" if close else "The") + " current model stays."
    return (
        "Fine-tuned {base} on {new_labels:,} new labels, on {device}. On the held-out fold "
        "(n = {n:,}) it scored {challenger:.1%} {metric} and the current model {current:.1%}. "
    ).format(**report) + ending


def _reporter(run: Run, start: float, end: float) -> Report:
    """Progress through one stage. A GPU takes steps faster than the database should be written."""
    last = -math.inf

    def report(share: float) -> None:
        nonlocal last
        if time.monotonic() - last >= REPORT_SECONDS:
            run.report(start + (end - start) * share)
            last = time.monotonic()

    return report
