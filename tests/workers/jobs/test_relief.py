from goldloop import jobs, projects
from goldloop.operating import processes
from goldloop.store.tables import Project, Round
from goldloop_workers.jobs import relief, running
from goldloop_workers.jobs.worker import Worker
from tests.support import texts
from tests.support.services import eventually


def submit(project, kind, queue):
    with project.site.store.write() as session:
        row = session.query(Project).filter_by(name=project.name).one()
        return jobs.submit(session, projects.lock(session, row.id), kind, "Long", queue).id


def held_by(project, kind, queue):
    """A worker in the middle of a job that never ends."""
    worker = Worker(project.site.store, queue)
    worker.run = running.claim(worker.store, submit(project, kind, queue))
    return worker


def state(project, job_id):
    return project.admin.get(f"/jobs/{job_id}")["state"]


def test_a_round_is_played_while_another_projects_job_holds_the_only_worker(
    sqlite_site, monkeypatch
):
    monkeypatch.setenv("GOLDLOOP_HOME", str(sqlite_site.folder))
    big, small = sqlite_site.project(name="big"), sqlite_site.project(name="small")
    worker = held_by(big, "round", "rounds")
    watch = relief.Relief(worker)
    job = small.admin.post(small.path("/rounds"), size=5)["job"]["id"]
    monkeypatch.setitem(relief.PATIENCE_SECONDS, "rounds", 3_600)
    watch.look()
    assert watch.stand_in is None

    monkeypatch.setitem(relief.PATIENCE_SECONDS, "rounds", 0)
    watch.look()
    stand_in = watch.stand_in
    try:
        eventually(lambda: worker.beat() or watch.look() or state(small, job) == "done", pause=0.2)
        assert watch.stand_in is stand_in
        assert small.get("/progress")["counts"]["queued"] == 5
        assert state(big, worker.run.job_id) == "running"
        big.admin.post(f"/jobs/{worker.run.job_id}/cancel")
        eventually(lambda: watch.look() or watch.stand_in is None)
        assert stand_in.returncode == 0
    finally:
        if watch.stand_in:
            processes.stop(stand_in)


def test_a_new_project_is_encoded_beside_a_job_that_cannot_stop(sqlite_site):
    big = sqlite_site.project(name="big")
    new = sqlite_site.project(0, name="new", encoders=None)
    long = held_by(big, "finetune", "heavy").run.job_id
    left = [submit(big, "judge", "heavy"), submit(new, "learnability", "heavy")]
    assert relief.held_up(sqlite_site.store, long) == []

    rounds = Worker(sqlite_site.store, "rounds")
    file = texts.write(sqlite_site.folder / "new.jsonl", texts.rows(20))
    rounds.perform(new.admin.upload("new", file)["id"])
    while relief.held_up(sqlite_site.store, long):
        relief.StandIn(sqlite_site.store, "heavy", long).take()
    rounds.perform(new.admin.post(new.path("/rounds"), size=5)["job"]["id"])
    with sqlite_site.store.read() as session:
        assert session.query(Round).one().inputs["encoders"]
    assert [state(big, each) for each in (long, *left)] == ["running", "queued", "queued"]
