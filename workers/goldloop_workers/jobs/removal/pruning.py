"""The pruning job. One run takes pointers away, and the next deletes what they pointed to.

So a backup, a request or the predictor has an hour to read what the database has told it of.
"""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NoReturn

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from goldloop.chunks import chunked
from goldloop.jobs import Kind
from goldloop.operating import retention
from goldloop.store import Store, scratch
from goldloop.store.states import UNFINISHED, JobState
from goldloop.store.tables import Features, Import, Job, Project, Round
from goldloop.words import counted
from goldloop_workers.jobs.encoders import features, offloading, weights
from goldloop_workers.jobs.imports.storing import remove_unpublished
from goldloop_workers.jobs.removal import leftovers
from goldloop_workers.jobs.running import Run

UPKEEP_SECONDS = 600
# How long the project is locked at a time, and how long other writers then have it.
TURN_SECONDS = 0.01
JOBS_AT_ONCE = 200
# These never stop on a busy project. They write only files that `leftovers` knows to spare.
ROUTINE = (Kind.ROUND, Kind.JUDGE, Kind.INDEX, Kind.PRUNE)

log = logging.getLogger(__name__)


class Disturbed(Exception):
    """Another job is under way, or has come since the pruning began."""


def _others(session: Session, project: Project) -> tuple[int | None, ...]:
    """Changes whenever a job that is not routine is queued or started."""
    theirs = (Job.project_id == project.id, Job.kind.in_(set(Kind) - set(ROUTINE)))
    begun = func.count().filter(Job.state.in_(UNFINISHED), Job.attempt > 0)
    found = select(begun, func.max(Job.id), func.sum(Job.attempt)).where(*theirs)
    under_way, *marks = session.execute(found).one()
    if under_way:
        raise Disturbed
    return tuple(marks)


@dataclass(frozen=True)
class _Alone(Run):
    """Writes only while no other job has run. A job needs the project's lock to start."""

    others: tuple[int | None, ...]

    @contextmanager
    def write(self) -> Iterator[tuple[Session, Project, Job]]:
        with super().write() as (session, project, job):
            if _others(session, project) != self.others:
                raise Disturbed
            yield session, project, job


def prune(run: Run) -> None:
    try:
        with run.read() as (session, project):
            alone = _Alone(**vars(run), others=_others(session, project))
        remove_unpublished(alone)
        _remove(alone, files := leftovers.find(run))
        rounds, encoders = _retire_rounds(alone), _retire_encoders(alone)
        with alone.write() as (session, project, _):
            spent = retention.spent_jobs(session, project)
    except Disturbed:
        run.finish("Another job is at work, so pruning waits.", unfinished=True)
        return
    _in_turns(run, list(chunked(spent, JOBS_AT_ONCE)), retention.forget_jobs)
    counts = {"file": len(files), "round": rounds, "encoder": encoders, "job": len(spent)}
    summary = f"Pruned {', '.join(counted(count, noun) for noun, count in counts.items())}."
    run.finish(summary, unfinished=bool(rounds or encoders or spent))


def _remove(run: Run, paths: Sequence[str]) -> None:
    """With the folders that this empties, except the top ones, which requests write in."""
    files = run.store.files
    _in_turns(run, paths, lambda _, __, path: files.remove(path))
    folders = {path.rpartition("/")[0] for path in paths if path.count("/") > 3}
    empty = [each for each in folders if not files.inside(each)]
    _in_turns(run, empty, lambda _, __, folder: files.remove(folder))


def _in_turns[Part](
    run: Run, parts: Sequence[Part], act: Callable[[Session, Project, Part], None]
) -> None:
    done = 0
    while done < len(parts):
        with run.write() as (session, project, _):
            until = time.monotonic() + TURN_SECONDS
            while done < len(parts):
                act(session, project, parts[done])
                done += 1
                if time.monotonic() > until:
                    break
        time.sleep(TURN_SECONDS)


def _retire_rounds(run: Run) -> int:
    with run.read() as (session, project):
        kept = retention.latest_rounds(session, project, run.store.settings.kept_rounds)
        newest = max(kept, default=0)
        kept |= retention.chosen_rounds(session, project)
        older = select(Round.id, Round.number).where(
            Round.project_id == project.id, Round.number < newest, ~Round.pruned
        )
        ids = [
            each.id
            for each in session.execute(older)
            if not (each.number in kept or retention.on_curve(each.number))
        ]
    _in_turns(run, ids, lambda session, _, each: retention.retire(session.get_one(Round, each)))
    return len(ids)


def _retire_encoders(run: Run) -> int:
    """Those that no recent round uses, nor a released one, which an erasure has to fit again."""
    with run.write() as (session, project, _):
        # A round may have begun with the encoder that one of these then replaced.
        ended = select(func.max(Job.finished_at)).where(
            Job.project_id == project.id, Job.kind.in_([Kind.ENCODE, Kind.FINETUNE])
        )
        playing = select(Job.id).filter_by(
            project_id=project.id, kind=Kind.ROUND, state=JobState.RUNNING
        )
        if session.scalar(playing.where(Job.started_at <= (session.scalar(ended) or 0))):
            return 0
        latest = retention.latest_rounds(session, project, run.store.settings.kept_rounds)
        used = {features.OWN.name, *project.active_encoders, *(project.encoders or ())}
        used |= {project.tuned["name"]} if project.tuned else set()
        played = select(Round.inputs["encoders"]).where(
            Round.project_id == project.id,
            (Round.number >= min(latest, default=0))
            | Round.number.in_(retention.released_rounds(session, project)),
        )
        used |= {name for each in session.scalars(played) for name, _ in each}
        mine = Features.import_id.in_(select(Import.id).where(Import.project_id == project.id))
        unused = delete(Features).where(mine, Features.encoder.not_in(used))
        return len(set(session.scalars(unused.returning(Features.encoder))))


def keep_tidy(store: Store) -> NoReturn:
    """A worker's upkeep, apart from its heartbeat because a store can be slow to list."""
    while True:
        time.sleep(UPKEEP_SECONDS)
        try:
            scratch.sweep(store.settings.home)
            retention.keep_up(store)
            weights.remove_idle_copies(store)
            offloading.cancel_orphans(store)
        except Exception:  # Nothing else would notice that this thread had ended.
            log.exception("Cannot prune, and will try again")
