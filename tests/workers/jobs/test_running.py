import pytest
from sqlalchemy import update

from goldloop import jobs
from goldloop.store.tables import Job
from goldloop_workers.jobs import running
from goldloop_workers.jobs.rounds import play_round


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
