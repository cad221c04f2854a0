"""The releasing job."""

from goldloop_workers.jobs.running import Run, finish


def freeze(run: Run) -> None:
    with run.write() as (session, _, job):
        finish(session, job, "Not built yet.")
