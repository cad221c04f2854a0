import errno
import time

import pytest
from sqlalchemy import select, update

from goldloop import jobs
from goldloop.store.tables import Item, Job
from goldloop_workers.jobs import running
from goldloop_workers.jobs.rounds import lessons
from goldloop_workers.jobs.rounds.playing import play_round
from goldloop_workers.jobs.worker import Worker


def start(project):
    return project.admin.post(project.path("/rounds"), size=5)["job"]["id"]


def let_its_worker_die(site):
    with site.store.write() as session:
        session.execute(update(Job).values(heartbeat_at=0))
        jobs.recover(session)


def test_a_project_runs_one_round_at_a_time_and_in_order(site):
    project = site.project()
    first, second = start(project), start(project)
    assert running.claim(site.store, second) is None
    run = running.claim(site.store, first)
    assert running.claim(site.store, first) is running.claim(site.store, second) is None
    running.perform(run, play_round)
    assert running.claim(site.store, second)


def test_a_worker_that_was_taken_for_dead_can_no_longer_write(site):
    project = site.project()
    stale = running.claim(site.store, job := start(project))
    let_its_worker_die(site)
    fresh = running.claim(site.store, job)
    with pytest.raises(running.Superseded):
        play_round(stale)
    running.perform(fresh, play_round)
    assert len(project.get("/rounds")["rounds"]) == 1


def test_a_job_that_keeps_killing_its_worker_fails_and_says_so(sqlite_site):
    project = sqlite_site.project()
    job = start(project)
    while running.claim(sqlite_site.store, job):
        let_its_worker_die(sqlite_site)
    assert "died 3 times" in project.admin.get(f"/jobs/{job}")["error"]


def test_a_cancelled_round_queues_nothing(site):
    project = site.project()
    run = running.claim(site.store, job := start(project))
    project.admin.post(f"/jobs/{job}/cancel")
    running.perform(run, play_round)
    assert project.admin.get(f"/jobs/{job}")["error"] == "Cancelled."
    assert project.get("/progress")["counts"]["queued"] == 0


def fill_the_disk(run):
    raise OSError(errno.ENOSPC, "No space left on device")


def let_the_pause_pass(site):
    with site.store.write() as session:
        session.execute(update(Job).values(retry_at=0))


def test_a_job_that_meets_a_full_disk_waits_says_why_and_is_tried_again(site, monkeypatch):
    monkeypatch.setattr(jobs, "RETRY_SECONDS", [3600])
    project = site.project()
    running.perform(running.claim(site.store, job := start(project)), fill_the_disk)
    assert running.claim(site.store, job) is None
    assert "tried again. The server's disk is full" in str(project.get("/progress")["notices"])
    let_the_pause_pass(site)
    assert project.finished({"id": job})["result"]["queued"] == 5
    assert "disk" not in str(project.get("/progress")["notices"])


def test_a_job_that_always_fails_stops_and_shows_why(sqlite_site):
    project = sqlite_site.project()
    job = start(project)
    while run := running.claim(sqlite_site.store, job):
        running.perform(run, fill_the_disk)
        let_the_pause_pass(sqlite_site)
    assert "45 times. The server's disk is full" in project.admin.get(f"/jobs/{job}")["error"]

    running.perform(running.claim(sqlite_site.store, job := start(project)), lambda run: 1 / 0)
    assert running.claim(sqlite_site.store, job) is None
    assert "Cause: ZeroDivisionError" in str(project.get("/progress")["notices"])


def test_a_slow_round_cannot_overwrite_a_newer_one(site, monkeypatch):
    project = site.project()
    slow = running.claim(site.store, start(project))
    learn, after = lessons.learn, []

    def queue():
        with site.store.read() as session:
            items = select(Item.id, Item.state, Item.rank, Item.round_id).order_by(Item.id)
            return session.execute(items).all(), project.get("/rounds")

    def overtaken(*given, **named):
        outcome = learn(*given, **named)
        monkeypatch.setattr(lessons, "learn", learn)
        let_its_worker_die(site)
        project.round(9)
        after.append(queue())
        return outcome

    monkeypatch.setattr(lessons, "learn", overtaken)
    running.perform(slow, play_round)
    assert after == [queue()]
    assert [each["queued"] for each in project.get("/rounds")["rounds"]] == [9, 5]


def test_after_an_outage_workers_do_not_take_each_other_for_dead(sqlite_site, monkeypatch):
    project, worker, now = sqlite_site.project(), Worker(sqlite_site.store, "heavy"), time.time()
    running.claim(sqlite_site.store, job := start(project))
    states = []
    for seconds in (0, *(60 + beats * jobs.HEARTBEAT_SECONDS for beats in range(3))):
        monkeypatch.setattr(time, "time", lambda seconds=seconds: now + seconds)
        worker.beat()
        states.append(project.admin.get(f"/jobs/{job}")["state"])
    assert states == ["running", "running", "running", "queued"]
