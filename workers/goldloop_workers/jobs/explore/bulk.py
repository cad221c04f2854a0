"""The job that acts on many items."""

import time

from goldloop.search import segments
from goldloop.workshop import bulk, selection
from goldloop_workers.jobs.running import Run, finish

PAUSE_SHARE = 0.5


def act(run: Run) -> None:
    """Each chunk records how far the job has come, so that it resumes there."""
    given = run.arguments
    action, outcome = bulk.Action(**given["action"]), bulk.Outcome(**given.get("outcome", {}))
    path = given.get("path") or _select(run, action)
    ids = run.store.files.arrays(path)["ids"]
    for start in range(given.get("done", 0), len(ids), bulk.CHUNK):
        chunk = ids[start : start + bulk.CHUNK].tolist()
        with run.write() as (session, project, job):
            started = time.monotonic()
            outcome += bulk.apply(session, project, given["user_id"], action, chunk)
            done = {"done": start + len(chunk), "outcome": outcome.model_dump()}
            job.arguments, job.progress = job.arguments | done, start / len(ids)
        # SQLite's waiting writers only poll, so the lock must be seen to be free.
        time.sleep((time.monotonic() - started) * PAUSE_SHARE)
        if start and not start % (20 * bulk.CHUNK):
            run.give_way()
    with run.write() as (session, project, job):
        finish(session, job, bulk.summary(action, outcome), **outcome.model_dump())
        bulk.conclude(session, project, action, outcome)
        segments.start(session, project)
    run.store.files.remove(path)


def _select(run: Run, action: bulk.Action) -> str:
    """The items are settled once, since acting on them changes what matches."""
    wanted = selection.Filter(**run.arguments["filter"])
    with run.read() as (session, project):
        ids = selection.select_items(run.store, session, project, wanted, thorough=True).ids
    bulk.check(action, len(ids))
    path = bulk.keep(run.store, project, ids.tolist())
    run.remember(path=path)
    return path
