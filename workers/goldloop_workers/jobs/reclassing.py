"""The job that carries out a change of classes."""

from goldloop_workers.jobs.running import Run, finish


def reclass(run: Run) -> None:
    with run.write() as (session, _, job):
        finish(session, job, "Not built yet.")
