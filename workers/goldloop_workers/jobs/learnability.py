"""The learnability test."""

from goldloop_workers.jobs.running import Run, finish


def try_to_learn(run: Run) -> None:
    with run.write() as (session, _, job):
        finish(session, job, "Not built yet.")
