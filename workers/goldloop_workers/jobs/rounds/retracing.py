"""The retracing job: fit the latest round's learner on random parts of its labels."""

import numpy as np
from sqlalchemy import update

from goldloop.dashboard import retracing
from goldloop.store.tables import Round
from goldloop_workers.jobs.rounds import replaying
from goldloop_workers.jobs.running import Run, finish


def retrace(run: Run) -> None:
    with run.read() as (session, project):
        played = retracing.due(session, project)
    fits = _fit_parts(run, replaying.of(run.store, project, played)) if played else []
    with run.write() as (session, _, job):
        if played and fits:
            older = (Round.project_id == project.id, Round.retraced.is_not(None))
            session.execute(update(Round).where(*older).values(retraced=None))
            session.get_one(Round, played.id).retraced = retracing.to_bytes(fits)
        sizes = ", ".join(f"{labels:,}" for labels, _ in fits)
        finish(session, job, f"Fitted models on {sizes} labels." if fits else "None was needed.")


def _fit_parts(run: Run, replay: replaying.Replay) -> list[retracing.Fit]:
    """Each part holds the smaller ones, as a later round holds an earlier one's labels."""
    taught = replay.lesson.item_ids
    order = np.unique(taught[replay.corpus.train.has(taught)])
    np.random.default_rng(replay.played.seed).shuffle(order)
    fits = []
    for share in retracing.SHARES:
        left_out = order[round(share * len(order)) :]
        if predictions := replay.answer(replay.lesson.only(~np.isin(taught, left_out))):
            fits.append((round(share * replay.played.labels), predictions))
        run.report(2 * share)
    return fits
