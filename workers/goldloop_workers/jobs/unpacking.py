"""The unpacking job."""

from goldloop_workers.jobs.running import Run, finish


def unpack(run: Run) -> None:
    with run.write() as (session, _, job):
        finish(session, job, "Not built yet.")
