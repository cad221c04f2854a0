"""The mapping job."""

from goldloop_workers.jobs import compacting
from goldloop_workers.jobs.running import Run, finish


def map_project(run: Run) -> None:
    index = compacting.update(run)
    with run.write() as (session, _, job):
        done = f"Mapped {index.count:,} items." if index else "There are no encoded items to map."
        finish(session, job, done)
