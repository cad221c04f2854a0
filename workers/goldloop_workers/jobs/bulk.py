"""The job that acts on many items."""

from goldloop_workers.jobs.running import Run, finish


def act(run: Run) -> None:
    with run.write() as (session, _, job):
        finish(session, job, "Not built yet.")
