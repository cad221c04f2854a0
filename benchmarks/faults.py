"""How soon work goes on after each fault, and what an idle server costs.

As root, to mount a small disk: python -m benchmarks.faults [--team]
"""

import time

import click
import psutil

from benchmarks.live import percentiles, row
from goldloop.store.tables import Job
from tests.support.drill import drill

STARTS = 20


def idle(running, seconds):
    """With PostgreSQL's and Redis's processes."""

    def used():
        return sum(sum(each.cpu_times()[:4]) for each in psutil.Process().children(recursive=True))

    before = used()
    time.sleep(seconds)
    row("idle", f"{(used() - before) / seconds:.2%} of a core")


def job_starts(running):
    waits = []
    for _ in range(STARTS):
        done = running.admin.wait(running.start_round())
        with running.store.read() as session:
            job = session.get_one(Job, done["id"])
        waits.append(job.started_at - job.created_at)
        running.wait_for_jobs()
        time.sleep(0.2)
    row("from a job's request to its start", percentiles(waits))


@click.command(help=__doc__)
@click.option("--team", is_flag=True, help="Use PostgreSQL, Redis and RQ.")
@click.option("--seconds", default=60, help="Of idling.")
def main(team, seconds):
    print("| measure | result |\n| --- | --- |")
    with drill(team=team, hurried=False) as running:
        job_starts(running)
        idle(running, seconds)
        running.start_annotators()
        for fault in running.faults():
            running.wait_for_jobs()
            ended = fault()
            running.answers_come()
            running.jobs_run()
            row(fault.__name__.replace("_", " "), f"{time.monotonic() - ended:.1f} s")
        running.spend_the_budget()
        running.check()
        row("answers, none lost or paid twice", f"{len(running.annotators.acknowledged):,}")


if __name__ == "__main__":
    main()
