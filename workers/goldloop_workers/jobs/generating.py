"""The job that makes hard cases."""

from goldloop_workers.jobs.running import Run, finish


def generate(run: Run) -> None:
    with run.write() as (session, _, job):
        finish(session, job, "Not built yet.")
