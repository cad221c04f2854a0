"""The workers' upkeep, under a clock that the test puts forward."""

import time

from goldloop.operating import retention
from goldloop.values import HOUR


def let_hours_pass(site, monkeypatch, hours=(2, 2)):
    """Twice by default, since files go one pruning after the rows that named them.

    Files keep the disk's own time, so from here on even a new one counts as old.
    """
    for step in hours:
        put_forward(monkeypatch, step)
        retention.keep_up(site.store)
        site.run_jobs()


def put_forward(monkeypatch, hours):
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + hours * HOUR)
