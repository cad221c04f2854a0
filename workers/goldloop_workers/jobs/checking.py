"""The checking job."""

from goldloop_workers.jobs.running import Run, finish


def check_project(run: Run) -> None:
    with run.write() as (session, _, job):
        finish(session, job, "Not built yet.")
